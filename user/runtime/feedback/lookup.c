// SPDX-License-Identifier: MIT
/* Finds a function or a site in a loaded profile. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "runtime/feedback/format.h"

static int compare_name(const struct tracecore_feedback_function_info *function, const char *unit,
			const char *name)
{
	return strcmp(function->unit, unit ?: "") ?: strcmp(function->name, name ?: "");
}

/* The index of the first function that does not sort before the one described. */
static size_t find_first(const struct tracecore_feedback_profile *profile, const char *unit,
			 const char *name, uint64_t hash)
{
	size_t low = 0, high = profile->nr_functions;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		const struct tracecore_feedback_function_info *at = &profile->functions[middle];

		if ((compare_name(at, unit, name) ?: TC_ORDER(at->code_hash, hash)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int tracecore_feedback_lookup(const struct tracecore_feedback_profile *profile, const char *unit,
			      const char *name, const void *code, size_t size,
			      const struct tracecore_feedback_function_info **function)
{
	const uint64_t hash = tc_feedback_code_hash(code, size);
	const struct tracecore_feedback_function_info *at, *end;

	*function = NULL;
	if (!profile)
		return -ENOENT;
	end = profile->functions + profile->nr_functions;
	/* The same code may stand at several lines. */
	for (at = profile->functions + find_first(profile, unit, name, hash);
	     at < end && at->code_hash == hash && !compare_name(at, unit, name); at++)
		if (!*function || at->count > (*function)->count)
			*function = at;
	if (*function)
		return 0;
	at = profile->functions + find_first(profile, unit, name, 0);
	return at < end && !compare_name(at, unit, name) ? -ESTALE : -ENOENT;
}

static int compare_sites(const void *left, const void *right)
{
	const struct tracecore_feedback_site_info *a = left, *b = right;

	return TC_ORDER(a->offset, b->offset) ?: TC_ORDER(a->kind, b->kind);
}

const struct tracecore_feedback_site_info *tracecore_feedback_lookup_site(
	const struct tracecore_feedback_function_info *function, uint32_t offset,
	enum tracecore_feedback_kind kind)
{
	const struct tracecore_feedback_site_info key = { .offset = offset, .kind = kind };

	if (!function)
		return NULL;
	return bsearch(&key, function->sites, function->nr_sites, sizeof(key), compare_sites);
}
