// SPDX-License-Identifier: MIT
#include "profile/hotspots.h"

#include <stdlib.h>

#include "base/order.h"
#include "profile/flow.h"

/* The most counted of the pairs that start at @from, or NULL. It adds all their counts to @sum. */
static const struct tc_pair *likeliest(const struct tc_pairs *pairs, uint64_t from, uint64_t *sum)
{
	const struct tc_pair *best = NULL;

	for (size_t i = tc_flow_seek(pairs, from); i < pairs->count && pairs->items[i].from == from;
	     i++) {
		if (sum)
			*sum += pairs->items[i].count;
		if (!best || pairs->items[i].count > best->count)
			best = &pairs->items[i];
	}
	return best;
}

static const struct tc_pair *next_step(const struct tc_flow *flow, const struct tc_pair *range)
{
	const struct tc_pair *branch = likeliest(&flow->all.branches, range->to, NULL);

	return branch ? likeliest(&flow->all.ranges, branch->to, NULL) : NULL;
}

/* @weights holds the instructions that ran in each range, and 0 once a path has taken it. */
static void follow(struct tc_hot_path *path, const struct tc_flow *flow, uint64_t *weights,
		   size_t start)
{
	const struct tc_pair *ranges = flow->all.ranges.items, *step = &ranges[start];

	while (step && weights[step - ranges] && path->nr_steps < TC_PATH_STEPS) {
		path->steps[path->nr_steps++] = *step;
		path->instructions += weights[step - ranges];
		weights[step - ranges] = 0;
		step = next_step(flow, step);
	}
	path->loops = step == &ranges[start];
}

static int by_instructions(const void *left, const void *right)
{
	const struct tc_hot_path *a = left, *b = right;

	if (a->instructions != b->instructions)
		return a->instructions < b->instructions ? 1 : -1;
	return TC_ORDER(a->steps[0].from, b->steps[0].from);
}

static int find_paths(struct tc_hotspots *spots, const struct tc_flow *flow, struct tc_code *code)
{
	const struct tc_pairs *ranges = &flow->all.ranges;
	uint64_t *weights = calloc(ranges->count + 1, sizeof(*weights));

	if (!weights)
		return -ENOMEM;
	for (size_t i = 0; i < ranges->count; i++) {
		const struct tc_pair *range = &ranges->items[i];

		for (uint64_t at = range->from; at && at <= range->to; at = tc_code_next(code, at))
			weights[i] += range->count;
		spots->instructions += weights[i];
	}
	while (spots->nr_paths < TC_HOTSPOTS) {
		size_t heaviest = 0;

		for (size_t i = 1; i < ranges->count; i++)
			if (weights[i] > weights[heaviest])
				heaviest = i;
		if (!weights[heaviest])
			break;
		follow(&spots->paths[spots->nr_paths++], flow, weights, heaviest);
	}
	qsort(spots->paths, spots->nr_paths, sizeof(spots->paths[0]), by_instructions);
	free(weights);
	return 0;
}

static void rank_branch(struct tc_hotspots *spots, const struct tc_hot_branch *branch)
{
	size_t at = spots->nr_branches;

	if (spots->nr_branches < TC_HOTSPOTS)
		spots->nr_branches++;
	for (; at && spots->branches[at - 1].mispredicted < branch->mispredicted; at--)
		if (at < TC_HOTSPOTS)
			spots->branches[at] = spots->branches[at - 1];
	if (at < TC_HOTSPOTS)
		spots->branches[at] = *branch;
}

static void find_branches(struct tc_hotspots *spots, const struct tc_flow *flow)
{
	uint64_t previous = TC_EXTERNAL;

	for (size_t i = 0; i < flow->all.branches.count; i++) {
		struct tc_hot_branch branch = { .from = flow->all.branches.items[i].from };
		const struct tc_pair *worst;

		if (branch.from == TC_EXTERNAL || branch.from == previous)
			continue;
		previous = branch.from;
		likeliest(&flow->all.branches, branch.from, &branch.taken);
		worst = likeliest(&flow->mispredicted, branch.from, &branch.mispredicted);
		spots->taken += branch.taken;
		spots->mispredicted += branch.mispredicted;
		if (worst) {
			branch.to = worst->to;
			rank_branch(spots, &branch);
		}
	}
}

int tc_hotspots_find(struct tc_hotspots *spots, struct tc_profile_job *job, struct tc_error *error)
{
	struct tc_flow flow = { 0 };
	int result = tc_flow_read(&flow, job, error);

	if (!result) {
		spots->has_predictions = flow.has_predictions;
		find_branches(spots, &flow);
		if (find_paths(spots, &flow, job->code))
			result = tc_fail_memory(error);
	}
	tc_flow_release(&flow);
	return result;
}
