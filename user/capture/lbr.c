// SPDX-License-Identifier: MIT
#include "capture/lbr.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "capture/device.h"
#include "capture/functions.h"

#define SIDES (TRACECORE_LBR_USER | TRACECORE_LBR_KERNEL)
#define SPACES " \t\r\n"
#define OCCASIONS "choose from marks, triggers, exit:NAME and a rate such as 1kHz"
#define FILTERS "choose from user, kernel and call-stack"

static const struct {
	const char *name, *text;
} kinds[] = {
	[TRACECORE_LBR_NONE] = { "none", "the CPU, or the hypervisor, offers no LBR" },
	[TRACECORE_LBR_UNRESPONSIVE] = { "unresponsive",
					 "the CPU announces an LBR, but its registers do not respond" },
	[TRACECORE_LBR_INTEL_LEGACY] = { "intel-legacy", "Intel legacy LBR" },
	[TRACECORE_LBR_INTEL_ARCH] = { "intel-arch", "Intel architectural LBR" },
	[TRACECORE_LBR_AMD_V2] = { "amd-v2", "AMD LbrExtV2" },
};

/* A space ends a word, unless it stands after a colon or before a rate's unit. */
static size_t word_length(const char *word)
{
	const size_t length = strcspn(word, "," SPACES);
	const char *next = word + length + strspn(word + length, SPACES);
	const size_t more = strcspn(next, "," SPACES);

	if (length && more &&
	    (word[length - 1] == ':' || tc_text_is_word(next, more, "hz") ||
	     tc_text_is_word(next, more, "khz")))
		return next + more - word;
	return length;
}

static int add_words(struct tc_capture_options *options, const char *list, const char *choices,
		     int (*add)(struct tc_capture_options *options, const char *word,
				struct tc_error *error),
		     struct tc_error *error)
{
	int result = 0;

	if (!list[strspn(list, "," SPACES)])
		return tc_fail(error, -EINVAL, "the list is empty; %s", choices);
	while (!result && *(list += strspn(list, "," SPACES))) {
		const size_t length = word_length(list);
		char *word = strndup(list, length);

		result = word ? add(options, word, error) : tc_fail_memory(error);
		free(word);
		list += length;
	}
	return result;
}

static int add_exit(struct tc_capture_options *options, const char *name, struct tc_error *error)
{
	char *glob;

	name += strspn(name, SPACES);
	if (!*name)
		return tc_fail(error, -EINVAL,
			       "'exit:' needs a kernel function, as in exit:vfs_read");
	glob = strdup(name);
	if (!glob || tc_array_push(&options->lbr.exits, glob)) {
		free(glob);
		return tc_fail_memory(error);
	}
	return tc_array_push(&options->kernel_globs, glob) ? tc_fail_memory(error) : 0;
}

static int add_rate(struct tc_lbr_options *lbr, const char *word, struct tc_error *error)
{
	uint64_t hz;
	const int result = tc_rate_parse(word, &hz, error);

	if (result)
		return result;
	if (!hz || hz > TRACECORE_LBR_HZ_MAX)
		return tc_fail(error, -ERANGE, "'%s' is out of range; give from 1Hz to %ukHz", word,
			       TRACECORE_LBR_HZ_MAX / 1000);
	if (lbr->hz && lbr->hz != hz)
		return tc_fail(error, -EINVAL, "'%s' is a second rate; drop one", word);
	lbr->hz = hz;
	return 0;
}

static int add_occasion(struct tc_capture_options *options, const char *word,
			struct tc_error *error)
{
	static const char at_exit[] = "exit:";

	if (!strncasecmp(word, at_exit, strlen(at_exit)))
		return add_exit(options, word + strlen(at_exit), error);
	if (isdigit((unsigned char)*word) || strchr("+-.", *word))
		return add_rate(&options->lbr, word, error);
	if (!strcasecmp(word, "marks"))
		options->lbr.occasions |= TRACECORE_LBR_AT_MARKS;
	else if (!strcasecmp(word, "triggers"))
		options->lbr.occasions |= TRACECORE_LBR_AT_TRIGGERS;
	else
		return tc_fail(error, -EINVAL, "unknown occasion '%s'; " OCCASIONS, word);
	return 0;
}

static int add_filter(struct tc_capture_options *options, const char *word, struct tc_error *error)
{
	if (!strcasecmp(word, "user"))
		options->lbr.filters |= TRACECORE_LBR_USER;
	else if (!strcasecmp(word, "kernel"))
		options->lbr.filters |= TRACECORE_LBR_KERNEL;
	else if (!strcasecmp(word, "call-stack") || !strcasecmp(word, "call_stack"))
		options->lbr.filters |= TRACECORE_LBR_CALL_STACK;
	else
		return tc_fail(error, -EINVAL, "unknown filter '%s'; " FILTERS, word);
	return 0;
}

