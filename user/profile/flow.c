// SPDX-License-Identifier: MIT
#include "profile/flow.h"

#include <stdlib.h>

struct reader {
	struct tc_flow *flow;
	struct tc_profile_job *job;
};

static bool is_return(struct tc_code *code, const struct tracecore_branch *branch)
{
	return branch->from == TC_EXTERNAL ? tc_code_call_of(code, branch->to) != 0 :
					     tc_code_kind(code, branch->from) == TC_INSN_RETURN;
}

static int add_range(struct reader *reader, const struct tracecore_branch *entry, uint64_t last,
		     uint64_t count)
{
	struct tc_profile_job *job = reader->job;

	if (entry->to == TC_EXTERNAL || last == TC_EXTERNAL)
		return 0;
	job->tally.ranges += count;
	if (!tc_code_falls_through(job->code, entry->to, last)) {
		job->tally.bogus_ranges += count;
		return 0;
	}
	if (is_return(job->code, entry) &&
	    tc_pairs_add(&reader->flow->resumed, entry->to, last, count))
		return -ENOMEM;
	return tc_pairs_add(&reader->flow->all.ranges, entry->to, last, count);
}

static int add_sample(void *context, const struct tc_profile_sample *sample)
{
	struct reader *reader = context;
	struct tc_flow *flow = reader->flow;

	for (uint32_t i = 0; i < sample->nr_branches; i++) {
		const struct tracecore_branch *branch = &sample->branches[i];

		if (branch->flags & (TRACECORE_BRANCH_MISPREDICTED | TRACECORE_BRANCH_PREDICTED))
			flow->has_predictions = true;
		if (i < sample->nr_counted &&
		    tc_pairs_add(&flow->all.branches, branch->from, branch->to, sample->count))
			return -ENOMEM;
		if (branch->flags & TRACECORE_BRANCH_MISPREDICTED &&
		    tc_pairs_add(&flow->mispredicted, branch->from, branch->to, sample->count))
			return -ENOMEM;
		if (i && add_range(reader, branch, branch[-1].from, sample->count))
			return -ENOMEM;
	}
	return 0;
}

int tc_flow_read(struct tc_flow *flow, struct tc_profile_job *job, struct tc_error *error)
{
	struct reader reader = { .flow = flow, .job = job };
	int result;

	job->ignores_stacks = true;
	result = tc_profile_read(job, add_sample, &reader, error);
	tc_pairs_sort(&flow->all.ranges);
	tc_pairs_sort(&flow->all.branches);
	tc_pairs_sort(&flow->mispredicted);
	tc_pairs_sort(&flow->resumed);
	return result;
}

void tc_flow_release(struct tc_flow *flow)
{
	tc_counters_release(&flow->all);
	free(flow->mispredicted.items);
	free(flow->resumed.items);
}

static size_t lower_bound(const struct tc_pairs *pairs, uint64_t from, uint64_t to)
{
	size_t low = 0, high = pairs->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct tc_pair *pair = &pairs->items[middle];

		if (pair->from < from || (pair->from == from && pair->to < to))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t tc_flow_seek(const struct tc_pairs *pairs, uint64_t from)
{
	return lower_bound(pairs, from, 0);
}

uint64_t tc_flow_count(const struct tc_pairs *pairs, const struct tc_pair *pair)
{
	size_t at = lower_bound(pairs, pair->from, pair->to);

	if (at == pairs->count || pairs->items[at].from != pair->from ||
	    pairs->items[at].to != pair->to)
		return 0;
	return pairs->items[at].count;
}
