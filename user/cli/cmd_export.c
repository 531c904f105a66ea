// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/reading.h"
#include "export/export.h"

#define TAKES_LABELS (1u << 0)
#define TAKES_TIME (1u << 1)
#define BINARY (1u << 2) /* not for a terminal */

static const struct format {
	const char *name;
	tc_exporter *write;
	unsigned int traits;
} formats[] = {
	/* clang-format off */
	{ "perfetto", tc_export_perfetto, BINARY },
	{ "flamegraph", tc_export_flamegraph, TAKES_TIME },
	{ "folded", tc_export_folded, TAKES_TIME },
	{ "html", tc_export_html, TAKES_TIME },
	{ "ndjson", tc_export_ndjson, TAKES_LABELS },
	{ "csv", tc_export_csv, TAKES_LABELS },
	/* clang-format on */
};

/* A label's value lies in its key's allocation. */
typedef TC_ARRAY(struct tc_label) label_list;

struct time_option {
	bool given;
	enum tc_export_time kind;
};

struct options {
	const char *path, *output;
	const struct format *format;
	label_list labels;
	struct time_option time;
	uint64_t depth;
	struct tc_filter filter;
	struct tc_import_options import;
};

static int parse_format(void *field, const char *text, struct tc_error *error)
{
	const char *names[TC_ARRAY_SIZE(formats) + 1] = { NULL };
	int choice;

	for (size_t i = 0; i < TC_ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;
	choice = tc_option_choose(names, text, error);
	if (choice < 0)
		return choice;
	*(const struct format **)field = &formats[choice];
	return 0;
}

static int parse_time(void *field, const char *text, struct tc_error *error)
{
	static const char *const choices[] = {
		[TC_EXPORT_WALL] = "wall",
		[TC_EXPORT_ON_CPU] = "on-cpu",
		[TC_EXPORT_OFF_CPU] = "off-cpu",
		NULL,
	};
	int choice = tc_option_choose(choices, text, error);

	if (choice < 0)
		return choice;
	*(struct time_option *)field = (struct time_option){ true, (enum tc_export_time)choice };
	return 0;
}

static int parse_label(void *field, const char *text, struct tc_error *error)
{
	const size_t length = strcspn(text, "=");
	label_list *labels = field;
	char *key;
	int ret;

	if (!text[length])
		return tc_fail(error, -EINVAL, "'%s' has no value; write KEY=VALUE, such as rig=a7",
			       text);
	key = strdup(text);
	if (!key)
		return tc_fail_memory(error);
	key[length] = '\0';
	ret = tc_label_check_key(key, labels->items, labels->count, error);
	if (!ret && tc_array_push(labels, (struct tc_label){ key, key + length + 1 }))
		ret = tc_fail_memory(error);
	if (ret)
		free(key);
	return ret;
}

static const struct tc_option option_table[] = {
	{ "format", 'f', "FORMAT", "perfetto, flamegraph, folded, html, ndjson or csv",
	  parse_format, offsetof(struct options, format) },
	{ "output", 'o', "FILE", "Write FILE, whole or not at all (default: stdout)",
	  tc_option_string, offsetof(struct options, output) },
	{ "label", 0, "KEY=VALUE", "Add a column, such as rig=a7, to every row; may be repeated",
	  parse_label, offsetof(struct options, labels) },
	{ "time", 0, "KIND", "What a flame graph adds up: wall (the default), on-cpu or off-cpu",
	  parse_time, offsetof(struct options, time) },
	{ "depth", 'd', "N", "Export only N levels of each tree", tc_option_positive,
	  offsetof(struct options, depth) },
	{ 0 },
};

struct job {
	const struct format *format;
	struct tc_export *export;
};

static int print_export(FILE *out, void *context, struct tc_error *error)
{
	const struct job *job = context;

	job->export->out = out;
	return job->format->write(job->export, error);
}

static int export_trace(const struct tc_trace *trace, struct tc_decoder *decoder,
			const void *context, struct tc_error *error)
{
	const struct options *options = context;
	struct tc_export export = {
		.trace = trace,
		.decoder = decoder,
		.path = options->path,
		.filter = &options->filter,
		.levels = options->depth,
		.time = options->time.kind,
		.labels = options->labels.items,
		.nr_labels = options->labels.count,
		.warn = tc_cli_warn,
	};
	struct job job = { options->format, &export };
	int ret = tc_cli_print_to(options->output, print_export, &job, error);

	if (ret)
		return ret;
	tc_note_estimates(trace);
	tc_warn_of_losses(decoder);
	return 0;
}

static int check_usage(const struct options *options)
{
	const struct format *format = options->format;

	if (!format)
		return tc_cli_usage("choose a --format: %s", option_table[0].help);
	if (options->labels.count && !(format->traits & TAKES_LABELS))
		return tc_cli_usage("%s has no place for --label; leave it out", format->name);
	if (options->time.given && !(format->traits & TAKES_TIME))
		return tc_cli_usage("--time is for flame graphs, not for %s; leave it out",
				    format->name);
	if (!options->output && format->traits & BINARY && isatty(STDOUT_FILENO))
		return tc_cli_usage("%s is not text; name a file with -o", format->name);
	if (tc_would_replace(options->output, options->path))
		return tc_cli_usage("-o %s would replace the trace itself; choose another name",
				    options->output);
	return TC_EXIT_DONE;
}

static int run(int argc, char **argv)
{
	static char buffer[64 << 10];
	struct options options = { 0 };
	int status;

	options.path = tc_cli_parse(argc, argv, &options)[0];
	if (options.output && !strcmp(options.output, "-"))
		options.output = NULL;
	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	tc_select_threads(&options.import, &options.filter);
	status = check_usage(&options) ?:
			 tc_read_file(options.path, &options.import, export_trace, &options);
	for (size_t i = 0; i < options.labels.count; i++)
		free((void *)options.labels.items[i].key);
	free(options.labels.items);
	tc_filter_release(&options.filter);
	return status;
}

const struct tc_command tc_command_export = {
	.name = "export",
	.summary = "Write a trace for a viewer, a spreadsheet or a database",
	.operands = "FILE",
	.description = "Write the calls that 'show' would print in another tool's format.",
	.example = "tracectl export run.trace --format perfetto -o run.pftrace\n"
		   "tracectl export run.trace --format csv --label rig=a7 --name handle -d 1",
	.min_operands = 1,
	.max_operands = 1,
	.groups = {
		{ "Output", option_table, 0 },
		{ "Filters", tc_filter_option_table, offsetof(struct options, filter) },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
