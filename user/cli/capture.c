// SPDX-License-Identifier: MIT
#include "cli/capture.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "capture/lbr.h"
#include "capture/branches/sampler.h"
#include "capture/uprobes/choice.h"

#define FIELD(name) offsetof(struct tc_capture_options, name)

static int parse_source(void *field, const char *text, struct tc_error *error)
{
	struct tc_source_option *option = field;

	option->given = true;
	return tc_source_parse(text, &option->kind, error);
}

static int parse_events(void *options, const char *text, struct tc_error *error)
{
	return tc_capture_add_events(options, text, error);
}

static int parse_pids(void *options, const char *text, struct tc_error *error)
{
	return tc_capture_add_pids(options, text, error);
}

static int parse_lbr(void *options, const char *text, struct tc_error *error)
{
	return tc_lbr_add_occasions(options, text, error);
}

static int parse_lbr_filter(void *options, const char *text, struct tc_error *error)
{
	return tc_lbr_add_filters(options, text, error);
}

static int parse_trigger(void *triggers, const char *text, struct tc_error *error)
{
	return tc_triggers_add(triggers, text, error);
}

static int parse_uprobe(void *field, const char *text, struct tc_error *error)
{
	return tc_uprobe_check_word(text, error) ?: tc_option_strings(field, text, error);
}

static int parse_nonzero_size(void *field, const char *text, struct tc_error *error)
{
	uint64_t *bytes = field;
	const int result = tc_size_parse(text, bytes, error);

	if (!result && !*bytes)
		return tc_fail(error, -EINVAL, "a size of 0 holds nothing; give one such as 8M");
	return result;
}

static int parse_overhead(void *field, const char *text, struct tc_error *error)
{
	double *share = field;
	const int result = tc_percentage_parse(text, share, error);

	if (!result && !*share)
		return tc_fail(error, -EINVAL,
			       "tracing always costs something; give a limit such as 10%%");
	return result;
}

static int parse_branch_rate(void *field, const char *text, struct tc_error *error)
{
	uint64_t *hz = field;
	const int result = tc_rate_parse(text, hz, error);

	if (!result && (!*hz || *hz > TC_BRANCH_HZ_MAX))
		return tc_fail(error, -ERANGE, "give a rate from 1Hz to %dkHz",
			       TC_BRANCH_HZ_MAX / 1000);
	return result;
}

int tc_cli_plan_branches(struct tc_capture_options *options)
{
	struct tc_error error;

	return tc_sampler_plan(options, &error) ? tc_cli_usage("%s", error.message) : TC_EXIT_DONE;
}

const struct tc_option tc_source_option_table[] = {
	{ "source", 0, "SOURCE",
	  "module, bpf, or none to leave the kernel alone (default: $TRACECORE_SOURCE, else auto)",
	  parse_source, 0 },
	{ 0 },
};

