/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The event sources. Each lives in a source_*.c or in lbr/, and has a row in capture.c. */
#ifndef TRACECORE_SOURCES_H
#define TRACECORE_SOURCES_H

#include "config.h"

/*
 * Both are called under the capture's lock while no CPU is recording. attach()
 * does nothing if @config does not ask for the source. detach() follows each
 * attach() that succeeded.
 */
struct tc_source {
	int (*attach)(const struct tc_config *config);
	void (*detach)(void);
};

extern const struct tc_source tc_source_function;
extern const struct tc_source tc_source_irq;
extern const struct tc_source tc_source_lbr;
extern const struct tc_source tc_source_mark;
extern const struct tc_source tc_source_sched;
extern const struct tc_source tc_source_syscall;

/* Records a mark for user space. Returns -ENODATA if nothing is recording. */
int tc_mark_from_user(const char *text, u32 length);

/* Returns once no task can reach this module from the trampoline. */
void tc_function_exit(void);

#endif /* TRACECORE_SOURCES_H */
