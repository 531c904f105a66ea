// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analysis/walk.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/firings.h"
#include "cli/muted.h"
#include "cli/progress.h"
#include "cli/pt_statistics.h"
#include "cli/reading.h"

#define LABEL "%-14s"

struct options {
	struct tc_import_options import;
	const struct tc_pt_statistics *pt; /* NULL for any other kind of file */
	uint64_t threshold_ns;
	bool json;
};

struct summary {
	const struct tc_trace *trace;
	const struct tc_trace_meta *meta;
	const struct tc_decode_totals *totals;
	const struct tc_pt_statistics *pt;
	const struct tc_thread **threads; /* ends with NULL */
	TC_ARRAY(uint64_t) thread_calls;  /* by index */
	uint64_t layer_calls[TC_NR_LAYERS];
	struct tc_error *error;
};

static const struct {
	uint32_t bit;
	const char *name;
} event_kinds[] = {
	{ TC_EVENTS_SCHED, "sched" },
	{ TC_EVENTS_SYSCALL, "syscall" },
	{ TC_EVENTS_IRQ, "irq" },
	{ TC_EVENTS_FAULT, "fault" },
};

static int count_call(void *context, const struct tc_call *call)
{
	struct summary *summary = context;

	if (tc_array_reserve(&summary->thread_calls, (size_t)call->thread->index + 1))
		return tc_fail_memory(summary->error);
	summary->thread_calls.items[call->thread->index]++;
	summary->layer_calls[call->function->layer]++;
	return 0;
}

static uint64_t calls_of(const struct summary *summary, const struct tc_thread *thread)
{
	if (thread->index >= summary->thread_calls.capacity)
		return 0;
	return summary->thread_calls.items[thread->index];
}

/* The wall-clock time of the first event, in @buffer; or NULL if it is not known. */
static const char *start_date(const struct summary *summary, char *buffer, size_t size)
{
	const struct tc_clock *clock = &summary->meta->clock;
	uint64_t ns = clock->real_ns + summary->totals->first_ns - clock->mono_ns;
	time_t seconds = (time_t)(ns / 1000000000);
	struct tm date;

	if (!clock->real_ns || !summary->totals->kept || !gmtime_r(&seconds, &date))
		return NULL;
	return strftime(buffer, size, "%FT%TZ", &date) ? buffer : NULL;
}

static void print_text(const char *label, const char *text)
{
	if (!text || !*text)
		return;
	printf(LABEL, label);
	tc_text_print(stdout, text);
	putchar('\n');
}

static void print_count(const char *label, uint64_t count)
{
	printf(LABEL "%15s\n", label, tc_count_text(count).text);
}

static void print_origin(const struct summary *summary)
{
	const struct tc_trace_meta *meta = summary->meta;
	const struct tc_decode_totals *totals = summary->totals;
	char date[32];

	print_text("Source", meta->source);
	print_text("Command", meta->command);
	if (meta->trigger.kind)
		print_text("Trigger", tc_cli_firing_text(&meta->trigger).message);
	print_text("Host", meta->host);
	print_text("Kernel", meta->kernel);
	if (meta->events) {
		printf("%-13s", "Captured");
		for (size_t i = 0; i < TC_ARRAY_SIZE(event_kinds); i++)
			if (meta->events & event_kinds[i].bit)
				printf(" %s", event_kinds[i].name);
		putchar('\n');
	}
	print_text("Began", start_date(summary, date, sizeof(date)));
	print_text("Span", tc_duration_text(totals->last_ns - totals->first_ns).text);
	print_text("Threshold",
		   totals->threshold_ns ? tc_duration_text(totals->threshold_ns).text : "0");
	printf(LABEL "%.3f MHz%s\n", "Clock", (double)meta->clock.hz / 1e6,
	       meta->tsc_unstable ? ", unstable" : "");
	if (totals->snapshot_flags & TRACECORE_BRANCHES_SIMULATED)
		print_text("Branches", "simulated: read from a model of the LBR, not from a CPU");
	else if (totals->snapshot_flags & TRACECORE_BRANCHES_SOFTWARE)
		print_text("Branches", "followed in software");
}

