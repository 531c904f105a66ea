/* SPDX-License-Identifier: MIT */
/* Visits the call trees that a filter selects: thread by thread, each in start order. */
#ifndef TC_ANALYSIS_WALK_H
#define TC_ANALYSIS_WALK_H

#include "analysis/filter.h"
#include "decode/ordered.h"

/*
 * A name in the filter selects the matching calls and all that is inside them. The gaps
 * of whole CPUs come first, unless the filter asks for certain threads or names.
 */
struct tc_walk {
	const struct tc_filter *filter;
	uint64_t levels; /* how many to visit; 0 for all */
	void *context;
	/*
	 * @level is the item's depth among the selected calls. The decoder's totals are
	 * final by the first visit. A nonzero result ends the walk, which returns it.
	 */
	int (*visit)(void *context, const struct tc_item *item, uint64_t level);
};

int tc_walk_run(const struct tc_walk *walk, struct tc_decoder *decoder, struct tc_error *error);

/* Returns all the last run's threads, by pid and tid, for free(); or NULL without memory. */
const struct tc_thread **tc_walk_threads(const struct tc_decoder *decoder);

#endif /* TC_ANALYSIS_WALK_H */
