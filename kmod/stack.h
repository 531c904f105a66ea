/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The bounds of the stack that this CPU runs on. */
#ifndef TRACECORE_STACK_H
#define TRACECORE_STACK_H

#include <linux/sched/task_stack.h>

struct tc_stack {
	unsigned long low, high; /* both 0 if unknown */
};

/* @sp is in the caller's frame or near it. Call this inside a write. */
struct tc_stack tc_stack_find(unsigned long sp);

/* Tracing adds frames to the first half of a stack only, and leaves the rest to the kernel. */
static inline bool tc_stack_has_room(struct tc_stack stack, unsigned long sp)
{
	return stack.high && stack.high - sp <= sp - stack.low;
}

/* A quick way to the same answer, which is false on any stack but the task's. */
static __always_inline bool tc_stack_task_has_room(unsigned long sp)
{
	return sp - (unsigned long)task_stack_page(current) - THREAD_SIZE / 2 < THREAD_SIZE / 2;
}

#endif /* TRACECORE_STACK_H */
