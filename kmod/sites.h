/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the instruction that ftrace patches in a function. */
#ifndef TRACECORE_SITES_H
#define TRACECORE_SITES_H

#include "uapi/device.h"

/* Returns its address, or 0 if the function at @address does not look as if it had one. */
unsigned long tc_site_find(u64 address, enum tracecore_site *site);

/* Fills in each function's site, as ftrace sees it. */
int tc_sites_probe(struct tracecore_function *functions, u32 count);

#endif /* TRACECORE_SITES_H */
