// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "capture/keeper.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/firings.h"

struct options {
	struct tc_capture_options capture;
	struct tc_source_option source;
};

static const struct tc_option option_table[] = {
	{ "output", 'o', "STEM.trace", "save each firing of a trigger as STEM.N.trace",
	  tc_option_string, offsetof(struct options, capture.output) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	char *command = tc_cli_join("tracectl", argv);
	struct options options = { 0 };
	struct tc_error error;
	int status;

	tc_capture_options_init(&options.capture);
	options.capture.command = command;
	options.capture.warn = tc_cli_pass_warning;
	tc_cli_parse(argc, argv, &options);
	status = tc_cli_source(&options.source, &options.capture.source);
	if (!status)
		status = tc_cli_plan_branches(&options.capture);
	if (!status)
		status = tc_cli_plan_triggers(&options.capture);
	if (!status && tc_keeper_spawn(&options.capture, &error) < 0)
		status = tc_cli_fail(&error);
	tc_capture_options_free(&options.capture);
	free(command);
	return status;
}

const struct tc_command tc_command_start = {
	.name = "start",
	.summary = "Begin recording, in the background",
	.description = "Begin the machine's capture, in place of the last one's history. "
		       "It takes in the programs built with 'tracectl cc' that are running or start "
"later. Returns once it is recording.",
	.example = "tracectl start --kernel-fn 'vfs_*' --threshold 20us",
	.stray_hint = "start runs no program ('tracectl record' does), and each glob needs quotes "
"and its own --kernel-fn",
	.groups = {
		{ "Options", option_table, 0 },
		{ "Capture", tc_capture_option_table, offsetof(struct options, capture) },
		{ NULL, tc_source_option_table, offsetof(struct options, source) },
	},
	.run = run,
};
