/* SPDX-License-Identifier: MIT */
/*
 * Exact nearest-rank percentiles in bounded memory. Add every value, then settle. If
 * the distinct values were too many, that asks for them again, to narrow its search.
 */
#ifndef TC_ANALYSIS_DISTRIBUTION_H
#define TC_ANALYSIS_DISTRIBUTION_H

#include "analysis/histogram.h"

/* Percentiles are parts of a billion, so that p99.9's rank is not subject to rounding. */
#define TC_PERCENT 10000000u

/* Shared by a set of distributions. */
struct tc_percentiles {
	const uint32_t *wanted; /* such as 99 * TC_PERCENT */
	size_t count;
	struct tc_histogram_budget budget;
};

/* The percentile is the rank-th smallest of the values from low to low + spread. */
struct tc_rank_search {
	uint64_t low, spread, rank;
	struct tc_histogram histogram; /* of those values, less low */
};

/* Starts zeroed. */
struct tc_distribution {
	uint64_t count, sum;
	uint64_t min, max; /* if count is not 0 */
	struct tc_histogram histogram;
	struct tc_rank_search *searches; /* one for each percentile, after the first pass */
};

/* For the first pass. Returns 0 or -ENOMEM. */
static inline int tc_distribution_add(struct tc_distribution *distribution, uint64_t value,
				      struct tc_percentiles *percentiles)
{
	if (!distribution->count++ || value < distribution->min)
		distribution->min = value;
	if (value > distribution->max)
		distribution->max = value;
	distribution->sum += value;
	return tc_histogram_add(&distribution->histogram, value, &percentiles->budget);
}

/* As that, if it is quick. Otherwise, as always for the first value, it returns false. */
static inline bool tc_distribution_try_add(struct tc_distribution *distribution, uint64_t value)
{
	if (!tc_histogram_try_add_small(&distribution->histogram, value))
		return false;
	distribution->count++;
	distribution->sum += value;
	if (value < distribution->min)
		distribution->min = value;
	if (value > distribution->max)
		distribution->max = value;
	return true;
}

/* For later passes. Returns 0 or -ENOMEM. */
int tc_distribution_add_again(struct tc_distribution *distribution, uint64_t value,
			      struct tc_percentiles *percentiles);

/* Ends a pass. Returns 0, 1 if it needs another, -ENOMEM, or -ESTALE if the values changed. */
int tc_distribution_settle(struct tc_distribution *distribution,
			   struct tc_percentiles *percentiles);

/* The value of wanted[@index], once settled. These two need a count above 0. */
static inline uint64_t tc_distribution_percentile(const struct tc_distribution *distribution,
						  size_t index)
{
	return distribution->searches[index].low;
}

static inline uint64_t tc_distribution_mean(const struct tc_distribution *distribution)
{
	return (distribution->sum + distribution->count / 2) / distribution->count;
}

void tc_distribution_release(struct tc_distribution *distribution,
			     struct tc_percentiles *percentiles);

#endif /* TC_ANALYSIS_DISTRIBUTION_H */
