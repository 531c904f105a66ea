// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "analysis/stats.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/muted.h"
#include "cli/reading.h"

enum column {
	TOTAL,
	SELF,
	COUNT,
	MIN,
	MEAN,
	P50,
	P99,
	MAX,
	NAME,
	NR_FIGURES = NAME
};

static const char *const column_names[] = {
	"total", "self", "count", "min", "mean", "p50", "p99", "max", "name", NULL,
};
static const char *const json_keys[NR_FIGURES] = {
	"total_ns", "self_ns", "count", "min_ns", "mean_ns", "p50_ns", "p99_ns", "max_ns",
};
static const uint32_t percentiles[] = { 50 * TC_PERCENT, 99 * TC_PERCENT };

struct options {
	struct tc_filter filter;
	struct tc_import_options import;
	enum column sort;
	uint64_t top;
	bool json;
};

static uint64_t nr_flagged(const struct tc_function_stats *row)
{
	return row->count - row->durations.count;
}

/* A function with only flagged calls has no known duration. */
static bool has_figure(const struct tc_function_stats *row, enum column column)
{
	return column < MIN || row->durations.count;
}

static uint64_t figure(const struct tc_function_stats *row, enum column column)
{
	if (!has_figure(row, column))
		return 0;
	switch (column) {
	case TOTAL:
		return row->total_ns;
	case SELF:
		return row->self_ns;
	case COUNT:
		return row->count;
	case MIN:
		return row->durations.min;
	case MEAN:
		return tc_distribution_mean(&row->durations);
	case P50:
	case P99:
		return tc_distribution_percentile(&row->durations, column - P50);
	case MAX:
		return row->durations.max;
	default:
		return 0;
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct tc_function_stats *a = left, *b = right;
	enum column column = *(const enum column *)context;
	uint64_t first = figure(a, column), second = figure(b, column);

	if (first != second)
		return first > second ? -1 : 1;
	return strcmp(a->function->name, b->function->name) ?:
		       (int)a->function->layer - (int)b->function->layer;
}

static void print_row(const struct tc_function_stats *row)
{
	for (enum column column = TOTAL; column < NR_FIGURES; column++) {
		uint64_t value = figure(row, column);

		if (column == COUNT)
			printf("%12s", tc_count_text(value).text);
		else
			printf("%9s", has_figure(row, column) ? tc_duration_text(value).text : "-");
	}
	printf("  %-7s  ", tc_layer_name(row->function->layer));
	tc_text_print(stdout, row->function->name);
	if (row->recursive)
		printf(" [recursive]");
	if (nr_flagged(row))
		printf(" [%s flagged]", tc_count_text(nr_flagged(row)).text);
	putchar('\n');
}

static void print_table(const struct tc_function_stats *rows, size_t count)
{
	bool recursive = false, flagged = false;

	if (count)
		printf("%9s%9s%12s%9s%9s%9s%9s%9s  %-7s  %s\n", "TOTAL", "SELF", "COUNT", "MIN",
		       "MEAN", "P50", "P99", "MAX", "LAYER", "NAME");
	for (size_t i = 0; i < count; i++) {
		print_row(&rows[i]);
		recursive |= rows[i].recursive;
		flagged |= nr_flagged(&rows[i]) != 0;
	}
	if (recursive || flagged)
		putchar('\n');
	if (recursive)
		puts("recursive: TOTAL adds up the outermost calls; the other columns cover all.");
	if (flagged)
		puts("flagged: not seen whole, so counted in TOTAL, SELF and COUNT only.");
}

static void add_row(struct tc_json *json, struct json_object *list,
		    const struct tc_function_stats *row)
{
	struct json_object *object = tc_json_object(json, list, NULL);

	tc_json_text(json, object, "name", row->function->name);
	tc_json_text(json, object, "layer", tc_layer_name(row->function->layer));
	for (enum column column = TOTAL; column < NR_FIGURES; column++) {
		if (has_figure(row, column))
			tc_json_number(json, object, json_keys[column], figure(row, column));
		else
			tc_json_text(json, object, json_keys[column], NULL);
	}
	tc_json_number(json, object, "flagged", nr_flagged(row));
	tc_json_bool(json, object, "recursive", row->recursive);
	if (row->function->file) {
		tc_json_text(json, object, "file", row->function->file);
		tc_json_number(json, object, "line", row->function->line);
	}
}

static int print_json(const struct tc_trace *trace, const struct tc_function_stats *rows,
		      size_t count, const struct tc_decode_totals *totals, struct tc_error *error)
{
	struct tc_json json = { 0 };
	struct json_object *list = tc_json_array(&json, tc_json_root(&json), "functions");

	for (size_t i = 0; i < count; i++)
		add_row(&json, list, &rows[i]);
	tc_add_event_counts(&json, totals);
	tc_json_bool(&json, json.root, "estimated", tc_trace_meta(trace)->estimated);
	tc_muted_add(&json, trace);
	return tc_json_print(&json, stdout, error);
}

static int report(const struct tc_trace *trace, struct tc_decoder *decoder, const void *context,
		  struct tc_error *error)
{
	const struct options *options = context;
	const struct tc_decode_totals *totals;
	enum column sort = options->sort;
	struct tc_stats stats;
	size_t count;
	int ret = tc_stats_collect(&stats, decoder, &options->filter, percentiles,
				   TC_ARRAY_SIZE(percentiles), error);

	if (ret)
		return ret;
	totals = tc_decoder_totals(decoder);
	count = stats.functions.count;
	if (count)
		qsort_r(stats.functions.items, count, sizeof(struct tc_function_stats),
			compare_rows, &sort);
	else
		tc_explain_no_match(decoder, &options->filter);
	if (count > options->top)
		count = options->top;
	if (options->json)
		ret = print_json(trace, stats.functions.items, count, totals, error);
	else
		print_table(stats.functions.items, count);
	if (totals->rewound)
		tc_cli_note("calls under %s were rewound (%s events); figures describe the kept "
			    "calls only",
			    tc_duration_text(totals->threshold_ns).text,
			    tc_count_text(totals->rewound).text);
	if (!options->json)
		tc_note_estimates(trace);
	tc_muted_note(trace);
	tc_warn_of_losses(decoder);
	tc_stats_release(&stats);
	return ret;
}

static int parse_sort(void *field, const char *text, struct tc_error *error)
{
	int choice = tc_option_choose(column_names, text, error);

	if (choice < 0)
		return choice;
	*(enum column *)field = (enum column)choice;
	return 0;
}

static const struct tc_option option_table[] = {
	{ "sort", 's', "COLUMN",
	  "total (the default), self, count, min, mean, p50, p99 or max, largest first; or name",
	  parse_sort, offsetof(struct options, sort) },
	{ "top", 0, "N", "Print only the first N rows", tc_option_positive,
	  offsetof(struct options, top) },
	{ "json", 0, NULL, "Print JSON", tc_option_flag, offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { .sort = TOTAL, .top = UINT64_MAX };
	const char *path = tc_cli_parse(argc, argv, &options)[0];
	int status;

	tc_select_threads(&options.import, &options.filter);
	status = tc_read_file(path, &options.import, report, &options);
	tc_filter_release(&options.filter);
	return status;
}

const struct tc_command tc_command_report = {
	.name = "report",
	.summary = "Print a table of each function's count and times",
	.operands = "FILE",
	.description = "Print each function's total and self time, its count, and the spread of "
		       "its durations. Percentiles are exact, by nearest rank.",
	.example = "tracectl report run.trace --name 'vfs_*' --sort p99 --top 10",
	.min_operands = 1,
	.max_operands = 1,
	.groups = {
		{ "Filters", tc_filter_option_table, offsetof(struct options, filter) },
		{ "Printing", option_table, 0 },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
