// SPDX-License-Identifier: MIT
#include "profile/unwind.h"

#include <inttypes.h>
#include <stdlib.h>

struct unwinder {
	struct tc_profile_job *job;
	tc_call_stacks *stacks;
	uint64_t with_stack, without_stack;
};

static struct tc_call_stack *add_stack(tc_call_stacks *stacks, struct tc_call_stack *outer,
				       uint64_t call)
{
	struct tc_call_stack *stack = calloc(1, sizeof(*stack));

	if (!stack || tc_array_push(stacks, stack)) {
		free(stack);
		return NULL;
	}
	stack->outer = outer;
	stack->call = call;
	stack->index = stacks->count - 1;
	return outer && tc_map_put(&outer->inner, call, stack) ? NULL : stack;
}

static struct tc_call_stack *push(struct unwinder *unwinder, struct tc_call_stack *outer,
				  uint64_t call)
{
	return tc_map_get(&outer->inner, call) ?: add_stack(unwinder->stacks, outer, call);
}

/* Returns the stack as it was before @branch, or NULL when out of memory. */
static struct tc_call_stack *undo(struct unwinder *unwinder, struct tc_call_stack *stack,
				  const struct tracecore_branch *branch)
{
	struct tc_code *code = unwinder->job->code;
	enum tc_instruction_kind kind;

	/* Other code's instructions are unknown, so the place where it lands has to tell. */
	if (branch->from == TC_EXTERNAL)
		kind = tc_code_call_of(code, branch->to) ? TC_INSN_RETURN : TC_INSN_CALL;
	else
		kind = tc_code_kind(code, branch->from);

	if (kind == TC_INSN_RETURN)
		return push(unwinder, stack,
			    branch->to == TC_EXTERNAL ? TC_EXTERNAL :
							tc_code_call_of(code, branch->to));
	/* A stack that was walked before the callee had set up its frame lacks this call. */
	if (kind == TC_INSN_CALL && stack->outer && stack->call == branch->from)
		return stack->outer;
	return stack;
}

/* Returns 1 if execution cannot have run from @first to @last, or else 0 or -ENOMEM. */
static int count_range(struct tc_profile_job *job, struct tc_call_stack *stack, uint64_t first,
		       uint64_t last, uint64_t count)
{
	if (first == TC_EXTERNAL || last == TC_EXTERNAL)
		return first != last;
	job->tally.ranges += count;
	if (!tc_code_falls_through(job->code, first, last)) {
		job->tally.bogus_ranges += count;
		return 1;
	}
	return tc_pairs_add(&stack->counters.ranges, first, last, count);
}

static int unwind_sample(void *context, const struct tc_profile_sample *sample)
{
	struct unwinder *unwinder = context;
	struct tc_call_stack *const empty = unwinder->stacks->items[0];
	struct tc_call_stack *stack = empty;
	bool lost = false; /* once a range is bogus, nothing is known of older callers */

	if (!sample->nr_frames) {
		unwinder->without_stack += sample->count;
		return 0;
	}
	unwinder->with_stack += sample->count;
	for (uint32_t i = sample->nr_frames - 1; i > 0; i--) {
		stack = push(unwinder, stack, sample->frames[i]);
		if (!stack)
			return -ENOMEM;
	}
	for (uint32_t i = 0; i < sample->nr_branches; i++) {
		const struct tracecore_branch *branch = &sample->branches[i];
		int result = i ? count_range(unwinder->job, stack, branch->to, branch[-1].from,
					     sample->count) :
				 0;

		if (result < 0)
			return result;
		lost |= result;
		stack = lost ? empty : undo(unwinder, stack, branch);
		if (!stack)
			return -ENOMEM;
		if (i < sample->nr_counted && branch->to != TC_EXTERNAL &&
		    tc_pairs_add(&stack->counters.branches, branch->from, branch->to,
				 sample->count))
			return -ENOMEM;
	}
	return 0;
}

int tc_unwind(struct tc_profile_job *job, tc_call_stacks *stacks, struct tc_error *error)
{
	struct unwinder unwinder = { .job = job, .stacks = stacks };
	int result;

	if (!add_stack(stacks, NULL, 0))
		return tc_fail_memory(error);
	job->ignores_flags = true;
	result = tc_profile_read(job, unwind_sample, &unwinder, error);
	if (result)
		return result;
	if (!unwinder.with_stack)
		return tc_fail(error, -ENODATA,
			       "the samples have no call stacks, which contexts are made from; "
			       "build with -fno-omit-frame-pointer, and use 'tracectl record "
			       "--branches' or 'perf record -g -b', or else leave out --format "
			       "for a flat profile");
	if (unwinder.without_stack)
		job->warn("left out %" PRIu64 " of %" PRIu64 " samples for having no call stack",
			  unwinder.without_stack, unwinder.without_stack + unwinder.with_stack);
	return 0;
}

void tc_call_stacks_release(tc_call_stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++) {
		tc_map_clear(&stacks->items[i]->inner, NULL);
		tc_counters_release(&stacks->items[i]->counters);
		free(stacks->items[i]);
	}
	free(stacks->items);
}
