/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Whose calls are recorded. The filters are set and cleared while no source is attached. */
#ifndef TRACECORE_FILTER_H
#define TRACECORE_FILTER_H

#include "config.h"

struct task_struct;

int tc_filter_set(const struct tc_config *config);
void tc_filter_clear(void);

/* Interrupts are off. */
bool tc_filter_wants(struct task_struct *task);

/* Call this for every new task, before it runs. */
void tc_filter_fork(const struct task_struct *parent, const struct task_struct *child);

#endif /* TRACECORE_FILTER_H */
