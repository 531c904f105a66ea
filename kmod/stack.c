// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Interrupt and exception stacks. The kernel exports their bounds only through
 * the unwinder, so each CPU asks it once for each stack and remembers the answer.
 */
#include <asm/unwind.h>

#include "stack.h"

/* The interrupt stack and the exception stacks, with room to spare. */
#define NR_STACKS 8

struct known_stacks {
	struct tc_stack stacks[NR_STACKS];
	unsigned int next;
};

static DEFINE_PER_CPU(struct known_stacks, known_stacks);

static bool holds(struct tc_stack stack, unsigned long sp)
{
	return sp >= stack.low && sp < stack.high;
}

/* Not inlined, to keep the unwinder's state out of the common frame. */
static noinline struct tc_stack ask_unwinder(void)
{
	struct unwind_state state;

	unwind_start(&state, current, NULL, NULL);
	return (struct tc_stack){ (unsigned long)state.stack_info.begin,
				  (unsigned long)state.stack_info.end };
}

struct tc_stack tc_stack_find(unsigned long sp)
{
	struct known_stacks *known = this_cpu_ptr(&known_stacks);
	const unsigned long task_stack = (unsigned long)task_stack_page(current);
	struct tc_stack stack = { task_stack, task_stack + THREAD_SIZE };

	if (holds(stack, sp))
		return stack;
	for (unsigned int i = 0; i < NR_STACKS; i++)
		if (holds(known->stacks[i], sp))
			return known->stacks[i];

	stack = ask_unwinder();
	if (!holds(stack, sp))
		return (struct tc_stack){};
	known->stacks[known->next++ % NR_STACKS] = stack;
	return stack;
}