static void print_summary(const struct summary *summary)
{
	const struct tc_decode_totals *totals = summary->totals;

	print_origin(summary);
	putchar('\n');
	print_count("Events",
		    totals->kept + totals->rewound + totals->overwritten + totals->dropped);
	print_count("  kept", totals->kept);
	print_count("  rewound", totals->rewound);
	print_count("  overwritten", totals->overwritten);
	print_count("  dropped", totals->dropped);
	print_count("Calls", totals->calls);
	for (enum tc_layer layer = 0; layer < TC_NR_LAYERS; layer++)
		if (summary->layer_calls[layer])
			printf("  %-12s%15s\n", tc_layer_name(layer),
			       tc_count_text(summary->layer_calls[layer]).text);
	print_count("Flagged calls", totals->flagged_calls);
	print_count("Marks", totals->marks);
	if (totals->snapshots)
		print_count("Snapshots", totals->snapshots);
	print_count("Scheduling", totals->sched);
	print_count("Gaps", totals->gaps);
	print_count("Problems", tc_trace_nr_problems(summary->trace));
	if (summary->pt)
		tc_pt_statistics_print(summary->pt);

	if (summary->threads[0])
		printf("\n%8s %8s %11s  %s\n", "PID", "TID", "CALLS", "THREAD");
	for (const struct tc_thread **thread = summary->threads; *thread; thread++) {
		printf("%8" PRIu32 " %8" PRIu32 " %11s  ", (*thread)->pid, (*thread)->tid,
		       tc_count_text(calls_of(summary, *thread)).text);
		tc_text_print(stdout, tc_thread_name((*thread)->comm));
		putchar('\n');
	}
	tc_muted_print(summary->trace, totals->first_ns);
}

static void add_trigger(struct tc_json *json, const struct tc_trace_trigger *trigger)
{
	struct json_object *object = tc_json_object(json, tc_json_root(json), "trigger");

	tc_json_text(json, object, "kind", trigger->kind);
	tc_json_text(json, object, "text", trigger->text);
	tc_json_text(json, object, "name", trigger->name);
	tc_json_text(json, object, "layer", trigger->layer);
	tc_json_number(json, object, "pid", trigger->pid);
	tc_json_number(json, object, "tid", trigger->tid);
	tc_json_number(json, object, "end_ns", trigger->end_ns);
	tc_json_number(json, object, "dur_ns", trigger->dur_ns);
}

static void add_origin(struct tc_json *json, const struct summary *summary)
{
	const struct tc_trace_meta *meta = summary->meta;
	const struct tc_decode_totals *totals = summary->totals;
	struct json_object *root = tc_json_root(json), *captured;
	char date[32];

	tc_json_text(json, root, "source", meta->source);
	tc_json_text(json, root, "command", meta->command);
	if (meta->trigger.kind)
		add_trigger(json, &meta->trigger);
	tc_json_text(json, root, "host", meta->host);
	tc_json_text(json, root, "kernel", meta->kernel);
	captured = tc_json_array(json, root, "captured");
	for (size_t i = 0; i < TC_ARRAY_SIZE(event_kinds); i++)
		if (meta->events & event_kinds[i].bit)
			tc_json_text(json, captured, NULL, event_kinds[i].name);
	tc_json_text(json, root, "began", start_date(summary, date, sizeof(date)));
	tc_json_number(json, root, "first_ns", totals->first_ns);
	tc_json_number(json, root, "last_ns", totals->last_ns);
	tc_json_number(json, root, "span_ns", totals->last_ns - totals->first_ns);
	tc_json_number(json, root, "clock_hz", meta->clock.hz);
	tc_json_bool(json, root, "tsc_unstable", meta->tsc_unstable);
}

