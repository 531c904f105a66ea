/* SPDX-License-Identifier: MIT */
/* Adds up a trace's time by thread name and call stack, as flame graphs show it. */
#ifndef TC_ANALYSIS_STACKS_H
#define TC_ANALYSIS_STACKS_H

#include "analysis/executions.h"
#include "analysis/filter.h"

/* Past either, a call's time counts as its caller's own. */
#define TC_STACKS_NODES_MAX (1u << 20)
#define TC_STACKS_CALLS_MAX 512 /* in one stack */

/* Node 0 is the whole, and its children are the thread names. Each comes after its parent. */
struct tc_stack_node {
	const char *name;		    /* lives as long as the decoder */
	const struct tc_function *function; /* NULL for the whole and for a thread name */
	uint32_t parent, depth;
	uint64_t calls, self_ns, total_ns;
};

/* Starts zeroed but for the first three fields. Free nodes.items, even after a failure. */
struct tc_stacks {
	const struct tc_filter *filter; /* its window cuts the calls that cross it */
	uint64_t levels;		/* as in struct tc_walk */
	uint32_t states;		/* count only these, each 1 << TC_STATE_*; 0 for all time */

	TC_ARRAY(struct tc_stack_node) nodes;
	uint64_t unknown_ns; /* with @states: the time in calls whose state no record tells */
	bool too_deep, too_many;
};

int tc_stacks_collect(struct tc_stacks *stacks, const struct tc_trace *trace,
		      struct tc_decoder *decoder, struct tc_error *error);

#endif /* TC_ANALYSIS_STACKS_H */
