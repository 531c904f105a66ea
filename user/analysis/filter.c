// SPDX-License-Identifier: MIT
#include "analysis/filter.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void tc_filter_release(struct tc_filter *filter)
{
	free(filter->pids.items);
	free(filter->tids.items);
	free((void *)filter->threads.items);
	free((void *)filter->names.items);
	*filter = (struct tc_filter){ 0 };
}

/* Names such as "operator[]" and "[idle]" match as they are typed, too. */
static bool glob_matches(const char *pattern, const char *text)
{
	return !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
}

bool tc_name_matches(const char *pattern, const struct tc_function *function)
{
	const char *layer = tc_layer_name(function->layer);
	size_t length = strlen(layer);

	/* "user::login" is a C++ name, not a layer. */
	if (!strncasecmp(pattern, layer, length) && pattern[length] == ':' &&
	    pattern[length + 1] != ':')
		pattern += length + 1;
	return glob_matches(pattern, function->name);
}

static bool has_id(const tc_id_list *list, uint32_t id)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == id)
			return true;
	return !list->count;
}

bool tc_filter_has_threads(const struct tc_filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->threads.count;
}

bool tc_filter_thread(const struct tc_filter *filter, const struct tc_thread *thread)
{
	if (!has_id(&filter->pids, thread->pid) || !has_id(&filter->tids, thread->tid))
		return false;
	for (size_t i = 0; i < filter->threads.count; i++) {
		const char *pattern = filter->threads.items[i];

		/* The kernel cuts names short, and users type them whole. */
		if (glob_matches(pattern, thread->comm) ||
		    !strncmp(pattern, thread->comm, TRACECORE_COMM_SIZE - 1))
			return true;
	}
	return !filter->threads.count;
}

bool tc_filter_function(const struct tc_filter *filter, const struct tc_function *function)
{
	for (size_t i = 0; i < filter->names.count; i++)
		if (tc_name_matches(filter->names.items[i], function))
			return true;
	return !filter->names.count;
}

static uint64_t resolve(const struct tc_moment *moment, uint64_t first_ns)
{
	uint64_t ns;

	if (moment->absolute)
		return moment->ns;
	return __builtin_add_overflow(first_ns, moment->ns, &ns) ? UINT64_MAX : ns;
}

struct tc_window tc_filter_window(const struct tc_filter *filter, uint64_t first_ns)
{
	return (struct tc_window){
		.from_ns = filter->from.given ? resolve(&filter->from, first_ns) : 0,
		.to_ns = filter->to.given ? resolve(&filter->to, first_ns) : UINT64_MAX,
	};
}
