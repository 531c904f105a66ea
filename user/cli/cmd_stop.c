// SPDX-License-Identifier: MIT
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/firings.h"

static int stop(struct tc_control *control, const void *context)
{
	const struct tc_firing_status *firings = &control->status.firings;
	struct tc_error error;

	(void)context;
	if (tc_control_stop(control, &error))
		return tc_cli_fail(&error);
	tc_cli_warn_lines(control->status.warnings);
	if (firings->saved == 1 && firings->fired == 1)
		tc_cli_note("saved %s.1.trace", firings->stem);
	else if (firings->saved)
		tc_cli_note("saved %u firings as %s.N.trace", firings->saved, firings->stem);
	tc_cli_firings_held_back(firings);
	if (*control->notice.message)
		tc_cli_warn("the keeper was gone, but the module recorded until now; "
			    "'tracectl dump' shows the history");
	tc_cli_review_stream(&control->status.stream);
	return TC_EXIT_DONE;
}

static int run(int argc, char **argv)
{
	struct tc_source_option source = { 0 };

	tc_cli_parse(argc, argv, &source);
	return tc_cli_control(&source, stop, NULL);
}

const struct tc_command tc_command_stop = {
	.name = "stop",
	.summary = "End recording, and keep the history",
	.description = "End the capture. Its history can be dumped until the next start or rmmod.",
	.example = "tracectl stop && tracectl dump -o run.trace",
	.groups = { { "Options", tc_source_option_table, 0 } },
	.run = run,
};
