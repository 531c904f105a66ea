/* SPDX-License-Identifier: MIT */
/* Figures for each function of a trace. */
#ifndef TC_ANALYSIS_STATS_H
#define TC_ANALYSIS_STATS_H

#include "analysis/distribution.h"
#include "analysis/filter.h"

struct tc_function_stats {
	const struct tc_function *function;
	/* Of all its calls, with flagged ones at the span that was seen. */
	uint64_t count, total_ns, self_ns;
	/* Of the calls without flags. */
	struct tc_distribution durations;
	/* Some call lay inside another, and total_ns counts that time once. */
	bool recursive;
};

struct tc_stats {
	TC_ARRAY(struct tc_function_stats) functions; /* those with a selected call */
	struct tc_percentiles percentiles;
};

/*
 * Covers the calls that have a name in @filter and overlap its window. @wanted, in units of
 * TC_PERCENT, outlives @stats. Runs the decoder once, or more often if it must.
 */
int tc_stats_collect(struct tc_stats *stats, struct tc_decoder *decoder,
		     const struct tc_filter *filter, const uint32_t *wanted, size_t nr_wanted,
		     struct tc_error *error);
void tc_stats_release(struct tc_stats *stats);

#endif /* TC_ANALYSIS_STATS_H */
