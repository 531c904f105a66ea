// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "base/units.h"
#include "cli/feedback.h"
#include "decode/feedback.h"
#include "feedback/diff.h"

#define NO_GATE UINT64_MAX

struct options {
	struct tc_site_filter filter;
	uint64_t fail_above;
	uint64_t top; /* 0 if not given */
	bool json;
};

static const char *const fates[TC_NR_SITE_FATES] = { "worse", "new", "better", "gone", "same" };

static enum tc_exit judge(const struct tc_feedback_diff *diff, uint64_t limit)
{
	for (size_t i = 0; i < diff->changes.count; i++) {
		const struct tc_site_change *change = &diff->changes.items[i];

		if ((change->fate == TC_SITE_WORSE || change->fate == TC_SITE_NEW) &&
		    change->after.info->count > limit && diff->nr_compared)
			return TC_EXIT_FAILED;
	}
	return diff->nr_compared ? TC_EXIT_DONE : TC_EXIT_INCONCLUSIVE;
}

static const char *verdict_name(enum tc_exit status)
{
	if (status == TC_EXIT_INCONCLUSIVE)
		return "inconclusive";
	return status ? "fail" : "pass";
}

static const char *state_name(const struct tc_site *site)
{
	return site->info ? tc_feedback_state_name(site->info->state) : "not seen";
}

/* The limit holds for each fate, so that many of one hide none of another. */
static void print_text(const struct tc_feedback_diff *diff, struct tc_sources sources[2],
		       uint64_t top)
{
	fputs("Unstable sites:", stdout);
	for (size_t fate = 0; fate < TC_NR_SITE_FATES; fate++)
		printf("%s %s %s", fate ? "," : "", tc_count_text(diff->nr_by_fate[fate]).text,
		       fates[fate]);
	putchar('\n');
	for (size_t fate = 0, at = 0; fate < TC_NR_SITE_FATES; at += diff->nr_by_fate[fate++]) {
		const size_t count = diff->nr_by_fate[fate];

		for (size_t i = 0; i < MIN(count, top); i++) {
			const struct tc_site_change *change = &diff->changes.items[at + i];

			printf("\n%s, %s -> %s%s: ", fates[fate], state_name(&change->before),
			       state_name(&change->after), change->stale ? ", code changed" : "");
			tc_site_print(tc_site_change_latest(change),
				      &sources[change->after.info != NULL]);
		}
		if (count > top)
			printf("\n[%s: %s more; --top N lists them]\n", fates[fate],
			       tc_count_text(count - top).text);
	}
	tc_stale_warn(&diff->stale, "its sites are paired by kind and label, not by place");
}

static void add_side(struct tc_json *json, struct json_object *parent, const char *key,
		     const struct tc_site *site, struct tc_sources *sources)
{
	if (site->info)
		tc_site_add_json(json, tc_json_object(json, parent, key), site, sources);
	else
		tc_json_text(json, parent, key, NULL);
}

static int print_json(const struct tc_feedback_diff *diff, struct tc_sources sources[2],
		      uint64_t top, const char *verdict, struct tc_error *error)
{
	struct tc_json json = { 0 };
	struct json_object *list = tc_json_array(&json, tc_json_root(&json), "changes");
	size_t listed[TC_NR_SITE_FATES] = { 0 };

	for (size_t i = 0; i < diff->changes.count; i++) {
		const struct tc_site_change *change = &diff->changes.items[i];
		struct json_object *object;

		if (listed[change->fate]++ >= top)
			continue;
		object = tc_json_object(&json, list, NULL);
		tc_json_text(&json, object, "change", fates[change->fate]);
		tc_json_text(&json, object, "function",
			     tc_site_change_latest(change)->function->name);
		tc_json_bool(&json, object, "stale", change->stale);
		add_side(&json, object, "before", &change->before, &sources[0]);
		add_side(&json, object, "after", &change->after, &sources[1]);
	}
	tc_stale_add_json(&json, &diff->stale);
	tc_json_number(&json, tc_json_root(&json), "compared", diff->nr_compared);
	tc_json_text(&json, tc_json_root(&json), "verdict", verdict);
	return tc_json_print(&json, stdout, error);
}

static int conclude(const struct tc_feedback_diff *diff, struct tc_sources sources[2],
		    const struct options *options)
{
	const bool gated = options->fail_above != NO_GATE;
	const enum tc_exit status = gated ? judge(diff, options->fail_above) : TC_EXIT_DONE;
	const char *verdict = gated ? verdict_name(status) : NULL;
	struct tc_error error;

	if (!diff->nr_compared)
		tc_cli_warn("no selected site is in both profiles; functions are known by file and "
			    "name, so record the same program at the same path");
	if (!options->json)
		print_text(diff, sources, options->top ?: TC_FEEDBACK_TOP);
	else if (print_json(diff, sources, options->top ?: UINT64_MAX, verdict, &error))
		return tc_cli_fail(&error);
	if (gated && !options->json)
		printf("\nVerdict: %s\n", verdict);
	return status;
}

static const struct tc_option option_table[] = {
	{ "fail-above", 0, "N",
	  "Exit with 1 if a worse or new site ran more than N times in B; with 3 if the profiles "
	  "share no site",
	  tc_option_count, offsetof(struct options, fail_above) },
	{ "top", 0, "N", "Print only the first N of each sort (default: 20, but all with --json)",
	  tc_option_positive, offsetof(struct options, top) },
	{ "json", 0, NULL, "Print JSON", tc_option_flag, offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { .fail_above = NO_GATE };
	char **paths = tc_cli_parse(argc, argv, &options);
	struct tracecore_feedback_profile *profiles[2] = { 0 };
	struct tc_sources sources[2] = { 0 };
	struct tc_feedback_diff diff = { 0 };
	struct tc_error error;
	int status;

	if (tc_cli_feedback_open(&profiles[0], &sources[0], paths[0], &error) ||
	    tc_cli_feedback_open(&profiles[1], &sources[1], paths[1], &error))
		status = tc_cli_fail(&error);
	else if (tc_feedback_diff(&diff, profiles, &options.filter))
		status = tc_cli_error("out of memory");
	else
		status = conclude(&diff, sources, &options);
	tc_feedback_diff_release(&diff);
	for (size_t i = 0; i < 2 && profiles[i]; i++) {
		tc_sources_release(&sources[i]);
		tracecore_feedback_unload(profiles[i]);
	}
	tc_site_filter_release(&options.filter);
	return status;
}

const struct tc_command tc_command_feedback_diff = {
	.name = "feedback diff",
	.summary = "Say what a change did to the sites",
	.operands = "A B",
	.description = "List the sites that are unstable in either profile as worse, new, better, "
		       "gone or the same in B. A function whose code changed is stale: its sites "
		       "are paired by kind and label, the least stable first, and never by offset.",
	.example = "tracectl feedback diff before.feedback after.feedback --fail-above 1000",
	.min_operands = 2,
	.max_operands = 2,
	.groups = {
		{ "Options", option_table, 0 },
		{ "Filters", tc_site_filter_option_table, offsetof(struct options, filter) },
	},
	.run = run,
};
