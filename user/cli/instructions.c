// SPDX-License-Identifier: MIT
/* Prints the instructions that each thread of an Intel PT capture ran. */
#include "cli/instructions.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "import/pt/flow.h"

struct printer {
	const struct tc_pt_capture *capture;
	const struct tc_show_options *options;
	struct tc_error *error;
	struct tc_listed_cache cache;
	struct tc_window window;
	uint64_t first_ns;
	bool found, saw_any, saw_false_code;

	/* Where the steps at hand ran. */
	const struct tc_pt_thread *thread, *headed;
	uint32_t cpu;
	uint64_t tsc, ns;
	/* How their lines start; empty until a line needs it. */
	char start[160];
	size_t start_length;
};

static void print_heading(struct printer *printer)
{
	const struct tc_pt_thread *thread = printer->thread;

	if (printer->headed)
		putchar('\n');
	printer->headed = thread;
	tc_text_print(stdout, tc_thread_name(thread->comm));
	printf(" (pid %" PRIu32 ", tid %" PRIu32 ")\n%14s %3s %18s  %-36s  %s\n", thread->pid,
	       thread->tid, "ESTIMATED TIME", "CPU", "ADDRESS", "INSTRUCTION", "FUNCTION");
}

static int format_text_start(struct printer *printer)
{
	const uint64_t ns = printer->ns > printer->first_ns ? printer->ns - printer->first_ns : 0;
	char time[32] = "-", cpu[16] = "-";

	if (printer->headed != printer->thread)
		print_heading(printer);
	if (printer->tsc)
		snprintf(time, sizeof(time), "~%" PRIu64 ".%09" PRIu64, ns / TC_NS_PER_SECOND,
			 ns % TC_NS_PER_SECOND);
	if (printer->cpu != TC_PT_NONE)
		snprintf(cpu, sizeof(cpu), "%" PRIu32, printer->cpu);
	return snprintf(printer->start, sizeof(printer->start), "%14s %3s ", time, cpu);
}

static int format_json_start(struct printer *printer)
{
	char time[64] = "", cpu[32] = "";

	if (printer->tsc)
		snprintf(time, sizeof(time), ",\"ts_ns\":%" PRIu64 ",\"estimated\":true",
			 printer->ns);
	if (printer->cpu != TC_PT_NONE)
		snprintf(cpu, sizeof(cpu), ",\"cpu\":%" PRIu32, printer->cpu);
	return snprintf(printer->start, sizeof(printer->start),
			",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 "%s%s", printer->thread->pid,
			printer->thread->tid, cpu, time);
}

static inline void start_line(struct printer *printer, const char *type)
{
	const bool json = printer->options->json;

	if (!printer->start_length)
		printer->start_length = json ? format_json_start(printer) :
					       format_text_start(printer);
	if (json)
		fputs_unlocked(type, stdout);
	fwrite_unlocked(printer->start, 1, printer->start_length, stdout);
}

static void print_missing(const struct printer *printer, uint64_t address)
{
	const char *path = tc_pt_listing_recorded_path(printer->capture, printer->thread->pid,
						       printer->ns, address);
	const bool json = printer->options->json;

	printf(json ? ",\"address\":\"0x%" PRIx64 "\"" : " at 0x%" PRIx64, address);
	if (!path)
		return;
	fputs(json ? ",\"recorded_path\":" : " in ", stdout);
	(json ? tc_text_print_json : tc_text_print)(stdout, path);
}

/* @address is that of missing code, or 0. */
static void print_gap(struct printer *printer, enum tc_pt_gap gap, uint64_t address)
{
	static const char *const causes[] = {
		[TC_PT_GAP_OVERFLOW] = "overflow",	  [TC_PT_GAP_NO_BINARY] = "missing-binary",
		[TC_PT_GAP_NO_SWITCH] = "missing-switch", [TC_PT_GAP_DAMAGED] = "damaged",
		[TC_PT_GAP_ENDLESS] = "endless-loop",	  [TC_PT_GAP_LOST] = "dropped",
	};

	start_line(printer, "{\"type\":\"gap\"");
	printf(printer->options->json ? ",\"cause\":\"%s\"" : "-- gap: %s", causes[gap]);
	if (address)
		print_missing(printer, address);
	puts(printer->options->json ? "}" : " --");
}

