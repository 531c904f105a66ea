// SPDX-License-Identifier: MIT
/* Sites and stale functions, as text and as JSON. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/feedback.h"
#include "decode/feedback.h"

#define FACTS_SHOWN 6

static void print_share(uint64_t count, uint64_t total)
{
	printf("    %5.1f%%  ", total ? 100.0 * (double)count / (double)total : 0);
}

static void print_facts(const struct tracecore_feedback_site_info *info)
{
	uint64_t rest = info->count;

	for (size_t i = 0; i < MIN(info->nr_facts, FACTS_SHOWN); i++) {
		const struct tracecore_feedback_fact *fact = &info->facts[i];

		print_share(fact->count, info->count);
		tc_text_print(stdout, fact->shape);
		fputs(*fact->right ? ", " : "", stdout);
		tc_text_print(stdout, fact->right);
		putchar('\n');
		rest -= MIN(rest, fact->count);
	}
	if (rest) {
		print_share(rest, info->count);
		puts("(others)");
	}
}

void tc_site_print(const struct tc_site *site, struct tc_sources *sources)
{
	const struct tracecore_feedback_site_info *info = site->info;
	const char *line = tc_source_line(sources, site);

	tc_text_print(stdout, site->function->name);
	fputs(" (", stdout);
	tc_text_print(stdout, site->function->unit);
	printf(":%u) %s%s", info->line, tc_feedback_kind_name(info->kind), *info->label ? " " : "");
	tc_text_print(stdout, info->label);
	printf(", %s time%s\n", tc_count_text(info->count).text, info->count == 1 ? "" : "s");
	if (line) {
		fputs("    | ", stdout);
		tc_text_print(stdout, line);
		putchar('\n');
	}
	print_facts(info);
}

void tc_site_add_json(struct tc_json *json, struct json_object *object, const struct tc_site *site,
		      struct tc_sources *sources)
{
	const struct tracecore_feedback_site_info *info = site->info;
	struct json_object *facts;
	char hash[17];

	snprintf(hash, sizeof(hash), "%016" PRIx64, site->function->code_hash);
	tc_json_text(json, object, "function", site->function->name);
	tc_json_text(json, object, "state", tc_feedback_state_name(info->state));
	tc_json_number(json, object, "count", info->count);
	tc_json_text(json, object, "file", site->function->unit);
	tc_json_number(json, object, "line", info->line);
	tc_json_text(json, object, "kind", tc_feedback_kind_name(info->kind));
	tc_json_text(json, object, "label", info->label);
	tc_json_number(json, object, "offset", info->offset);
	tc_json_text(json, object, "code_hash", hash);
	tc_json_number(json, object, "function_count", site->function->count);
	tc_json_text(json, object, "source", tc_source_line(sources, site));
	facts = tc_json_array(json, object, "facts");
	for (size_t i = 0; i < info->nr_facts; i++) {
		struct json_object *fact = tc_json_object(json, facts, NULL);

		tc_json_text(json, fact, "shape", info->facts[i].shape);
		if (*info->facts[i].right)
			tc_json_text(json, fact, "right", info->facts[i].right);
		tc_json_number(json, fact, "count", info->facts[i].count);
	}
}

void tc_sources_note(const struct tc_sources *sources)
{
	if (sources->changed)
		tc_cli_note("files that changed after the recording, such as %s, are not quoted",
			    sources->changed);
}

void tc_stale_warn(const tc_stale_list *stale, const char *consequence)
{
	for (size_t i = 0; i < MIN(stale->count, TC_FEEDBACK_TOP); i++)
		tc_cli_warn("%s (%s) is stale: its code differs between the profiles, so %s",
			    stale->items[i]->name, stale->items[i]->unit, consequence);
	if (stale->count > TC_FEEDBACK_TOP)
		tc_cli_warn("%s functions are stale in all; --json lists them",
			    tc_count_text(stale->count).text);
}

void tc_stale_add_json(struct tc_json *json, const tc_stale_list *stale)
{
	struct json_object *list = tc_json_array(json, tc_json_root(json), "stale");

	for (size_t i = 0; i < stale->count; i++) {
		struct json_object *object = tc_json_object(json, list, NULL);

		tc_json_text(json, object, "function", stale->items[i]->name);
		tc_json_text(json, object, "file", stale->items[i]->unit);
	}
}
