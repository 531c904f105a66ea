// SPDX-License-Identifier: MIT
/* Call trees for people. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/units.h"
#include "cli/show.h"
#include "decode/feedback.h"
#include "trace/places.h"

/* Deeper calls state their level instead, so that recursion does not square the output. */
#define MAX_INDENT 32
#define MAX_EVENT_BYTES 32

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define BLUE "\033[94m"
#define MAGENTA "\033[35m"
#define CYAN "\033[36m"

static void paint(struct tc_show_text *text, const char *color)
{
	if (text->color)
		tc_line_put(&text->line, color);
}

static void print_name(struct tc_show_text *text, const char *name)
{
	tc_line_text(&text->line, name, strlen(name));
}

static void print_heading(struct tc_show_text *text, const struct tc_thread *thread)
{
	if (text->begun)
		tc_line_put(&text->line, "\n");
	text->begun = true;
	text->thread = thread;
	paint(text, BOLD);
	if (thread) {
		print_name(text, tc_thread_name(thread->comm));
		tc_line_printf(&text->line, " (pid %" PRIu32 ", tid %" PRIu32 ")", thread->pid,
			       thread->tid);
	} else {
		tc_line_put(&text->line, "Gaps in the CPUs' histories");
	}
	paint(text, PLAIN DIM);
	tc_line_printf(&text->line, "\n%14s %3s %10s  %-7s  %s", "START", "CPU", "DURATION",
		       "LAYER", "CALL");
	paint(text, PLAIN);
	tc_line_put(&text->line, "\n");
}

static void print_start(struct tc_show_text *text, const struct tc_thread *thread, uint64_t ns,
			uint32_t cpu)
{
	bool early = ns < text->first_ns;

	if (!text->begun || thread != text->thread)
		print_heading(text, thread);
	ns = early ? text->first_ns - ns : ns - text->first_ns;
	paint(text, DIM);
	if (early)
		tc_line_printf(&text->line, "%4.0f",
			       -(double)(ns - ns % TC_NS_PER_SECOND) / TC_NS_PER_SECOND);
	else
		tc_line_padded(&text->line, ns / TC_NS_PER_SECOND, 4, ' ');
	tc_line_put(&text->line, ".");
	tc_line_padded(&text->line, ns % TC_NS_PER_SECOND, 9, '0');
	tc_line_put(&text->line, " ");
	tc_line_padded(&text->line, cpu, 3, ' ');
	tc_line_put(&text->line, " ");
	paint(text, PLAIN);
}

static void print_duration(struct tc_show_text *text, const char *sign, uint64_t ns)
{
	const struct tc_unit_text duration = tc_duration_text(ns);
	/* The space keeps the digits of seconds in line with those of two-letter units. */
	const bool seconds = ns >= 999500000;

	if (ns >= 1000000)
		paint(text, ns >= 100000000 ? RED : YELLOW);
	tc_line_pad(&text->line, strlen(sign) + strlen(duration.text) + seconds, 10);
	if (*sign)
		tc_line_put(&text->line, sign);
	tc_line_put(&text->line, duration.text);
	if (seconds)
		tc_line_put(&text->line, " ");
	paint(text, PLAIN);
}

static void print_indent(struct tc_show_text *text, const char *layer, uint64_t level)
{
	paint(text, DIM);
	tc_line_put(&text->line, "  ");
	tc_line_put(&text->line, layer);
	tc_line_pad(&text->line, strlen(layer), 9 + (text->color ? 0 : 2 * MIN(level, MAX_INDENT)));
	for (uint64_t i = 0; text->color && i < MIN(level, MAX_INDENT); i++)
		tc_line_put(&text->line, "| ");
	if (level > MAX_INDENT)
		tc_line_printf(&text->line, "[%" PRIu64 "] ", level);
	paint(text, PLAIN);
}

static void print_remark(struct tc_show_text *text, const char *color, const char *remark)
{
	paint(text, color);
	tc_line_printf(&text->line, " [%s]", remark);
	paint(text, PLAIN);
}

