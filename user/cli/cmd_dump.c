// SPDX-License-Identifier: MIT
#include <string.h>
#include <unistd.h>

#include "base/outfile.h"
#include "base/units.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/show.h"
#include "trace/reader.h"

#define SCRATCH_NAME "a scratch file in TMPDIR"

struct options {
	const char *output;
	uint64_t last_ns;
	struct tc_source_option source;
	struct tc_show_options show;
};

static int save(struct tc_control *control, const void *context)
{
	const struct options *options = context;
	const char *path = strcmp(options->output, "-") ? options->output : "/dev/stdout";
	struct tc_error error;
	struct tc_outfile out;
	int result;

	if (tc_control_check_history(control, &error) || tc_outfile_open(&out, path, 0600, &error))
		return tc_cli_fail(&error);
	if (isatty(out.fd))
		result = tc_fail(&error, -EINVAL, "a trace is not text; leave out -o to print it");
	else
		result = tc_control_dump(control, out.fd, path, options->last_ns, &error);
	if (result)
		tc_outfile_abort(&out);
	if (result || tc_outfile_commit(&out, &error))
		return tc_cli_fail(&error);
	tc_cli_keeper_notice(control);
	return TC_EXIT_DONE;
}

static int print(struct tc_control *control, const void *context)
{
	const struct options *options = context;
	struct tc_trace *trace;
	struct tc_error error;
	const int fd = tc_tempfile_open(&error);
	int status;

	if (fd < 0)
		return tc_cli_fail(&error);
	if (tc_control_dump(control, fd, SCRATCH_NAME, options->last_ns, &error)) {
		close(fd);
		return tc_cli_fail(&error);
	}
	tc_cli_keeper_notice(control);
	/* A pager may keep this command waiting for long, and rmmod should not wait with it. */
	tc_control_close(control);
	if (tc_trace_open(&trace, fd, SCRATCH_NAME, &error))
		return tc_cli_fail(&error);
	status = tc_show_trace(trace, &options->show);
	tc_trace_close(trace);
	return status;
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
	{ "output", 'o', "FILE", "write a trace file, or with - to standard output",
	  tc_option_string, offsetof(struct options, output) },
	{ "last", 0, "DURATION", "only this much of the history's end", parse_last,
	  offsetof(struct options, last_ns) },
	{ 0 },
};

static bool has_show_options(const struct tc_show_options *show)
{
	const unsigned char *bytes = (const void *)show;

	for (size_t i = 0; i < sizeof(*show); i++) {
		if (bytes[i])
			return true;
	}
	return false;
}

static int run(int argc, char **argv)
{
	struct options options;
	int status;

	/* Padding too, for has_show_options(). */
	memset(&options, 0, sizeof(options));
	tc_cli_parse(argc, argv, &options);
	if (options.output && has_show_options(&options.show))
		status = tc_cli_usage("filters and printing options do not apply to -o; "
				      "give them to 'tracectl show FILE'");
	else
		status = tc_cli_control(&options.source, options.output ? save : print, &options);
	tc_filter_release(&options.show.filter);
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
		{ "Options", option_table, 0 },
		{ NULL, tc_source_option_table, offsetof(struct options, source) },
		TC_SHOW_GROUPS(offsetof(struct options, show)),
	},
	.run = run,
};
