// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/clock.h"
#include "capture/lbr.h"
#include "cli/capture.h"
#include "cli/commands.h"

struct options {
	struct tc_source_option source;
	bool json;
};

static const char *const state_names[] = {
	[TC_CAPTURE_EMPTY] = "idle",
	[TC_CAPTURE_RECORDING] = "recording",
	[TC_CAPTURE_STOPPED] = "stopped",
};

static void add_stream(struct tc_json *json, const struct tc_stream_status *stream)
{
	struct json_object *object = tc_json_object(json, tc_json_root(json), "stream");

	tc_json_text(json, object, "path", stream->path);
	tc_json_number(json, object, "parts", stream->nr_parts);
	tc_json_number(json, object, "deleted_parts", stream->nr_deleted);
	tc_json_number(json, object, "lost_events", stream->lost_events);
	tc_json_bool(json, object, "behind", stream->behind);
	tc_json_text(json, object, "error",
		     *stream->problem.message ? stream->problem.message : NULL);
}

static void add_settings(struct tc_json *json, const struct tc_capture_status *status)
{
	struct json_object *root = tc_json_root(json);
	struct json_object *events = tc_json_array(json, root, "events");
	struct json_object *firings = tc_json_object(json, root, "firings");

	for (unsigned int bit = 0; tc_capture_event_name(bit); bit++) {
		if (status->events & 1u << bit)
			tc_json_text(json, events, NULL, tc_capture_event_name(bit));
	}
	tc_json_number(json, root, "kernel_functions", status->nr_functions);
	tc_json_number(json, root, "uprobes", status->nr_uprobes);
	tc_json_number(json, root, "programs", status->nr_programs);
	tc_json_number(json, root, "lost_threads", status->lost_threads);
	tc_json_number(json, root, "threshold_ns", status->threshold_ns);
	tc_json_number(json, root, "buffer_bytes", status->ring_bytes);
	tc_json_number(json, root, "started_ns", status->started_ns);
	tc_json_number(json, firings, "fired", status->firings.fired);
	tc_json_number(json, firings, "saved", status->firings.saved);
	tc_json_number(json, firings, "held_back", status->firings.held_back);
}

static bool describe_lbr(const struct tc_capture_status *status, struct tc_lbr_description *lbr)
{
	return status->source == TC_SOURCE_MODULE && tc_lbr_describe(lbr);
}

static void add_lbr(struct tc_json *json, const struct tc_capture_status *status)
{
	struct tc_lbr_description lbr;
	struct json_object *object;

	if (!describe_lbr(status, &lbr))
		return;
	object = tc_json_object(json, tc_json_root(json), "lbr");
	tc_json_text(json, object, "kind", lbr.kind);
	tc_json_number(json, object, "depth", lbr.depth);
	tc_json_bool(json, object, "simulated", lbr.simulated);
}

static int print_json(struct tc_control *control, const void *context)
{
	const struct tc_capture_status *status = &control->status;
	struct tc_json json = { 0 };
	struct json_object *root = tc_json_root(&json);
	struct tc_error error;

	(void)context;
	tc_json_bool(&json, root, "recording", status->state == TC_CAPTURE_RECORDING);
	tc_json_text(&json, root, "source", tc_source_name(status->source));
	/* Never 0, which a script would pass on to kill. */
	if (control->keeper_pid)
		tc_json_number(&json, root, "keeper_pid", control->keeper_pid);
	else
		tc_json_text(&json, root, "keeper_pid", NULL);
	tc_json_text(&json, root, "state", state_names[status->state]);
	tc_json_text(&json, root, "notice",
		     *control->notice.message ? control->notice.message : NULL);
	if (status->state != TC_CAPTURE_EMPTY)
		add_settings(&json, status);
	if (*status->stream.path)
		add_stream(&json, &status->stream);
	add_lbr(&json, status);
	return tc_json_print(&json, stdout, &error) ? tc_cli_fail(&error) : TC_EXIT_DONE;
}

static void print_settings(const struct tc_capture_status *status)
{
	printf("source     %s\nevents    ", tc_source_name(status->source));
	for (unsigned int bit = 0; tc_capture_event_name(bit); bit++) {
		if (status->events & 1u << bit)
			printf(" %s,", tc_capture_event_name(bit));
	}
	puts(" marks");
	if (status->nr_functions)
		printf("functions  %s\n", tc_count_text(status->nr_functions).text);
	if (status->nr_uprobes)
		printf("uprobes    %u\n", status->nr_uprobes);
	if (status->nr_programs)
		printf("programs   %s\n", tc_count_text(status->nr_programs).text);
	if (status->firings.armed || status->firings.held_back)
		printf("firings    %u saved, %s held back\n", status->firings.saved,
		       tc_count_text(status->firings.held_back).text);
	printf("threshold  %s\n", tc_duration_text(status->threshold_ns).text);
	printf("buffer     %s a ring\n", tc_size_text(status->ring_bytes).text);
	printf("started    %s ago\n",
	       tc_duration_text(tc_clock_mono_ns() - status->started_ns).text);
}

static void print_stream(const struct tc_stream_status *stream)
{
	fputs("stream     ", stdout);
	tc_text_print(stdout, stream->path);
	printf(": part %s, %s events lost%s\n", tc_count_text(stream->nr_parts).text,
	       tc_count_text(stream->lost_events).text,
	       stream->behind ? "; the output is behind" : "");
	if (*stream->problem.message) {
		fputs("           ", stdout);
		tc_text_print(stdout, stream->problem.message);
		putchar('\n');
	}
}

static int print_text(struct tc_control *control, const void *context)
{
	static const char *const advice[] = {
		[TC_CAPTURE_EMPTY] = "; 'tracectl start' begins a capture",
		[TC_CAPTURE_RECORDING] = "",
		[TC_CAPTURE_STOPPED] = "; 'tracectl dump' shows the history",
	};
	const struct tc_capture_status *status = &control->status;
	struct tc_lbr_description lbr;

	(void)context;
	printf("state      %s%s\n", state_names[status->state], advice[status->state]);
	if (status->starter_pid)
		print_settings(status);
	if (*status->stream.path)
		print_stream(&status->stream);
	if (describe_lbr(status, &lbr))
		printf("lbr        %s\n", lbr.text);
	if (control->keeper_pid)
		printf("keeper     pid %d\n", control->keeper_pid);
	if (*control->notice.message)
		printf("notice     %s\n", control->notice.message);
	return TC_EXIT_DONE;
}

static const struct tc_option option_table[] = {
	{ "json", 0, NULL, "print one JSON object", tc_option_flag,
	  offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };

	tc_cli_parse(argc, argv, &options);
	return tc_cli_control(&options.source, options.json ? print_json : print_text, NULL);
}

const struct tc_command tc_command_status = {
	.name = "status",
	.summary = "Say whether a capture is running, and of what",
	.description = "Describe the machine's capture, and what became of its keeper if that died.",
	.example = "tracectl status --json | jq .recording",
	.groups = {
		{ "Options", option_table, 0 },
		{ NULL, tc_source_option_table, offsetof(struct options, source) },
	},
	.run = run,
};