/* libipt only measures instructions, so damaged packets can lead it through what is none. */
static int print_false_code(struct printer *printer)
{
	if (!printer->saw_false_code)
		tc_cli_warn("%s: packets are damaged, or it is not the code that ran",
			    printer->error->message);
	printer->saw_false_code = true;
	print_gap(printer, TC_PT_GAP_DAMAGED, 0);
	return 0;
}

static int print_run(struct printer *printer, const struct tc_pt_step *step)
{
	struct tc_listed *first = NULL, **link = &first;
	uint64_t address = step->first;

	printer->saw_any |= step->nr_instructions > 0;
	tc_listed_trim(&printer->cache);
	for (uint32_t i = 0; i < step->nr_instructions; i++) {
		if (!tc_listed_holds(*link, printer->ns)) {
			const int ret = tc_listed_find(&printer->cache, printer->thread->pid,
						       printer->ns, address, link, printer->error);

			if (ret)
				return ret == -EILSEQ ? print_false_code(printer) : ret;
		}
		if ((*link)->length) {
			start_line(printer, "{\"type\":\"instruction\"");
			fwrite_unlocked((*link)->text, 1, (*link)->length, stdout);
			printer->found = true;
		}
		address += (*link)->size;
		link = &(*link)->next;
	}
	return 0;
}

/* Without a conversion, a tick stands for a nanosecond. */
static uint64_t ns_of(const struct tc_pt_capture *capture, uint64_t tsc)
{
	return capture->clock.mult && tsc ? tc_pt_clock_ns(&capture->clock, tsc) : tsc;
}

static void set_time(struct printer *printer, uint64_t tsc)
{
	printer->tsc = tsc;
	printer->ns = ns_of(printer->capture, tsc);
	printer->start_length = 0;
}

static int print_steps(void *context, uint32_t thread, uint32_t cpu, const struct tc_pt_step *steps,
		       size_t count)
{
	struct printer *printer = context;
	int ret = 0;

	printer->thread = &printer->capture->threads.items[thread];
	printer->cpu = cpu;
	printer->start_length = 0;
	for (const struct tc_pt_step *step = steps; !ret && step < steps + count; step++) {
		if (step->tsc != printer->tsc)
			set_time(printer, step->tsc);
		if (!tc_window_overlaps(&printer->window, printer->ns, printer->ns))
			continue;
		if (step->kind == TC_PT_STEP_GAP)
			print_gap(printer, step->gap, step->first);
		else
			ret = print_run(printer, step);
	}
	return ret ?: tc_cli_check_output(printer->error);
}

static uint64_t first_tsc(const struct tc_pt_capture *capture)
{
	uint64_t first = UINT64_MAX;

	for (size_t i = 0; i < capture->blocks.count; i++)
		first = MIN(first, capture->blocks.items[i].tsc ?: UINT64_MAX);
	for (size_t i = 0; i < capture->executions.count; i++) {
		const struct tc_pt_execution *execution = &capture->executions.items[i];

		first = MIN(first, execution->has_start ? execution->start : execution->end);
	}
	return first == UINT64_MAX ? 0 : first;
}

/* The blocks to decode, with a margin for rounding. */
static void choose_times(struct tc_pt_flow_sink *sink, const struct printer *printer)
{
	const struct tc_pt_clock *clock = &printer->capture->clock;
	const struct tc_window *window = &printer->window;

	if (!clock->mult)
		return;
	if (window->from_ns > printer->first_ns)
		sink->from = tc_pt_clock_tsc(clock, window->from_ns - 1);
	if (window->to_ns < INT64_MAX)
		sink->to = tc_pt_clock_tsc(clock, MAX(window->to_ns, printer->first_ns) + 2);
}

