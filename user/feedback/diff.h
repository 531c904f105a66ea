/* SPDX-License-Identifier: MIT */
/* Says what became of the sites that are unstable in either of two profiles. */
#ifndef TC_FEEDBACK_DIFF_H
#define TC_FEEDBACK_DIFF_H

#include "feedback/stale.h"

enum tc_site_fate {
	TC_SITE_WORSE,
	TC_SITE_NEW, /* unstable, with no counterpart before */
	TC_SITE_BETTER,
	TC_SITE_GONE, /* was unstable, and has no counterpart after */
	TC_SITE_SAME,
	TC_NR_SITE_FATES,
};

/*
 * Offsets mean nothing once the code has changed. In a stale function, the sites of one kind and
 * label are paired by rank instead: the least stable before with the least stable after.
 */
struct tc_site_change {
	enum tc_site_fate fate;
	bool stale;
	struct tc_site before, after; /* zeroed where there is none */
};

static inline const struct tc_site *tc_site_change_latest(const struct tc_site_change *change)
{
	return change->after.info ? &change->after : &change->before;
}

/* Starts zeroed, and points into the profiles. */
struct tc_feedback_diff {
	TC_ARRAY(struct tc_site_change) changes; /* by fate, then the hottest first */
	size_t nr_by_fate[TC_NR_SITE_FATES];
	size_t nr_compared; /* selected sites that have a counterpart, the stable too */
	tc_stale_list stale;
};

/* A pair counts if @filter selects either site. Returns 0 or -ENOMEM; release @diff in any case. */
int tc_feedback_diff(struct tc_feedback_diff *diff,
		     struct tracecore_feedback_profile *const profiles[2],
		     const struct tc_site_filter *filter);
void tc_feedback_diff_release(struct tc_feedback_diff *diff);

#endif /* TC_FEEDBACK_DIFF_H */
