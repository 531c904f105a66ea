// SPDX-License-Identifier: MIT
#include <string.h>

#include "base/units.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/output.h"

struct options {
	struct tc_output_options output;
	uint64_t last_ns;
	struct tc_source_option source;
};

static int dump(struct tc_control *control, const void *context)
{
	const struct options *options = context;
	struct tc_cli_output output;
	struct tc_error error;
	int status;

	if (tc_control_check_history(control, &error))
		return tc_cli_fail(&error);
	status = tc_cli_output_open(&output, &options->output);
	if (status)
		return status;
	if (tc_control_dump(control, output.fd, output.name, options->last_ns, &error))
		status = tc_cli_fail(&error);
	status = tc_cli_output_close(&output, status);
	if (status)
		return status;
	tc_cli_keeper_notice(control);
	/* A pager may keep this command waiting for long, and rmmod should not wait with it. */
	tc_control_close(control);
	return tc_cli_output_print(&output, &options->output);
}

static int parse_last(void *field, const char *text, struct tc_error *error)
{
	uint64_t *ns = field;
	const int result = tc_duration_parse(text, ns, error);

	if (!result && !*ns)
		return tc_fail(error, -EINVAL, "0 leaves nothing; give a duration such as 2s");
	return result;
}

static const struct tc_option option_table[] = {
	{ "last", 0, "DURATION", "only this much of the history's end", parse_last,
	  offsetof(struct options, last_ns) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options;
	int status;

	/* Padding too, for tc_cli_output_check(). */
	memset(&options, 0, sizeof(options));
	tc_cli_parse(argc, argv, &options);
	status = tc_cli_output_check(&options.output);
	if (!status)
		status = tc_cli_control(&options.source, dump, &options);
	tc_filter_release(&options.output.show.filter);
	return status;
}

const struct tc_command tc_command_dump = {
	.name = "dump",
	.summary = "Print or save the capture's history",
	.description = "Take a snapshot of the rings, recording or stopped, and leave them as they "
		       "are. Without -o, print it as 'tracectl show' does.",
	.example = "tracectl dump --last 2s\n"
		   "tracectl dump -o run.trace",
	.stray_hint = "save a trace with -o FILE, or read one with 'tracectl show FILE'",
	.groups = {
		{ "Options", tc_output_option_table, offsetof(struct options, output) },
		{ NULL, option_table, 0 },
		{ NULL, tc_source_option_table, offsetof(struct options, source) },
		TC_SHOW_GROUPS(offsetof(struct options, output.show)),
	},
	.run = run,
};
