/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Notices slow calls and chosen marks, and tells whoever reads the device. */
#ifndef TRACECORE_WATCH_H
#define TRACECORE_WATCH_H

#include <linux/poll.h>

#include "config.h"

/* The watches are set and cleared while no source is attached. */
int tc_watch_set(const struct tc_config *config);
void tc_watch_clear(void);

bool tc_watch_covers(u32 id);

/* These two run inside a write, after its record, with the LBR paused for triggers. */
void tc_watch_call_ended(u32 id, u64 start_tsc);
void tc_watch_mark(const char *text, u32 side);

__poll_t tc_watch_poll(struct file *file, poll_table *wait);
/* Takes the waiting firing, and so makes room for the next. */
void tc_watch_take(struct tracecore_firing *firing);

#endif /* TRACECORE_WATCH_H */
