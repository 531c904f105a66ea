// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "base/units.h"
#include "cli/feedback.h"
#include "decode/feedback.h"

struct options {
	struct tc_site_filter filter;
	uint64_t top; /* 0 if not given */
	bool all, json;
};

static void print_text(const tc_site_list *sites, struct tc_sources *sources,
		       const struct options *options)
{
	size_t counts[TRACECORE_FEEDBACK_MEGAMORPHIC + 1] = { 0 }, wanted, shown;

	for (size_t i = 0; i < sites->count; i++)
		counts[sites->items[i].info->state]++;
	printf("Sites: %s megamorphic, %s polymorphic, %s monomorphic\n",
	       tc_count_text(counts[TRACECORE_FEEDBACK_MEGAMORPHIC]).text,
	       tc_count_text(counts[TRACECORE_FEEDBACK_POLYMORPHIC]).text,
	       tc_count_text(counts[TRACECORE_FEEDBACK_MONOMORPHIC]).text);
	wanted = counts[TRACECORE_FEEDBACK_MEGAMORPHIC] + counts[TRACECORE_FEEDBACK_POLYMORPHIC];
	if (options->all)
		wanted = sites->count;
	shown = MIN(wanted, options->top ?: options->all ? wanted : TC_FEEDBACK_TOP);
	for (size_t i = 0; i < shown; i++) {
		printf("\n%s: ", tc_feedback_state_name(sites->items[i].info->state));
		tc_site_print(&sites->items[i], sources);
	}
	if (shown < wanted)
		printf("\n[%s more; --top N or --all lists them, and --file GLOB selects your own]\n",
		       tc_count_text(wanted - shown).text);
}

/* A site at a time, as json-c's tree of them all would take many times the profile's memory. */
static int print_json(const tc_site_list *sites, struct tc_sources *sources, uint64_t top,
		      struct tc_error *error)
{
	int ret = 0;

	fputs("{\"sites\":[\n", stdout);
	for (size_t i = 0; !ret && i < MIN(sites->count, top); i++) {
		struct tc_json json = { 0 };

		fputs(i ? "," : "", stdout);
		tc_site_add_json(&json, tc_json_root(&json), &sites->items[i], sources);
		ret = tc_json_print(&json, stdout, error) ?: tc_cli_check_output(error);
	}
	if (!ret)
		puts("]}");
	return ret;
}

static int report(const struct tracecore_feedback_profile *profile, struct tc_sources *sources,
		  const struct options *options, struct tc_error *error)
{
	tc_site_list sites = { 0 };
	int ret = 0;

	if (tc_sites_rank(&sites, profile, &options->filter))
		ret = tc_fail_memory(error);
	else if (options->json)
		ret = print_json(&sites, sources, options->top ?: UINT64_MAX, error);
	else
		print_text(&sites, sources, options);
	if (!ret && !sites.count)
		tc_cli_warn(profile->nr_functions ? "no site is selected" : "the profile is empty");
	tc_sources_note(sources);
	free(sites.items);
	return ret;
}

static const struct tc_option option_table[] = {
	{ "top", 0, "N", "Print only the first N sites (default: 20, but all with --all or --json)",
	  tc_option_positive, offsetof(struct options, top) },
	{ "all", 'a', NULL, "List the monomorphic sites too", tc_option_flag,
	  offsetof(struct options, all) },
	{ "json", 0, NULL, "Print JSON, with every selected site", tc_option_flag,
	  offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };
	const char *path = tc_cli_parse(argc, argv, &options)[0];
	struct tracecore_feedback_profile *profile;
	struct tc_sources sources = { 0 };
	struct tc_error error;
	int ret = tc_cli_feedback_open(&profile, &sources, path, &error);

	if (!ret) {
		ret = report(profile, &sources, &options, &error);
		tracecore_feedback_unload(profile);
	}
	tc_sources_release(&sources);
	tc_site_filter_release(&options.filter);
	return ret ? tc_cli_fail(&error) : TC_EXIT_DONE;
}

const struct tc_command tc_command_feedback_report = {
	.name = "feedback report",
	.summary = "List the hot unstable sites",
	.operands = "PROFILE",
	.description = "List the unstable sites, the hottest first, each with its source line and "
		       "the shares of what it saw. A site is polymorphic with 2 to 4 types, shapes "
		       "or targets, and megamorphic with more.",
	.example = "tracectl feedback report app.feedback\n"
		   "tracectl feedback report app.feedback --file 'myapp/*' --kind load",
	.stray_hint = "'tracectl feedback merge' makes one profile of several",
	.min_operands = 1,
	.max_operands = 1,
	.groups = {
		{ "Filters", tc_site_filter_option_table, offsetof(struct options, filter) },
		{ "Printing", option_table, 0 },
	},
	.run = run,
};