static void print_remarks(struct tc_show_text *text, const struct tc_call *call)
{
	if (call->flags & TC_CALL_START_UNKNOWN)
		print_remark(text, YELLOW, "start unknown");
	if (call->end != TC_END_RETURN)
		print_remark(text, call->end == TC_END_TAIL ? DIM : YELLOW,
			     tc_call_end_name(call->end));
	if (call->flags & TC_CALL_SPANS_GAP)
		print_remark(text, RED, "spans gap");
	if (call->flags & TC_CALL_BAD_CLOCK)
		print_remark(text, RED, "bad clock");
}

static const char *duration_sign(const struct tc_show_text *text, const struct tc_call *call)
{
	if (call->flags & (TC_CALL_BAD_CLOCK | TC_CALL_SPANS_GAP))
		return "~";
	if (call->flags)
		return ">=";
	return tc_trace_meta(text->trace)->estimated ? "~" : "";
}

static void print_call(struct tc_show_text *text, const struct tc_call *call, uint64_t level)
{
	static const char *const colors[TC_NR_LAYERS] = {
		[TC_LAYER_USER] = BOLD,	  [TC_LAYER_SYSCALL] = CYAN,  [TC_LAYER_KERNEL] = BLUE,
		[TC_LAYER_IRQ] = MAGENTA, [TC_LAYER_FAULT] = MAGENTA,
	};

	print_start(text, call->thread, call->start_ns, call->cpu);
	print_duration(text, duration_sign(text, call), call->dur_ns);
	print_indent(text, tc_layer_name(call->function->layer), level);
	paint(text, colors[call->function->layer]);
	print_name(text, call->function->name);
	paint(text, PLAIN);
	/* Large arguments are addresses or bits more often than amounts. */
	if (call->has_arg)
		tc_line_printf(&text->line,
			       call->arg > UINT32_MAX ? "(%#" PRIx64 ")" : "(%" PRIu64 ")",
			       call->arg);
	print_remarks(text, call);
}

static void print_mark(struct tc_show_text *text, const struct tc_mark *mark, uint64_t level)
{
	struct tc_feedback_news news;

	print_start(text, mark->thread, mark->ts_ns, mark->cpu);
	tc_line_printf(&text->line, "%10s", "");
	print_indent(text, "mark", level);
	paint(text, GREEN);
	if (tc_feedback_news_parse(mark, &news)) {
		const struct tc_feedback_text words = tc_feedback_news_text(&news);

		tc_line_text(&text->line, words.text, strlen(words.text));
	} else if (mark->typed) {
		tc_line_printf(&text->line, "event %" PRIu32 "%s", mark->type,
			       mark->size ? ":" : "");
		for (size_t i = 0; i < MIN(mark->size, MAX_EVENT_BYTES); i++)
			tc_line_printf(&text->line, " %02x", (unsigned char)mark->data[i]);
		if (mark->size > MAX_EVENT_BYTES)
			tc_line_printf(&text->line, " ... (%zu bytes)", mark->size);
	} else {
		tc_line_put(&text->line, "\"");
		tc_line_text(&text->line, mark->data, mark->size);
		tc_line_put(&text->line, "\"");
	}
	paint(text, PLAIN);
}

static void print_address(struct tc_show_text *text, const struct tc_branches *branches,
			  uint64_t address)
{
	const struct tc_location at = tc_trace_locate(text->trace, branches->thread->pid,
						      branches->ts_ns, address);

	if (at.place && at.place->function) {
		print_name(text, at.place->function);
		if (at.place->within)
			tc_line_printf(&text->line, "+0x%" PRIx32, at.place->within);
	} else if (at.mapping) {
		print_name(text, basename(at.mapping->path));
		tc_line_printf(&text->line, "+0x%" PRIx64,
			       address - at.mapping->start + at.mapping->offset);
	} else {
		tc_line_printf(&text->line, "0x%" PRIx64, address);
	}
	if (at.place && at.place->source) {
		paint(text, DIM);
		tc_line_put(&text->line, " (");
		print_name(text, basename(at.place->source));
		tc_line_printf(&text->line, ":%" PRIu32 ")", at.place->line);
		paint(text, PLAIN);
	}
}

