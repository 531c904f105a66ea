// SPDX-License-Identifier: MIT
#include "cli/output.h"

#include <string.h>
#include <unistd.h>

#include "trace/reader.h"

const struct tc_option tc_output_option_table[] = {
	{ "output", 'o', "FILE", "write a trace file, or with - to standard output",
	  tc_option_string, offsetof(struct tc_output_options, path) },
	{ 0 },
};

int tc_cli_output_check(const struct tc_output_options *options)
{
	const unsigned char *bytes = (const void *)&options->show;

	for (size_t i = 0; options->path && i < sizeof(options->show); i++) {
		if (bytes[i])
			return tc_cli_usage(
				"filters and printing options do not apply to -o or a stream; "
				"give them to 'tracectl show FILE'");
	}
	return TC_EXIT_DONE;
}

int tc_cli_output_open(struct tc_cli_output *output, const struct tc_output_options *options)
{
	struct tc_error error;

	*output = (struct tc_cli_output){ .prints = !options->path };
	if (!options->path) {
		output->name = "a scratch file in TMPDIR";
		output->fd = tc_tempfile_open(&error);
		return output->fd < 0 ? tc_cli_fail(&error) : TC_EXIT_DONE;
	}
	output->name = strcmp(options->path, "-") ? options->path : "/dev/stdout";
	if (tc_outfile_open(&output->file, output->name, 0600, &error))
		return tc_cli_fail(&error);
	output->fd = output->file.fd;
	if (!isatty(output->fd))
		return TC_EXIT_DONE;
	tc_outfile_abort(&output->file);
	return tc_cli_error("a trace is not text; leave out -o to print it");
}

int tc_cli_output_close(struct tc_cli_output *output, int status)
{
	struct tc_error error;

	if (status && output->prints)
		close(output->fd);
	else if (status)
		tc_outfile_abort(&output->file);
	else if (!output->prints && tc_outfile_commit(&output->file, &error))
		return tc_cli_fail(&error);
	return status;
}

int tc_cli_output_print(struct tc_cli_output *output, const struct tc_output_options *options)
{
	struct tc_trace *trace;
	struct tc_error error;
	int status;

	if (!output->prints)
		return TC_EXIT_DONE;
	if (tc_trace_open(&trace, output->fd, output->name, &error))
		return tc_cli_fail(&error);
	status = tc_show_trace(trace, &options->show);
	tc_trace_close(trace);
	return status;
}
