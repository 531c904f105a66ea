// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/executions_store.h"
#include "analysis/walk.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/reading.h"

struct options {
	struct tc_filter filter;
	struct tc_import_options import;
	bool list, json;
};

struct printer {
	struct tc_histories histories;
	const struct tc_thread **threads;
	size_t nr_threads;
	uint64_t first_ns;
	const char *separator;
};

static const struct tc_thread_times *times_of(const struct printer *printer,
					      const struct tc_thread *thread)
{
	return &printer->histories.threads.items[thread->index];
}

/* The busiest first, and the idle threads last. */
static int compare_threads(const void *left, const void *right, void *printer)
{
	const struct tc_thread *a = *(const struct tc_thread *const *)left;
	const struct tc_thread *b = *(const struct tc_thread *const *)right;
	const uint64_t first = times_of(printer, a)->ns[TC_STATE_RUNNING];
	const uint64_t second = times_of(printer, b)->ns[TC_STATE_RUNNING];

	if (!a->tid != !b->tid)
		return a->tid ? -1 : 1;
	if (first != second)
		return first > second ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

static void print_table(struct printer *printer)
{
	qsort_r((void *)printer->threads, printer->nr_threads, sizeof(const struct tc_thread *),
		compare_threads, printer);
	if (printer->nr_threads)
		printf("%7s %7s %9s %9s %9s %9s %9s %9s %7s  %s\n", "PID", "TID", "RUNNING",
		       "RUNNABLE", "BLOCKED", "UNKNOWN", "WAITS", "PREEMPTED", "MOVES", "THREAD");
	for (size_t i = 0; i < printer->nr_threads; i++) {
		const struct tc_thread *thread = printer->threads[i];
		const struct tc_thread_times *times = times_of(printer, thread);

		printf("%7" PRIu32 " %7" PRIu32, thread->pid, thread->tid);
		for (enum tc_thread_state state = TC_STATE_RUNNING; state < TC_NR_STATES; state++)
			printf(" %9s",
			       times->ns[state] ? tc_duration_text(times->ns[state]).text : "-");
		printf(" %9s %9s %7s  ", tc_count_text(times->voluntary).text,
		       tc_count_text(times->involuntary).text,
		       tc_count_text(times->migrations).text);
		tc_text_print(stdout, tc_thread_name(thread->comm));
		putchar('\n');
	}
}

static void print_thread(const struct tc_thread *thread)
{
	tc_text_print(stdout, tc_thread_name(thread->comm));
	printf(" (pid %" PRIu32 ", tid %" PRIu32 ")", thread->pid, thread->tid);
}

static int print_interval(void *context, const struct tc_interval *interval)
{
	const struct printer *printer = context;
	const uint64_t start = interval->start_ns - printer->first_ns;

	printf("%4" PRIu64 ".%09" PRIu64, start / TC_NS_PER_SECOND, start % TC_NS_PER_SECOND);
	if (interval->kind == TC_EXECUTION_NONE)
		printf("%4s", "");
	else
		printf(" %3" PRIu32, interval->cpu);
	printf(" %10s  %s", tc_duration_text(interval->end_ns - interval->start_ns).text,
	       tc_thread_state_name(interval->state));
	if (interval->kind > TC_EXECUTION_COMPLETE)
		printf(" [%s]", tc_execution_kind_name(interval->kind));
	if (interval->state == TC_STATE_BLOCKED && interval->reason & TRACECORE_OUT_IOWAIT)
		printf(" on I/O");
	if (interval->waker) {
		printf(", woken by ");
		if (interval->wake_context == TRACECORE_IN_TASK)
			print_thread(interval->waker);
		else
			printf("an interrupt");
	}
	putchar('\n');
	return tc_cli_check_output(printer->histories.error);
}

static int print_lists(struct printer *printer)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < printer->nr_threads; i++) {
		if (i)
			putchar('\n');
		print_thread(printer->threads[i]);
		printf("\n%14s %3s %10s  %s\n", "START", "CPU", "DURATION", "STATE");
		ret = tc_histories_replay(&printer->histories, printer->threads[i], print_interval,
					  printer);
	}
	return ret;
}

static int print_json_execution(void *context, const struct tc_interval *execution)
{
	struct printer *printer = context;

	printf("%s{\"cpu\":%" PRIu32 ",\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64
	       ",\"kind\":\"%s\"}",
	       printer->separator, execution->cpu, execution->start_ns, execution->end_ns,
	       tc_execution_kind_name(execution->kind));
	printer->separator = ",";
	return tc_cli_check_output(printer->histories.error);
}

