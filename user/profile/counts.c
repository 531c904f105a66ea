// SPDX-License-Identifier: MIT
/* Counts ranges and branches, whatever their callers. */
#include "profile/profile.h"

static int count_sample(void *context, const struct tc_profile_sample *sample)
{
	struct tc_counters *counters = context;
	uint64_t last = TC_EXTERNAL;

	for (uint32_t i = 0; i < sample->nr_branches; last = sample->branches[i++].from) {
		const struct tracecore_branch *branch = &sample->branches[i];

		if (branch->to == TC_EXTERNAL)
			continue;
		if ((i < sample->nr_counted &&
		     tc_pairs_add(&counters->branches, branch->from, branch->to, sample->count)) ||
		    (last != TC_EXTERNAL &&
		     tc_pairs_add(&counters->ranges, branch->to, last, sample->count)))
			return -ENOMEM;
	}
	return 0;
}

/* Judging each distinct range once, at the end, keeps the walk out of the loop over samples. */
static void drop_bogus(struct tc_profile_job *job, struct tc_pairs *ranges)
{
	size_t kept = 0;

	for (size_t i = 0; i < ranges->count; i++) {
		const struct tc_pair range = ranges->items[i];

		job->tally.ranges += range.count;
		if (tc_code_falls_through(job->code, range.from, range.to))
			ranges->items[kept++] = range;
		else
			job->tally.bogus_ranges += range.count;
	}
	ranges->count = kept;
}

int tc_profile_count(struct tc_profile_job *job, struct tc_counters *counters,
		     struct tc_error *error)
{
	int ret;

	job->ignores_stacks = true;
	job->ignores_flags = true;
	ret = tc_profile_read(job, count_sample, counters, error);
	if (ret)
		return ret;
	tc_pairs_sort(&counters->ranges);
	tc_pairs_sort(&counters->branches);
	drop_bogus(job, &counters->ranges);
	return 0;
}

int tc_profile_counts(struct tc_profile_job *job, FILE *out, struct tc_error *error)
{
	struct tc_counters counters = { 0 };
	int ret = tc_profile_count(job, &counters, error);

	if (!ret)
		tc_counters_print(&counters, tc_code_base(job->code), 0, out);
	tc_counters_release(&counters);
	return ret;
}