const struct tc_option tc_capture_option_table[] = {
	{ "events", 0, "LIST", "any of sched, syscall, irq and fault, or none (default: all four)",
	  parse_events, 0 },
	{ "kernel-fn", 0, "GLOB",
	  "also trace the kernel functions that match GLOB or MODULE:GLOB; may be repeated",
	  tc_option_strings, FIELD(kernel_globs) },
	{ "uprobe", 0, "PATH:GLOB",
	  "also trace these functions of a program or library that was not rebuilt; may be repeated",
	  parse_uprobe, FIELD(uprobes) },
	{ "uprobe-unsafe", 0, NULL, "hook them even where an exception or a coroutine would crash",
	  tc_option_flag, FIELD(uprobes_unsafe) },
	{ "user-fn", 0, "GLOB",
	  "of programs' functions, trace only those that match; may be repeated (default: all)",
	  tc_option_strings, FIELD(user_globs) },
	{ "skip", 0, "GLOB", "leave out the functions that match; may be repeated",
	  tc_option_strings, FIELD(skip_globs) },
	{ "max-overhead", 0, "PERCENT",
	  "mute programs' hottest short functions until tracing costs at most this, such as 10%",
	  parse_overhead, FIELD(max_overhead) },
	{ "branches", 0, NULL,
	  "with record, sample the command's branches in software, without an LBR", tc_option_flag,
	  FIELD(branches) },
	{ "branch-rate", 0, "RATE",
	  "how often --branches stops each running thread (default: 40Hz)", parse_branch_rate,
	  FIELD(branch_hz) },
	{ "pid", 0, "LIST", "only calls of these processes, their threads and later children",
	  parse_pids, 0 },
	{ "cgroup", 0, "PATH", "only calls of tasks in this cgroup or below it", tc_option_string,
	  FIELD(cgroup) },
	{ "threshold", 0, "DURATION", "erase calls shorter than this; 0 keeps all (default: 1us)",
	  tc_option_duration, FIELD(threshold_ns) },
	{ "buffer", 0, "SIZE", "the size of each ring (default: 8M, or less to fit the budget)",
	  parse_nonzero_size, FIELD(buffer_bytes) },
	{ "budget", 0, "SIZE", "the most memory for all rings together (default: 1G)",
	  parse_nonzero_size, FIELD(budget_bytes) },
	{ "stream", 0, "FILE", "write the rings to FILE as they fill, for longer than they hold",
	  tc_option_string, FIELD(stream) },
	{ "stream-size", 0, "SIZE", "split the stream into parts of at most this size",
	  parse_nonzero_size, FIELD(stream_part_bytes) },
	{ "stream-limit", 0, "SIZE", "delete the stream's oldest parts to stay within this size",
	  parse_nonzero_size, FIELD(stream_limit_bytes) },
	{ "trigger", 0, "TRIGGER",
	  "on '[LAYER:]NAME>DURATION' or 'mark:TEXT', save the history as STEM.N.trace; needs "
	  "-o STEM.trace; may be repeated",
	  parse_trigger, FIELD(triggers) },
	{ "trigger-interval", 0, "DURATION",
	  "only count firings that come this soon after a saved one (default: 1s)",
	  tc_option_duration, FIELD(trigger_interval_ns) },
	{ "max-firings", 0, "N", "save at most this many firings, and count the rest (default: 10)",
	  tc_option_positive, FIELD(max_firings) },
	{ "lbr", 0, "WHEN",
	  "read the CPU's last branches at any of marks, triggers, exit:NAME and a rate such as 1kHz",
	  parse_lbr, 0 },
	{ "lbr-filter", 0, "LIST",
	  "the branches to keep: any of user, kernel and call-stack (default: user,kernel)",
	  parse_lbr_filter, 0 },
	{ "verbose", 0, NULL, "if the kernel refuses BPF programs, show the verifier's log",
	  tc_option_flag, FIELD(verbose) },
	{ 0 },
};

int tc_cli_source(const struct tc_source_option *option, enum tc_source_kind *kind)
{
	const char *variable = getenv("TRACECORE_SOURCE");
	struct tc_error error;

	*kind = option->kind;
	if (!option->given && variable && *variable && tc_source_parse(variable, kind, &error))
		return tc_cli_usage("TRACECORE_SOURCE: %s", error.message);
	return TC_EXIT_DONE;
}

int tc_cli_control(const struct tc_source_option *option,
		   int (*action)(struct tc_control *control, const void *context),
		   const void *context)
{
	struct tc_control control;
	enum tc_source_kind kind;
	struct tc_error error;
	int status = tc_cli_source(option, &kind);

	if (status)
		return status;
	if (tc_control_open(&control, kind, &error))
		status = tc_cli_fail(&error);
	else
		status = action(&control, context);
	tc_control_close(&control);
	return status;
}

void tc_cli_keeper_notice(const struct tc_control *control)
{
	if (*control->notice.message)
		tc_cli_warn("%s", control->notice.message);
}

void tc_cli_pass_warning(void *context, const char *message)
{
	(void)context;
	tc_cli_warn("%s", message);
}

void tc_cli_warn_lines(const char *lines)
{
	while (*lines) {
		const int length = (int)strcspn(lines, "\n");

		tc_cli_warn("%.*s", length, lines);
		lines += length + !!lines[length];
	}
}

bool tc_cli_review_stream(const struct tc_stream_status *stream)
{
	if (stream->nr_parts > 1)
		tc_cli_note("the stream to %s is in parts %" PRIu64 " to %" PRIu64
			    ", each named like STEM.part%06" PRIu64 ".trace",
			    stream->path, stream->nr_deleted + 1, stream->nr_parts,
			    stream->nr_parts);
	if (stream->lost_events)
		tc_cli_warn("%s events were overwritten before the stream had them; raise "
			    "--buffer or --threshold, or use a faster disk",
			    tc_count_text(stream->lost_events).text);
	if (*stream->problem.message)
		tc_cli_warn("%s", stream->problem.message);
	return !*stream->problem.message;
}

char *tc_cli_join(const char *first, char *const *words)
{
	size_t size = 0;
	char *text = NULL;
	int failed = first ? argz_add(&text, &size, first) : 0;

	while (!failed && *words)
		failed = argz_add(&text, &size, *words++);
	if (failed) {
		free(text);
		return NULL;
	}
	argz_stringify(text, size, ' ');
	return text ?: strdup("");
}