/* Written as it goes, since a document of millions of executions would not fit in memory. */
static int print_json(struct printer *printer)
{
	printf("{\"threads\":[");
	for (size_t i = 0; i < printer->nr_threads; i++) {
		const struct tc_thread *thread = printer->threads[i];
		const struct tc_thread_times *times = times_of(printer, thread);
		int ret;

		printf("%s{\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"comm\":", i ? "," : "",
		       thread->pid, thread->tid);
		tc_text_print_json(stdout, thread->comm);
		for (enum tc_thread_state state = TC_STATE_RUNNING; state < TC_NR_STATES; state++)
			printf(",\"%s_ns\":%" PRIu64, tc_thread_state_name(state),
			       times->ns[state]);
		printf(",\"voluntary_switches\":%" PRIu64 ",\"involuntary_switches\":%" PRIu64
		       ",\"migrations\":%" PRIu64 ",\"executions\":[",
		       times->voluntary, times->involuntary, times->migrations);
		printer->separator = "";
		ret = tc_histories_replay(&printer->histories, thread, print_json_execution,
					  printer);
		if (ret)
			return ret;
		printf("]}");
	}
	puts("]}");
	return 0;
}

static int choose_threads(struct printer *printer, const struct tc_decoder *decoder)
{
	const struct tc_filter *filter = printer->histories.filter;
	const bool timed = filter->from.given || filter->to.given;

	printer->first_ns = tc_decoder_totals(decoder)->first_ns;
	printer->threads = tc_walk_threads(decoder);
	if (!printer->threads)
		return tc_fail_memory(printer->histories.error);
	for (uint32_t i = 0; i < tc_decoder_nr_threads(decoder); i++) {
		const struct tc_thread *thread = printer->threads[i];

		if (tc_filter_thread(filter, thread) &&
		    (!timed || times_of(printer, thread)->intervals))
			printer->threads[printer->nr_threads++] = thread;
	}
	if (!printer->nr_threads)
		tc_cli_note("no thread matches; 'tracectl info FILE' lists the threads");
	return 0;
}

static int print(struct printer *printer, const struct options *options)
{
	if (options->json)
		return print_json(printer);
	if (options->list)
		return print_lists(printer);
	print_table(printer);
	return 0;
}

static int threads(const struct tc_trace *trace, struct tc_decoder *decoder, const void *context,
		   struct tc_error *error)
{
	const struct options *options = context;
	struct printer printer = { .histories = { .filter = &options->filter, .error = error } };
	int ret;

	if (!(tc_trace_meta(trace)->events & TC_EVENTS_SCHED))
		return tc_fail(error, -ENODATA, "the trace holds no scheduling; %s",
			       tc_scheduling_advice(tc_trace_meta(trace)));
	if (options->json)
		printer.histories.detail = TC_HISTORY_EXECUTIONS;
	else if (options->list)
		printer.histories.detail = TC_HISTORY_INTERVALS;
	ret = tc_histories_collect(&printer.histories, trace, decoder) ?:
		      choose_threads(&printer, decoder)		       ?:
									 print(&printer, options);
	tc_warn_of_losses(decoder);
	free((void *)printer.threads);
	tc_histories_release(&printer.histories);
	return ret;
}

static const struct tc_option option_table[] = {
	{ "list", 'l', NULL, "List each thread's executions and waits, and who woke it",
	  tc_option_flag, offsetof(struct options, list) },
	{ "json", 0, NULL, "Print JSON", tc_option_flag, offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };
	const char *path = tc_cli_parse(argc, argv, &options)[0];
	int status;

	tc_select_threads(&options.import, &options.filter);
	status = tc_read_file(path, &options.import, threads, &options);
	tc_filter_release(&options.filter);
	return status;
}

const struct tc_command tc_command_threads = {
	.name = "threads",
	.summary = "Print who ran where and when",
	.operands = "FILE",
	.description = "Print each thread's time running, runnable and blocked, and how often it "
		       "waited, was preempted and moved to another CPU.",
	.example = "tracectl threads run.trace --thread 'worker*' --list",
	.min_operands = 1,
	.max_operands = 1,
	.groups = {
		{ "Filters", tc_thread_filter_option_table, offsetof(struct options, filter) },
		{ "Printing", option_table, 0 },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
