// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/reading.h"
#include "profile/profile.h"

/* The first is the default. */
static const struct format {
	const char *name;
	tc_profile_writer *write;
} formats[] = {
	/* clang-format off */
	{ "flat", tc_profile_flat },
	{ "counts", tc_profile_counts },
	{ "context", tc_profile_context },
	{ "context-counts", tc_profile_context_counts },
	{ "bolt", tc_profile_bolt },
	{ "report", tc_profile_report },
	/* clang-format on */
};

struct options {
	const char *binary, *output;
	int format;
	struct tc_profile_job job;
};

static int parse_format(void *field, const char *text, struct tc_error *error)
{
	const char *names[TC_ARRAY_SIZE(formats) + 1] = { NULL };
	int *choice = field;

	for (size_t i = 0; i < TC_ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;
	*choice = tc_option_choose(names, text, error);
	return *choice < 0 ? *choice : 0;
}

static const struct tc_option option_table[] = {
	{ "binary", 0, "FILE", "The program or shared library to profile, as it was when it ran",
	  tc_option_one_path, offsetof(struct options, binary) },
	{ "format", 'f', "FORMAT",
	  "flat (the default) or context, for clang; counts or context-counts, of addresses; "
	  "bolt; or report, to read",
	  parse_format, offsetof(struct options, format) },
	{ "pid", 0, "PID,...", "Use only these processes' samples", tc_option_ids,
	  offsetof(struct options, job.pids) },
	{ "sysroot", 0, "DIR", "Where the traced machine's files are, to decode Intel PT",
	  tc_option_one_path, offsetof(struct options, job.import.sysroot) },
	{ "keep-recursion", 0, NULL,
	  "Give each depth of recursion its own context, which can crash clang 19", tc_option_flag,
	  offsetof(struct options, job.keeps_recursion) },
	{ "json", 0, NULL, "Print the report as JSON", tc_option_flag,
	  offsetof(struct options, job.json) },
	{ "output", 'o', "FILE", "Write FILE, whole or not at all (default: stdout)",
	  tc_option_string, offsetof(struct options, output) },
	{ 0 },
};

static void report_tally(const struct tc_profile_tally *tally, const char *binary)
{
	tc_cli_note("used %" PRIu64 " of %" PRIu64 " samples for %s", tally->used, tally->samples,
		    binary);
	if (tally->unsure_stacks)
		tc_cli_note("samples left out, as their stacks were taken in a prologue or an "
			    "epilogue: %" PRIu64,
			    tally->unsure_stacks);
	if (tally->call_stacks)
		tc_cli_warn("samples left out, as they hold only open calls: %" PRIu64,
			    tally->call_stacks);
	if (tally->simulated)
		tc_cli_warn("samples from a simulated LBR: %" PRIu64, tally->simulated);
	if (tally->bogus_ranges)
		tc_cli_warn("left out %" PRIu64 " of %" PRIu64 " ranges as bogus: they run "
			    "backwards, or through a jump, call or return%s",
			    tally->bogus_ranges, tally->ranges,
			    tally->bogus_ranges > tally->ranges / 10 ?
				    "; is this the very binary that ran?" :
				    "");
}

static int print_profile(FILE *out, void *context, struct tc_error *error)
{
	struct options *options = context;

	return formats[options->format].write(&options->job, out, error);
}

static int make_profile(struct options *options)
{
	struct tc_error error;
	int ret = tc_code_open(&options->job.code, options->binary, &error);

	if (ret)
		return tc_cli_fail(&error);
	ret = tc_cli_print_to(options->output, print_profile, options, &error);
	tc_code_close(options->job.code);
	if (ret)
		return tc_cli_fail(&error);
	report_tally(&options->job.tally, options->binary);
	return TC_EXIT_DONE;
}

static int check_usage(const struct options *options)
{
	tc_profile_writer *write = formats[options->format].write;

	if (!options->binary)
		return tc_cli_usage("name the program or library to profile with --binary");
	if (options->job.json && write != tc_profile_report)
		return tc_cli_usage("only the report comes as JSON; add --format report");
	if (options->job.keeps_recursion && write != tc_profile_context &&
	    write != tc_profile_context_counts)
		return tc_cli_usage("--keep-recursion needs --format context or context-counts");
	if (tc_would_replace(options->output, options->binary))
		return tc_cli_usage("-o %s would replace the binary; choose another name",
				    options->output);
	for (char *const *path = options->job.paths; *path; path++)
		if (tc_would_replace(options->output, *path))
			return tc_cli_usage("-o %s would replace the samples; choose another name",
					    options->output);
	return TC_EXIT_DONE;
}

static int run(int argc, char **argv)
{
	struct options options = { .job.warn = tc_cli_warn };
	int status;

	options.job.paths = tc_cli_parse(argc, argv, &options);
	if (options.output && !strcmp(options.output, "-"))
		options.output = NULL;
	status = check_usage(&options) ?: make_profile(&options);
	free(options.job.pids.items);
	return status;
}

const struct tc_command tc_command_profile = {
	.name = "profile",
	.summary = "Turn branch samples into a profile for the compiler",
	.operands = "FILE...",
	.description = "Add up the branch samples of one binary, from traces, perf.data files, "
		       "'perf script' text or Intel PT captures.",
	.example = "tracectl record --branches -o app.trace -- ./app\n"
		   "tracectl profile app.trace --binary ./app -o app.prof\n"
		   "clang -O2 -g -fprofile-sample-use=app.prof -o app app.c",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.groups = { { "Options", option_table, 0 } },
	.run = run,
};