static bool any_thread_matches(const struct tc_pt_capture *capture, const struct tc_filter *filter)
{
	for (size_t i = 0; i < capture->threads.count; i++) {
		const struct tc_pt_thread *who = &capture->threads.items[i];
		struct tc_thread thread = { .pid = who->pid, .tid = who->tid };

		memcpy(thread.comm, who->comm, sizeof(thread.comm));
		if (tc_filter_thread(filter, &thread))
			return true;
	}
	return false;
}

static void explain_no_match(const struct printer *printer, const struct tc_pt_flow_totals *totals)
{
	const struct tc_filter *filter = &printer->options->filter;

	if (tc_filter_has_threads(filter) && !any_thread_matches(printer->capture, filter))
		tc_cli_note("no thread matches; 'tracectl info FILE' lists the threads");
	else if (printer->saw_any && filter->names.count)
		tc_cli_note(
			"no instruction matches --name; 'tracectl report FILE' lists the names");
	else if (!totals->instructions && totals->gaps)
		tc_cli_note(
			"no instruction could be decoded; 'tracectl info FILE' lists any missing binaries");
	else if (filter->from.given || filter->to.given)
		tc_cli_note(
			"no instruction matches --from and --to; 'tracectl info FILE' gives the span");
	else
		tc_cli_note("the capture holds no instructions%s",
			    tc_filter_has_threads(filter) ? " of these threads" : "");
}

static int print_capture(const struct tc_pt_capture *capture, struct tc_import *import,
			 const struct tc_show_options *options, struct tc_error *error)
{
	struct printer printer = {
		.capture = capture,
		.options = options,
		.error = error,
		.cache = { .listing = { .capture = capture, .sysroot = import->options->sysroot },
			   .options = options },
		.first_ns = ns_of(capture, first_tsc(capture)),
	};
	struct tc_pt_flow_sink sink = { .context = &printer, .steps = print_steps };
	struct tc_pt_flow_totals totals = { 0 };
	int ret;

	printer.window = tc_filter_window(&options->filter, printer.first_ns);
	choose_times(&sink, &printer);
	if (!capture->clock.mult && printer.first_ns)
		tc_cli_warn("the capture has no clock conversion, so times count TSC ticks");
	ret = tc_pt_flow_run(capture, import, &sink, &totals, error);
	tc_listed_release(&printer.cache);
	if (!ret && !printer.found)
		explain_no_match(&printer, &totals);
	return ret;
}

static int print_file(struct tc_import *import, const struct tc_show_options *options,
		      struct tc_error *error)
{
	struct tc_pt_capture *capture;
	int ret;

	if (!tc_pt_recognise(import))
		return tc_fail(
			error, -ENODATA,
			"%s holds no instructions: only an Intel PT capture does; leave out --instructions",
			import->path);
	ret = tc_pt_capture_open(&capture, import, error);
	if (ret)
		return ret;
	ret = print_capture(capture, import, options, error);
	tc_pt_capture_close(capture);
	return ret;
}

int tc_show_instructions(const char *path, const struct tc_import_options *import_options,
			 const struct tc_show_options *options)
{
	struct tc_import import;
	struct tc_error error;
	int ret;

	if (options->depth || options->filter.threshold_ns)
		return tc_cli_usage("--%s applies to calls; leave it or --instructions out",
				    options->depth ? "depth" : "threshold");
	if (tc_import_begin(&import, strcmp(path, "-") ? path : "/dev/stdin", import_options,
			    &error))
		return tc_cli_fail(&error);
	tc_show_buffer_output();
	ret = print_file(&import, options, &error);
	for (size_t i = 0; i < import.nr_problems; i++)
		tc_cli_warn("%s", import.problems[i]);
	fclose(import.file);
	return ret ? tc_cli_fail(&error) : TC_EXIT_DONE;
}
