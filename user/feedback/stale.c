// SPDX-License-Identifier: MIT
#include "feedback/stale.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/order.h"

struct version {
	const struct tracecore_feedback_function_info *function;
	size_t nr_namesakes; /* the versions of this name in its profile, up to this one */
};

typedef TC_ARRAY(struct version) version_list;

int tc_function_compare_names(const struct tracecore_feedback_function_info *a,
			      const struct tracecore_feedback_function_info *b)
{
	return strcmp(a->unit, b->unit) ?: strcmp(a->name, b->name);
}

static int by_code(const void *left, const void *right)
{
	const struct version *a = left, *b = right;

	return tc_function_compare_names(a->function, b->function) ?:
		       TC_ORDER(a->function->code_hash, b->function->code_hash);
}

static int add_versions(version_list *versions, const struct tracecore_feedback_profile *profile)
{
	struct version last = { 0 };

	for (size_t i = 0; i < profile->nr_functions; i++) {
		struct version next = { &profile->functions[i], 1 };

		if (i && !by_code(&last, &next))
			continue;
		if (i && !tc_function_compare_names(last.function, next.function))
			next.nr_namesakes += last.nr_namesakes;
		if (tc_array_push(versions, next))
			return -ENOMEM;
		last = next;
	}
	return 0;
}

static int pick_stale(tc_stale_list *stale, const struct version *versions, size_t count)
{
	for (size_t i = 0; i < count;) {
		const struct tracecore_feedback_function_info *first = versions[i].function;
		size_t together = 0, alone = 0;

		for (; i < count && !tc_function_compare_names(first, versions[i].function); i++) {
			together += !together || by_code(&versions[i - 1], &versions[i]);
			alone = MAX(alone, versions[i].nr_namesakes);
		}
		if (together > alone && tc_array_push(stale, first))
			return -ENOMEM;
	}
	return 0;
}

int tc_stale_find(tc_stale_list *stale, struct tracecore_feedback_profile *const *profiles,
		  size_t count)
{
	version_list versions = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = add_versions(&versions, profiles[i]);
	if (!ret && versions.count) {
		qsort(versions.items, versions.count, sizeof(*versions.items), by_code);
		ret = pick_stale(stale, versions.items, versions.count);
	}
	free(versions.items);
	return ret;
}

static int by_name(const void *function, const void *item)
{
	return tc_function_compare_names(
		function, *(const struct tracecore_feedback_function_info *const *)item);
}

bool tc_stale_has(const tc_stale_list *stale,
		  const struct tracecore_feedback_function_info *function)
{
	return stale->count &&
	       bsearch(function, (const void *)stale->items, stale->count, sizeof(void *), by_name);
}
