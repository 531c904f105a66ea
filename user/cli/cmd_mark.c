// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "cli/capture.h"
#include "cli/commands.h"

static int mark(struct tc_control *control, const void *text)
{
	struct tc_error error;

	if (tc_control_mark(control, text, &error))
		return tc_cli_fail(&error);
	tc_cli_keeper_notice(control);
	return TC_EXIT_DONE;
}

/* Under `record`, the mark is for that capture and not for the machine's. */
static int mark_nearest(const struct tc_source_option *source, const char *text)
{
	struct tc_control control;
	enum tc_source_kind kind;
	int status = tc_cli_source(source, &kind);

	if (status)
		return status;
	if (!tc_control_open_private(&control, kind))
		return tc_cli_control(source, mark, text);
	status = mark(&control, text);
	tc_control_close(&control);
	return status;
}

static int run(int argc, char **argv)
{
	struct tc_source_option source = { 0 };
	char *text = tc_cli_join(NULL, tc_cli_parse(argc, argv, &source));
	int status;

	if (!text)
		return tc_cli_error("out of memory");
	if (*text)
		status = mark_nearest(&source, text);
	else
		status = tc_cli_usage("the mark is empty; give it some text");
	free(text);
	return status;
}

const struct tc_command tc_command_mark = {
	.name = "mark",
	.summary = "Put a line of text on the timeline",
	.operands = "TEXT...",
	.description = "Record TEXT, up to 1024 bytes, in the running capture.",
	.example = "tracectl mark 'cache is warm'",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.groups = { { "Options", tc_source_option_table, 0 } },
	.run = run,
};
