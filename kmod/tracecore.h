/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Custom events for other kernel modules.
 *
 * These may be called in any context, NMI included. They never sleep, and cost a
 * load and a branch while nothing is recording. An event keeps the kernel calls
 * that are open around it, however short. Bytes past the first 1024 are left out.
 */
#ifndef TRACECORE_H
#define TRACECORE_H

#include <linux/types.h>

void tracecore_mark(const char *text);

/* The meaning of @type and @data is the caller's own. */
void tracecore_event(u32 type, const void *data, size_t size);

/* Records the last branches of this CPU, if the capture was started with any --lbr. */
void tracecore_lbr_snapshot(void);

#endif /* TRACECORE_H */
