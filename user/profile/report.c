// SPDX-License-Identifier: MIT
/* Hot paths and mispredicted branches, for people and as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "profile/hotspots.h"
#include "symbols/demangle.h"

struct report {
	struct tc_hotspots spots;
	struct tc_code *code;
	uint64_t samples;
	struct tc_json json;
	FILE *out;
	bool failed; /* for lack of memory */
};

/* What is unknown is NULL. */
struct place {
	char *function;
	char *inlined_in; /* the function whose machine code this is, if it is another */
	const char *file;
	uint32_t line;
};

static char *readable(struct report *report, const char *symbol)
{
	char *name = symbol ? tc_demangle(symbol) : NULL;

	report->failed |= symbol && !name;
	return name;
}

static struct place find_place(struct report *report, uint64_t address)
{
	const struct tc_location *at = tc_code_location(report->code, address);
	struct place place = { .file = at->file, .line = at->line };
	uint64_t start;

	place.function = readable(report, at->depth ?
						  at->frames[at->depth - 1].function :
						  tc_code_symbol(report->code, address, &start));
	if (at->depth > 1)
		place.inlined_in = readable(report, at->frames[0].function);
	return place;
}

static void print_place(struct report *report, uint64_t address)
{
	FILE *out = report->out;
	struct place place;

	if (address == TC_EXTERNAL) {
		fputs("other code", out);
		return;
	}
	place = find_place(report, address);
	tc_text_print(out, place.function ?: "?");
	if (place.inlined_in) {
		fputs(" in ", out);
		tc_text_print(out, place.inlined_in);
	}
	fputs(" (", out);
	if (place.file && place.line) {
		tc_text_print(out, basename(place.file));
		fprintf(out, ":%u)", place.line);
	} else {
		fprintf(out, "%#" PRIx64 ")", address);
	}
	free(place.function);
	free(place.inlined_in);
}

static void print_places(struct report *report, uint64_t from, const char *joint, uint64_t to)
{
	print_place(report, from);
	if (to != from) {
		fputs(joint, report->out);
		print_place(report, to);
	}
	fputc('\n', report->out);
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_paths(struct report *report)
{
	const struct tc_hotspots *spots = &report->spots;

	for (size_t i = 0; i < spots->nr_paths; i++) {
		const struct tc_hot_path *path = &spots->paths[i];

		fprintf(report->out, "\nHot %s %zu: %.1f%% of instructions\n%10s  %s\n",
			path->loops ? "loop" : "path", i + 1,
			percent(path->instructions, spots->instructions), "RUNS", "STRAIGHT CODE");
		for (size_t j = 0; j < path->nr_steps; j++) {
			fprintf(report->out, "%10" PRIu64 "  ", path->steps[j].count);
			print_places(report, path->steps[j].from, " .. ", path->steps[j].to);
		}
	}
}

static void print_branches(struct report *report)
{
	const struct tc_hotspots *spots = &report->spots;

	if (!spots->has_predictions) {
		fputs("\nThese samples do not say which branches were mispredicted; an LBR's do.\n",
		      report->out);
		return;
	}
	fprintf(report->out, "\nMispredicted: %" PRIu64 " of the taken branches (%.1f%%)\n",
		spots->mispredicted, percent(spots->mispredicted, spots->taken));
	if (spots->nr_branches)
		fprintf(report->out, "%10s %10s %6s  %s\n", "MISSED", "TAKEN", "RATE", "BRANCH");
	for (size_t i = 0; i < spots->nr_branches; i++) {
		const struct tc_hot_branch *branch = &spots->branches[i];

		fprintf(report->out, "%10" PRIu64 " %10" PRIu64 " %5.1f%%  ", branch->mispredicted,
			branch->taken, percent(branch->mispredicted, branch->taken));
		print_places(report, branch->from, " -> ", branch->to);
	}
}

static void add_place(struct report *report, struct json_object *parent, const char *key,
		      uint64_t address)
{
	struct tc_json *json = &report->json;
	char hex[sizeof("0x") + 16];
	struct json_object *object;
	struct place place;

	if (address == TC_EXTERNAL) {
		tc_json_text(json, parent, key, NULL);
		return;
	}
	place = find_place(report, address);
	object = tc_json_object(json, parent, key);
	snprintf(hex, sizeof(hex), "0x%" PRIx64, address);
	tc_json_text(json, object, "address", hex);
	tc_json_text(json, object, "function", place.function);
	tc_json_text(json, object, "inlined_in", place.inlined_in);
	tc_json_text(json, object, "file", place.file);
	tc_json_number(json, object, "line", place.line);
	free(place.function);
	free(place.inlined_in);
}

static void add_path(struct report *report, struct json_object *paths,
		     const struct tc_hot_path *path)
{
	struct tc_json *json = &report->json;
	struct json_object *object = tc_json_object(json, paths, NULL), *steps;

	tc_json_number(json, object, "instructions", path->instructions);
	tc_json_bool(json, object, "loops", path->loops);
	steps = tc_json_array(json, object, "steps");
	for (size_t i = 0; i < path->nr_steps; i++) {
		struct json_object *step = tc_json_object(json, steps, NULL);

		tc_json_number(json, step, "count", path->steps[i].count);
		add_place(report, step, "from", path->steps[i].from);
		add_place(report, step, "to", path->steps[i].to);
	}
}

static void build_json(struct report *report)
{
	const struct tc_hotspots *spots = &report->spots;
	struct tc_json *json = &report->json;
	struct json_object *root = tc_json_root(json), *list;

	tc_json_number(json, root, "samples", report->samples);
	tc_json_number(json, root, "instructions", spots->instructions);
	tc_json_number(json, root, "taken", spots->taken);
	if (spots->has_predictions)
		tc_json_number(json, root, "mispredicted", spots->mispredicted);
	else
		tc_json_text(json, root, "mispredicted", NULL);
	list = tc_json_array(json, root, "paths");
	for (size_t i = 0; i < spots->nr_paths; i++)
		add_path(report, list, &spots->paths[i]);
	list = tc_json_array(json, root, "branches");
	for (size_t i = 0; i < spots->nr_branches; i++) {
		struct json_object *branch = tc_json_object(json, list, NULL);

		tc_json_number(json, branch, "mispredicted", spots->branches[i].mispredicted);
		tc_json_number(json, branch, "taken", spots->branches[i].taken);
		add_place(report, branch, "from", spots->branches[i].from);
		add_place(report, branch, "to", spots->branches[i].to);
	}
}

int tc_profile_report(struct tc_profile_job *job, FILE *out, struct tc_error *error)
{
	struct report report = { .code = job->code, .out = out };
	int result = tc_hotspots_find(&report.spots, job, error);

	if (result)
		return result;
	report.samples = job->tally.used;
	if (job->json) {
		build_json(&report);
		report.json.failed |= report.failed;
		return tc_json_print(&report.json, out, error);
	}
	tc_text_print(out, tc_code_path(job->code));
	fprintf(out,
		": %" PRIu64 " instructions and %" PRIu64 " taken branches in %" PRIu64 " %s\n",
		report.spots.instructions, report.spots.taken, report.samples,
		report.samples == 1 ? "sample" : "samples");
	print_paths(&report);
	print_branches(&report);
	return report.failed ? tc_fail_memory(error) : 0;
}
