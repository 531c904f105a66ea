/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The machine's one capture: starting it, stopping it, and the history that it leaves. */
#ifndef TRACECORE_CAPTURE_H
#define TRACECORE_CAPTURE_H

#include <linux/fs.h>

#include "config.h"

int tc_capture_init(void);
void tc_capture_exit(void);

/* On success this takes config->note, and sets it to NULL. */
int tc_capture_start(struct tc_config *config, const struct file *file);
int tc_capture_stop(void);
/* Stops the capture if it was to end with @file. */
void tc_capture_file_closed(const struct file *file);

int tc_capture_status(struct tracecore_status *status);
/* Returns a copy to kvfree(), or an ERR_PTR(). */
void *tc_capture_copy_note(u64 capture_id, u32 *size);
int tc_capture_map(struct vm_area_struct *vma);

#endif /* TRACECORE_CAPTURE_H */