/* Begins a line that goes on from the one before, under the same time. */
static void print_continuation(struct tc_show_text *text, uint64_t level)
{
	tc_line_printf(&text->line, "\n%29s", "");
	print_indent(text, "", level);
}

static void print_branch(struct tc_show_text *text, const struct tc_branches *branches,
			 const struct tracecore_branch *entry)
{
	print_address(text, branches, entry->from);
	tc_line_put(&text->line, " -> ");
	print_address(text, branches, entry->to);
	if (entry->cycles)
		tc_line_printf(&text->line, ", %u cycle%s", entry->cycles,
			       entry->cycles == 1 ? "" : "s");
	if (entry->flags & TRACECORE_BRANCH_MISPREDICTED)
		print_remark(text, RED, "mispredicted");
	if (entry->flags & TRACECORE_BRANCH_IN_TRANSACTION)
		print_remark(text, DIM, "in transaction");
	if (entry->flags & TRACECORE_BRANCH_ABORT)
		print_remark(text, YELLOW, "abort");
}

static void print_branches(struct tc_show_text *text, const struct tc_branches *branches,
			   uint64_t level)
{
	print_start(text, branches->thread, branches->ts_ns, branches->cpu);
	tc_line_printf(&text->line, "%10s", "");
	print_indent(text, "branch", level);
	paint(text, GREEN);
	tc_line_printf(&text->line, "%s: %" PRIu32 " branch%s",
		       tc_occasion_name(branches->occasion), branches->nr_entries,
		       branches->nr_entries == 1 ? "" : "es");
	if (branches->nr_entries > 1)
		tc_line_put(&text->line, ", newest first");
	paint(text, PLAIN);
	if (branches->flags & TRACECORE_BRANCHES_CALL_STACK)
		print_remark(text, DIM, "call stack");
	if (branches->flags & TRACECORE_BRANCHES_SOFTWARE)
		print_remark(text, DIM, "software");
	if (branches->flags & TRACECORE_BRANCHES_SIMULATED)
		print_remark(text, YELLOW, "simulated");
	for (uint32_t i = 0; i < branches->nr_entries; i++) {
		print_continuation(text, level + 1);
		print_branch(text, branches, &branches->entries[i]);
	}
	for (uint32_t i = 0; i < branches->nr_frames; i++) {
		print_continuation(text, level + 1);
		tc_line_put(&text->line, i ? "called from " : "at ");
		print_address(text, branches, branches->frames[i]);
	}
}

static void print_gap(struct tc_show_text *text, const struct tc_gap *gap, uint64_t level)
{
	print_start(text, gap->thread, gap->start_ns, gap->cpu);
	if (gap->end_ns > gap->start_ns)
		print_duration(text, "", gap->end_ns - gap->start_ns);
	else
		tc_line_printf(&text->line, "%10s", "");
	print_indent(text, "gap", level);
	paint(text, RED);
	tc_line_printf(&text->line, "-- %s", tc_gap_cause_name(gap->cause));
	if (gap->events)
		tc_line_printf(&text->line, ": %s event%s", tc_count_text(gap->events).text,
			       gap->events == 1 ? "" : "s");
	tc_line_put(&text->line, " --");
	paint(text, PLAIN);
}

void tc_show_text(struct tc_show_text *text, const struct tc_item *item, uint64_t level)
{
	tc_line_begin(&text->line, stdout);
	if (item->kind == TC_ITEM_CALL)
		print_call(text, &item->call, level);
	else if (item->kind == TC_ITEM_MARK)
		print_mark(text, &item->mark, level);
	else if (item->kind == TC_ITEM_BRANCHES)
		print_branches(text, &item->branches, level);
	else
		print_gap(text, &item->gap, level);
	tc_line_put(&text->line, "\n");
	tc_line_flush(&text->line);
}
