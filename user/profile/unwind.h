/* SPDX-License-Identifier: MIT */
/* The virtual unwinder: it plays a sample's branches backwards to learn the stack at each one. */
#ifndef TC_PROFILE_UNWIND_H
#define TC_PROFILE_UNWIND_H

#include "base/map.h"
#include "profile/profile.h"

/* A machine stack without its leaf: a node in a tree of calls. */
struct tc_call_stack {
	struct tc_call_stack *outer; /* NULL in the empty stack */
	uint64_t call; /* the innermost one: an instruction, TC_EXTERNAL, or 0 if it is unknown */
	size_t index;  /* in the list of all stacks */
	struct tc_map inner;
	struct tc_counters counters; /* of what ran on top of it; not sorted */
};

/* The empty stack comes first, and every other after its outer one. */
typedef TC_ARRAY(struct tc_call_stack *) tc_call_stacks;

/* Reads the job's files into zeroed @stacks. Release them in any case. */
int tc_unwind(struct tc_profile_job *job, tc_call_stacks *stacks, struct tc_error *error);
void tc_call_stacks_release(tc_call_stacks *stacks);

#endif /* TC_PROFILE_UNWIND_H */
