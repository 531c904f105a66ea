/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Has ftrace call the trampoline from a set of sites. One set exists at a time. */
#ifndef TRACECORE_HOOKS_H
#define TRACECORE_HOOKS_H

#include <linux/types.h>

/*
 * Hooks all of @ips or none, and holds the modules that they are in. Fails with
 * -ENOENT if one is no site, and -EADDRINUSE if one has a direct call already.
 */
int tc_hooks_install(unsigned long *ips, u32 count, unsigned long trampoline);
void tc_hooks_remove(unsigned long trampoline);

#endif /* TRACECORE_HOOKS_H */
