/* SPDX-License-Identifier: MIT */
/* Chooses and ranks the sites of a profile. */
#ifndef TC_FEEDBACK_SITES_H
#define TC_FEEDBACK_SITES_H

#include "base/array.h"
#include "runtime/feedback/profile.h"

/* Points into a profile. */
struct tc_site {
	const struct tracecore_feedback_function_info *function;
	const struct tracecore_feedback_site_info *info;
};

typedef TC_ARRAY(struct tc_site) tc_site_list;

/* Zeroed, it selects every site. */
struct tc_site_filter {
	tc_string_list names, files; /* globs */
	uint32_t kinds;		     /* a bit for each */
	uint64_t min_count;
};

bool tc_site_filter_selects(const struct tc_site_filter *filter, const struct tc_site *site);
void tc_site_filter_release(struct tc_site_filter *filter);

static inline bool tc_site_is_unstable(const struct tc_site *site)
{
	return site->info && site->info->state > TRACECORE_FEEDBACK_MONOMORPHIC;
}

/* For comparison functions. */
/* The unstable before the stable, then the hottest first, then as in their one profile. */
int tc_site_compare(const struct tc_site *a, const struct tc_site *b);

/* Fills @sites in that order. Returns 0 or -ENOMEM. */
int tc_sites_rank(tc_site_list *sites, const struct tracecore_feedback_profile *profile,
		  const struct tc_site_filter *filter);

#endif /* TC_FEEDBACK_SITES_H */
