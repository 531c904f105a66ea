// SPDX-License-Identifier: MIT
#include "feedback/diff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"

struct entry {
	struct tc_site site;
	bool stale;
};

typedef TC_ARRAY(struct entry) entry_list;

/* Zero for sites that may be each other's counterparts. */
static int compare_keys(const struct entry *left, const struct entry *right)
{
	const struct tc_site *a = &left->site, *b = &right->site;
	const int order = tc_function_compare_names(a->function, b->function) ?:
				  TC_ORDER(a->info->kind, b->info->kind);

	if (order || left->stale)
		return order ?: strcmp(a->info->label, b->info->label);
	return TC_ORDER(a->function->code_hash, b->function->code_hash) ?:
		       TC_ORDER(a->info->offset, b->info->offset);
}

static int by_key(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return compare_keys(a, b)					  ?:
		       TC_ORDER(b->site.info->state, a->site.info->state) ?:
		       tc_site_compare(&a->site, &b->site);
}

static int list_entries(entry_list *entries, const struct tracecore_feedback_profile *profile,
			const tc_stale_list *stale)
{
	for (size_t i = 0; i < profile->nr_functions; i++) {
		const struct tracecore_feedback_function_info *function = &profile->functions[i];
		struct entry entry = { { .function = function }, tc_stale_has(stale, function) };

		for (size_t j = 0; j < function->nr_sites; j++) {
			entry.site.info = &function->sites[j];
			if (tc_array_push(entries, entry))
				return -ENOMEM;
		}
	}
	if (entries->count)
		qsort(entries->items, entries->count, sizeof(*entries->items), by_key);
	return 0;
}

static enum tc_site_fate fate_of(const struct tracecore_feedback_site_info *before,
				 const struct tracecore_feedback_site_info *after)
{
	if (!before || !after)
		return after ? TC_SITE_NEW : TC_SITE_GONE;
	if (before->state == after->state)
		return TC_SITE_SAME;
	return after->state > before->state ? TC_SITE_WORSE : TC_SITE_BETTER;
}

static int add_change(struct tc_feedback_diff *diff, struct tc_site_change *change,
		      const struct tc_site_filter *filter)
{
	const struct tc_site *before = &change->before, *after = &change->after;

	if (!(before->info && tc_site_filter_selects(filter, before)) &&
	    !(after->info && tc_site_filter_selects(filter, after)))
		return 0;
	diff->nr_compared += before->info && after->info;
	if (!tc_site_is_unstable(before) && !tc_site_is_unstable(after))
		return 0;
	change->fate = fate_of(before->info, after->info);
	diff->nr_by_fate[change->fate]++;
	return tc_array_push(&diff->changes, *change);
}

static int join(struct tc_feedback_diff *diff, const entry_list *before, const entry_list *after,
		const struct tc_site_filter *filter)
{
	for (size_t i = 0, j = 0; i < before->count || j < after->count;) {
		struct tc_site_change change = { 0 };
		int order = i < before->count ? -1 : 1;

		if (i < before->count && j < after->count)
			order = compare_keys(&before->items[i], &after->items[j]);
		change.stale = order <= 0 ? before->items[i].stale : after->items[j].stale;
		if (order <= 0)
			change.before = before->items[i++].site;
		if (order >= 0)
			change.after = after->items[j++].site;
		if (add_change(diff, &change, filter))
			return -ENOMEM;
	}
	return 0;
}

static int by_fate(const void *left, const void *right)
{
	const struct tc_site_change *a = left, *b = right;

	return TC_ORDER(a->fate, b->fate) ?:
		       tc_site_compare(tc_site_change_latest(a), tc_site_change_latest(b));
}

int tc_feedback_diff(struct tc_feedback_diff *diff,
		     struct tracecore_feedback_profile *const profiles[2],
		     const struct tc_site_filter *filter)
{
	entry_list sides[2] = { 0 };
	int ret = tc_stale_find(&diff->stale, profiles, 2);

	for (size_t i = 0; !ret && i < 2; i++)
		ret = list_entries(&sides[i], profiles[i], &diff->stale);
	ret = ret ?: join(diff, &sides[0], &sides[1], filter);
	if (diff->changes.count)
		qsort(diff->changes.items, diff->changes.count, sizeof(*diff->changes.items),
		      by_fate);
	free(sides[0].items);
	free(sides[1].items);
	return ret;
}

void tc_feedback_diff_release(struct tc_feedback_diff *diff)
{
	free(diff->changes.items);
	free((void *)diff->stale.items);
}
