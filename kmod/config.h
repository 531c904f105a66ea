/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A request to start, checked and copied into the kernel. */
#ifndef TRACECORE_CONFIG_H
#define TRACECORE_CONFIG_H

#include "uapi/device.h"

struct tc_config {
	struct tracecore_start start; /* its pointers are the user's; these are ours */
	u32 *pids;
	struct tracecore_function *functions;
	struct tracecore_watch *watches;
	char *mark_globs;
	u32 *lbr_exits;
	void *note;
};

#endif /* TRACECORE_CONFIG_H */