static int print_json(const struct summary *summary)
{
	const struct tc_decode_totals *totals = summary->totals;
	struct tc_json json = { 0 };
	struct json_object *root = tc_json_root(&json), *group;

	tc_add_event_counts(&json, totals);
	add_origin(&json, summary);
	tc_json_number(&json, root, "calls", totals->calls);
	group = tc_json_object(&json, root, "layers");
	for (enum tc_layer layer = 0; layer < TC_NR_LAYERS; layer++)
		tc_json_number(&json, group, tc_layer_name(layer), summary->layer_calls[layer]);
	tc_json_number(&json, root, "flagged_calls", totals->flagged_calls);
	tc_json_number(&json, root, "marks", totals->marks);
	tc_json_number(&json, root, "snapshots", totals->snapshots);
	tc_json_bool(&json, root, "simulated",
		     totals->snapshot_flags & TRACECORE_BRANCHES_SIMULATED);
	tc_json_number(&json, root, "sched", totals->sched);
	tc_json_number(&json, root, "gaps", totals->gaps);
	tc_json_bool(&json, root, "cut", tc_trace_is_cut(summary->trace));
	group = tc_json_array(&json, root, "problems");
	for (size_t i = 0; i < tc_trace_nr_problems(summary->trace); i++)
		tc_json_text(&json, group, NULL, tc_trace_problem(summary->trace, i));
	group = tc_json_array(&json, root, "threads");
	for (const struct tc_thread **thread = summary->threads; *thread; thread++) {
		struct json_object *object = tc_json_object(&json, group, NULL);

		tc_json_number(&json, object, "pid", (*thread)->pid);
		tc_json_number(&json, object, "tid", (*thread)->tid);
		tc_json_text(&json, object, "comm", (*thread)->comm);
		tc_json_number(&json, object, "calls", calls_of(summary, *thread));
	}
	if (summary->pt)
		tc_pt_statistics_add(&json, summary->pt);
	tc_muted_add(&json, summary->trace);
	return tc_json_print(&json, stdout, summary->error);
}

static int info(const struct tc_trace *trace, struct tc_decoder *decoder, const void *context,
		struct tc_error *error)
{
	const struct options *options = context;
	struct summary summary = {
		.trace = trace, .meta = tc_trace_meta(trace), .pt = options->pt, .error = error
	};
	const struct tc_sink sink = { .context = &summary, .call = count_call };
	int ret = tc_decoder_run(decoder, options->threshold_ns, &sink, error);

	if (ret)
		goto out;
	summary.totals = tc_decoder_totals(decoder);
	summary.threads = tc_walk_threads(decoder);
	if (!summary.threads)
		ret = tc_fail_memory(error);
	else if (options->json)
		ret = print_json(&summary);
	else
		print_summary(&summary);
out:
	free((void *)summary.threads);
	free(summary.thread_calls.items);
	return ret;
}

static const struct tc_option option_table[] = {
	{ "threshold", 0, "DURATION", "Count shorter calls as rewound, unless they hold a mark",
	  tc_option_duration, offsetof(struct options, threshold_ns) },
	{ "json", 0, NULL, "Print JSON", tc_option_flag, offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };
	const char *path = tc_cli_parse(argc, argv, &options)[0];
	struct tc_pt_statistics pt = { 0 };
	struct tc_error error;
	int ret;

	tc_cli_progress_begin();
	ret = tc_pt_statistics_read(&pt, strcmp(path, "-") ? path : "/dev/stdin", &options.import,
				    &error);
	options.pt = ret > 0 ? &pt : NULL;
	ret = ret < 0 ? tc_cli_fail(&error) : tc_read_file(path, &options.import, info, &options);
	tc_pt_statistics_release(&pt);
	return ret;
}

const struct tc_command tc_command_info = {
	.name = "info",
	.summary = "Say what a trace holds and what it lost",
	.operands = "FILE",
	.description = "Say where a trace came from, which threads it holds, and what became of "
		       "every event: kept, rewound, overwritten or dropped. A call is two events.",
	.example = "tracectl info run.trace --json | jq .events.dropped",
	.min_operands = 1,
	.max_operands = 1,
	.groups = {
		{ NULL, option_table, 0 },
		{ NULL, tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
