// SPDX-License-Identifier: MIT
#include "feedback/sites.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"

/* Names such as Table[int].get hold the characters of globs. */
static bool fits(const char *glob, const char *text)
{
	return !strcmp(glob, text) || !fnmatch(glob, text, 0);
}

static bool matches(const tc_string_list *globs, const char *text)
{
	for (size_t i = 0; i < globs->count; i++)
		if (fits(globs->items[i], text))
			return true;
	return !globs->count;
}

static bool matches_path(const tc_string_list *globs, const char *path)
{
	for (size_t i = 0; i < globs->count; i++) {
		const char *glob = globs->items[i];

		while (!strncmp(glob, "./", 2))
			glob += 2;
		for (const char *end = path; *end; end++)
			if ((end == path || end[-1] == '/') && fits(glob, end))
				return true;
	}
	return !globs->count;
}

bool tc_site_filter_selects(const struct tc_site_filter *filter, const struct tc_site *site)
{
	return site->info->count >= filter->min_count &&
	       (!filter->kinds || filter->kinds & 1u << site->info->kind) &&
	       matches(&filter->names, site->function->name) &&
	       matches_path(&filter->files, site->function->unit);
}

void tc_site_filter_release(struct tc_site_filter *filter)
{
	free((void *)filter->names.items);
	free((void *)filter->files.items);
}

int tc_site_compare(const struct tc_site *a, const struct tc_site *b)
{
	return TC_ORDER(tc_site_is_unstable(b), tc_site_is_unstable(a))		?:
		       TC_ORDER(b->info->count, a->info->count)			?:
		       TC_ORDER((uintptr_t)a->function, (uintptr_t)b->function) ?:
		       TC_ORDER((uintptr_t)a->info, (uintptr_t)b->info);
}

static int by_rank(const void *a, const void *b)
{
	return tc_site_compare(a, b);
}

int tc_sites_rank(tc_site_list *sites, const struct tracecore_feedback_profile *profile,
		  const struct tc_site_filter *filter)
{
	for (size_t i = 0; i < profile->nr_functions; i++) {
		const struct tracecore_feedback_function_info *function = &profile->functions[i];

		for (size_t j = 0; j < function->nr_sites; j++) {
			const struct tc_site site = { function, &function->sites[j] };

			if (tc_site_filter_selects(filter, &site) && tc_array_push(sites, site))
				return -ENOMEM;
		}
	}
	if (sites->count)
		qsort(sites->items, sites->count, sizeof(*sites->items), by_rank);
	return 0;
}
