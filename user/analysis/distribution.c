// SPDX-License-Identifier: MIT
#include "analysis/distribution.h"

#include <errno.h>
#include <stdlib.h>

static uint64_t nearest_rank(uint64_t count, uint32_t percentile)
{
	const uint64_t whole = 100ull * TC_PERCENT;

	return (uint64_t)(((unsigned __int128)count * percentile + whole - 1) / whole) ?: 1;
}

/* Narrows @search to the bucket that holds its rank. @histogram is sorted. */
static int narrow(struct tc_rank_search *search, const struct tc_histogram *histogram)
{
	uint64_t low;

	if (!tc_histogram_find(histogram, &search->rank, &low, &search->spread))
		return -ESTALE;
	search->low += low;
	return 0;
}

static int begin_searches(struct tc_distribution *distribution, struct tc_percentiles *percentiles)
{
	int ret = 0;

	distribution->searches = calloc(percentiles->count, sizeof(struct tc_rank_search));
	if (!distribution->searches)
		return -ENOMEM;
	tc_histogram_sort(&distribution->histogram);
	for (size_t i = 0; !ret && i < percentiles->count; i++) {
		struct tc_rank_search *search = &distribution->searches[i];

		search->rank = nearest_rank(distribution->count, percentiles->wanted[i]);
		ret = narrow(search, &distribution->histogram);
	}
	tc_histogram_release(&distribution->histogram, &percentiles->budget);
	return ret;
}

static int continue_searches(struct tc_rank_search *searches, struct tc_percentiles *percentiles)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < percentiles->count; i++) {
		if (!searches[i].spread)
			continue;
		tc_histogram_sort(&searches[i].histogram);
		ret = narrow(&searches[i], &searches[i].histogram);
		tc_histogram_release(&searches[i].histogram, &percentiles->budget);
	}
	return ret;
}

int tc_distribution_settle(struct tc_distribution *distribution, struct tc_percentiles *percentiles)
{
	int ret;

	if (!distribution->count || !percentiles->count)
		return 0;
	if (distribution->searches)
		ret = continue_searches(distribution->searches, percentiles);
	else
		ret = begin_searches(distribution, percentiles);
	for (size_t i = 0; !ret && i < percentiles->count; i++)
		ret = distribution->searches[i].spread != 0;
	return ret;
}

int tc_distribution_add_again(struct tc_distribution *distribution, uint64_t value,
			      struct tc_percentiles *percentiles)
{
	int ret = 0;

	for (size_t i = 0; !ret && distribution->searches && i < percentiles->count; i++) {
		struct tc_rank_search *search = &distribution->searches[i];

		if (search->spread && value - search->low <= search->spread)
			ret = tc_histogram_add(&search->histogram, value - search->low,
					       &percentiles->budget);
	}
	return ret;
}

void tc_distribution_release(struct tc_distribution *distribution,
			     struct tc_percentiles *percentiles)
{
	for (size_t i = 0; distribution->searches && i < percentiles->count; i++)
		tc_histogram_release(&distribution->searches[i].histogram, &percentiles->budget);
	tc_histogram_release(&distribution->histogram, &percentiles->budget);
	free(distribution->searches);
	*distribution = (struct tc_distribution){ 0 };
}