int tc_lbr_add_occasions(struct tc_capture_options *options, const char *list,
			 struct tc_error *error)
{
	return add_words(options, list, OCCASIONS, add_occasion, error);
}

int tc_lbr_add_filters(struct tc_capture_options *options, const char *list, struct tc_error *error)
{
	return add_words(options, list, FILTERS, add_filter, error);
}

bool tc_lbr_wanted(const struct tc_capture_options *options)
{
	return options->lbr.occasions || options->lbr.hz || options->lbr.exits.count;
}

int tc_lbr_check_options(const struct tc_capture_options *options, struct tc_error *error)
{
	if (options->lbr.filters && !tc_lbr_wanted(options))
		return tc_fail(error, -EINVAL, "--lbr-filter needs --lbr, which says when to read");
	if (options->lbr.occasions & TRACECORE_LBR_AT_TRIGGERS && !options->triggers.count)
		return tc_fail(error, -EINVAL,
			       "--lbr triggers needs a --trigger, such as 'kernel:vfs_read>1ms'");
	return 0;
}

static void describe(const struct tracecore_status *status, struct tc_lbr_description *lbr)
{
	const bool known = status->lbr_kind < TC_ARRAY_SIZE(kinds);
	const char *text = known ? kinds[status->lbr_kind].text : "an LBR of a newer kind";

	lbr->works = status->lbr_kind > TRACECORE_LBR_UNRESPONSIVE;
	lbr->simulated = status->flags & TRACECORE_STATUS_LBR_SIMULATED;
	lbr->depth = status->lbr_depth;
	lbr->kind = known ? kinds[status->lbr_kind].name : "unknown";
	if (lbr->works)
		snprintf(lbr->text, sizeof(lbr->text), "%s, %u branches deep%s", text, lbr->depth,
			 lbr->simulated ? " (simulated)" : "");
	else
		snprintf(lbr->text, sizeof(lbr->text), "%s%s", text,
			 lbr->simulated ? " (simulated)" : "");
}

bool tc_lbr_describe(struct tc_lbr_description *description)
{
	struct tracecore_status status;
	struct tc_error ignored;
	const int device = tc_device_open(&ignored);
	const bool answered = device >= 0 && !tc_device_status(device, &status, &ignored);

	if (device >= 0)
		close(device);
	if (answered)
		describe(&status, description);
	return answered;
}

int tc_lbr_check_module(const struct tc_capture_options *options,
			const struct tracecore_status *status, struct tc_error *error)
{
	struct tc_lbr_description lbr;

	describe(status, &lbr);
	if (lbr.works || !tc_lbr_wanted(options))
		return 0;
	return tc_fail(error, -EOPNOTSUPP, "--lbr cannot be had: %s; " TC_LBR_ALTERNATIVE,
		       lbr.text);
}

static bool is_exit(const struct tc_lbr_options *lbr, const struct tc_function *function)
{
	for (size_t i = 0; i < lbr->exits.count; i++) {
		if (tc_function_matches(function, lbr->exits.items[i]))
			return true;
	}
	return false;
}

int tc_lbr_plan(const struct tc_capture_options *options, const struct tc_functions *functions,
		struct tracecore_start *start, tc_id_list *exits, struct tc_error *error)
{
	const struct tc_lbr_options *lbr = &options->lbr;
	uint32_t id = TRACECORE_ID_FUNCTION;

	if (!tc_lbr_wanted(options))
		return 0;
	for (size_t i = 0; i < functions->list.count; i++) {
		const struct tc_function *function = &functions->list.items[i];
		bool named = false;

		if (function->verdict != TC_FUNCTION_CHOSEN)
			continue;
		for (size_t j = i; j < functions->list.count &&
				   functions->list.items[j].hook.address == function->hook.address;
		     j++)
			named |= is_exit(lbr, &functions->list.items[j]);
		if (named && tc_array_push(exits, id))
			return tc_fail_memory(error);
		id++;
	}
	start->lbr_exits = (uintptr_t)exits->items;
	start->nr_lbr_exits = exits->count;
	start->lbr_flags = lbr->occasions | lbr->filters;
	if (!(lbr->filters & SIDES))
		start->lbr_flags |= lbr->filters ? TRACECORE_LBR_USER : SIDES;
	start->lbr_hz = lbr->hz;
	return 0;
}
