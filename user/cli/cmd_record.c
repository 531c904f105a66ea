// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "capture/lbr.h"
#include "capture/record.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/firings.h"
#include "cli/output.h"
#include "cli/python.h"
#include "cli/running.h"

struct options {
	struct tc_capture_options capture;
	struct tc_source_option source;
	struct tc_output_options output;
	bool python, python_feedback;
};

static const struct tc_option python_option_table[] = {
	{ "python", 0, NULL, "also trace the functions of scripts that CPython 3.11 runs",
	  tc_option_flag, offsetof(struct options, python) },
	{ "python-feedback", 0, NULL,
	  "the same, with an event whenever one of their sites meets a new type or target",
	  tc_option_flag, offsetof(struct options, python_feedback) },
	{ 0 },
};

static unsigned int python_flags(const struct options *options)
{
	if (options->python_feedback)
		return TC_PYTHON_CALLS | TC_PYTHON_FEEDBACK;
	return options->python ? TC_PYTHON_CALLS : 0;
}

static bool may_be_hooks_fault(int wait_status)
{
	const int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

	return number == SIGABRT || number == SIGILL || number == SIGSEGV;
}

/* Says what is missing, and fails if that is everything. */
static int review(const struct tc_capture_status *status, const struct options *all)
{
	const struct tc_capture_options *options = &all->capture;
	const bool empty = status->source == TC_SOURCE_NONE && !status->needs_keeper &&
			   !status->nr_branch_samples;
	struct tc_error problem;

	tc_cli_firings_held_back(&status->firings);
	tc_cli_warn_lines(status->warnings);
	if (empty && options->branches)
		return tc_cli_error("no branch was sampled, so there is no trace");
	if (status->nr_programs || status->nr_uprobes || status->nr_branch_samples ||
	    *status->warnings || tc_lbr_wanted(options))
		return empty ? tc_cli_error("no traced function ran, so there is no trace") :
			       TC_EXIT_DONE;
	if (python_flags(all))
		tc_error_set(&problem, "%s ran no Python that could be traced. " TC_PYTHON_HINT,
			     options->program);
	else if (tc_cli_is_python(options->program))
		tc_error_set(&problem,
			     "%s is not instrumented; add --python to trace a script's functions",
			     options->program);
	else
		tc_error_set(&problem,
			     "%s is not instrumented, and ran no program that is; build it with "
			     "'tracectl cc', as in: make CC='tracectl cc gcc'",
			     options->program);
	if (empty)
		return tc_cli_fail(&problem);
	tc_cli_warn("%s", problem.message);
	return TC_EXIT_DONE;
}

static int write_trace(struct tc_source *source, const struct tc_cli_output *output,
		       const struct options *options)
{
	struct tc_capture_status status;
	struct tc_error error;

	if (source->ops->status(source, &status, &error))
		return tc_cli_fail(&error);
	if (review(&status, options))
		return TC_EXIT_FAILED;
	if (*status.stream.path && output->prints)
		return TC_EXIT_DONE;
	if (tc_source_dump(source, output->fd, output->name, 0, &error))
		return tc_cli_fail(&error);
	return TC_EXIT_DONE;
}

/* What can be said only once the trace is in place. */
static int review_files(struct tc_source *source, const struct tc_capture_options *options)
{
	struct tc_capture_status status;
	struct tc_error error;

	if (source->ops->status(source, &status, &error))
		return tc_cli_fail(&error);
	if (options->triggers.count && !status.firings.fired && !status.firings.held_back)
		tc_cli_note("no trigger fired; the history at the command's end is in %s",
			    options->output);
	if (options->stream && !tc_cli_review_stream(&status.stream))
		return TC_EXIT_FAILED;
	return TC_EXIT_DONE;
}

/* A stream takes the place of printing. */
static int check_outputs(const struct options *options)
{
	const char *stream = options->capture.stream, *path = options->output.path;
	struct tc_output_options output;

	if (stream && path && !strcmp(stream, path))
		return tc_cli_usage("-o and --stream name the same file; leave out -o");
	memcpy(&output, &options->output, sizeof(output));
	output.path = path ?: stream;
	return tc_cli_output_check(&output);
}

/* The command's own failure comes before ours. */
static int record_command(struct options *options, char *const *command)
{
	struct tc_cli_output output;
	struct tc_record record;
	struct tc_error error;
	int ours = tc_cli_output_open(&output, &options->output), theirs = 0;

	if (ours)
		return ours;
	if (tc_record_run(&record, &options->capture, command, &error)) {
		ours = tc_cli_fail(&error);
	} else {
		theirs = tc_cli_command_status(&record, command[0]);
		if (options->capture.uprobes.count && may_be_hooks_fault(record.wait_status))
			tc_cli_warn("--uprobe may be the cause: its return hooks break exceptions "
				    "and coroutines; leave out the functions that those cross");
		ours = record.exec_error ? TC_EXIT_FAILED :
					   write_trace(record.keeper.source, &output, options);
	}
	ours = tc_cli_output_close(&output, ours);
	if (!ours)
		ours = review_files(record.keeper.source, &options->capture);
	tc_record_free(&record);
	if (!options->capture.stream)
		ours = ours ?: tc_cli_output_print(&output, &options->output);
	return theirs ?: ours;
}

static int run(int argc, char **argv)
{
	char *description = tc_cli_join("tracectl", argv);
	struct options options;
	char **command;
	int status;

	/* Padding too, for tc_cli_output_check(). */
	memset(&options, 0, sizeof(options));
	tc_capture_options_init(&options.capture);
	options.capture.command = description;
	options.capture.warn = tc_cli_pass_warning;
	command = tc_cli_parse(argc, argv, &options);
	options.capture.program = command[0];
	options.capture.output = options.output.path;
	options.capture.saved = tc_cli_firing_saved;
	tc_cli_fill_standard_descriptors();
	status = check_outputs(&options);
	if (!status)
		status = tc_cli_source(&options.source, &options.capture.source);
	if (!status)
		status = tc_cli_plan_branches(&options.capture);
	if (!status)
		status = tc_cli_plan_triggers(&options.capture);
	if (!status && python_flags(&options))
		status = tc_cli_python_prepare(python_flags(&options), command);
	if (!status)
		status = record_command(&options, command);
	tc_filter_release(&options.output.show.filter);
	tc_capture_options_free(&options.capture);
	free(description);
	return status;
}

const struct tc_command tc_command_record = {
	.name = "record",
	.summary = "Run a command, and capture it and its children",
	.operands = "[--] COMMAND [ARGUMENT]...",
	.description = "Capture the functions of programs built with 'tracectl cc' and, through "
		       "the module or BPF, the kernel work under them. Without -o or --stream, print "
		       "the trace as 'tracectl show' does. Exits with the command's status, or with "
		       "1 if the command succeeded and there is no trace.",
	.example = "tracectl record -o run.trace -- ./server --port 8080\n"
		   "tracectl record --user-fn 'parse_*' --threshold 0 ./parser input\n"
		   "tracectl record --python -o app.trace -- python3 app.py",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.runs_command = true,
	.groups = {
		{ "Options", tc_output_option_table, offsetof(struct options, output) },
		{ "Capture", tc_capture_option_table, offsetof(struct options, capture) },
		{ NULL, tc_source_option_table, offsetof(struct options, source) },
		{ NULL, python_option_table, 0 },
		{ "Printing", tc_show_option_table, offsetof(struct options, output.show) },
	},
	.run = run,
};
