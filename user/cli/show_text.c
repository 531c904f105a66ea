// SPDX-License-Identifier: MIT
/* Call trees for people. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/show.h"

/* Deeper calls state their level instead, so that recursion does not square the output. */
#define MAX_INDENT 32
#define MAX_EVENT_BYTES 32
#define SECOND 1000000000

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define BLUE "\033[94m"
#define MAGENTA "\033[35m"
#define CYAN "\033[36m"

static void paint(const struct tc_show_text *text, const char *color)
{
	if (text->color)
		fputs(color, stdout);
}

static void print_heading(struct tc_show_text *text, const struct tc_thread *thread)
{
	if (text->begun)
		putchar('\n');
	text->begun = true;
	text->thread = thread;
	paint(text, BOLD);
	if (thread) {
		tc_text_print(stdout, thread->comm[0] ? thread->comm : "thread");
		printf(" (pid %" PRIu32 ", tid %" PRIu32 ")", thread->pid, thread->tid);
	} else {
		fputs("Gaps in the CPUs' histories", stdout);
	}
	paint(text, PLAIN DIM);
	printf("\n%14s %3s %10s  %-7s  %s", "START", "CPU", "DURATION", "LAYER", "CALL");
	paint(text, PLAIN);
	putchar('\n');
}

static void print_start(struct tc_show_text *text, const struct tc_thread *thread, uint64_t ns,
			uint32_t cpu)
{
	char start[32];
	bool early = ns < text->first_ns;

	if (!text->begun || thread != text->thread)
		print_heading(text, thread);
	ns = early ? text->first_ns - ns : ns - text->first_ns;
	snprintf(start, sizeof(start), "%s%" PRIu64 ".%09" PRIu64, early ? "-" : "", ns / SECOND,
		 ns % SECOND);
	paint(text, DIM);
	printf("%14s %3" PRIu32 " ", start, cpu);
	paint(text, PLAIN);
}

static void print_duration(const struct tc_show_text *text, const char *sign, uint64_t ns)
{
	char duration[40];

	/* The space keeps the digits of seconds in line with those of two-letter units. */
	snprintf(duration, sizeof(duration), "%s%s%s", sign, tc_duration_text(ns).text,
		 ns >= 999500000 ? " " : "");
	if (ns >= 1000000)
		paint(text, ns >= 100000000 ? RED : YELLOW);
	printf("%10s", duration);
	paint(text, PLAIN);
}

static void print_indent(const struct tc_show_text *text, const char *layer, uint64_t level)
{
	paint(text, DIM);
	printf("  %-7s  ", layer);
	for (uint64_t i = 0; i < MIN(level, MAX_INDENT); i++)
		fputs_unlocked(text->color ? "| " : "  ", stdout);
	if (level > MAX_INDENT)
		printf("[%" PRIu64 "] ", level);
	paint(text, PLAIN);
}

static void print_remark(const struct tc_show_text *text, const char *color, const char *remark)
{
	paint(text, color);
	printf(" [%s]", remark);
	paint(text, PLAIN);
}

static void print_remarks(const struct tc_show_text *text, const struct tc_call *call)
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

static const char *duration_sign(const struct tc_call *call)
{
	if (call->flags & (TC_CALL_BAD_CLOCK | TC_CALL_SPANS_GAP))
		return "~";
	return call->flags ? ">=" : "";
}

static void print_call(struct tc_show_text *text, const struct tc_call *call, uint64_t level)
{
	static const char *const colors[TC_NR_LAYERS] = {
		[TC_LAYER_USER] = BOLD,	  [TC_LAYER_SYSCALL] = CYAN,  [TC_LAYER_KERNEL] = BLUE,
		[TC_LAYER_IRQ] = MAGENTA, [TC_LAYER_FAULT] = MAGENTA,
	};

	print_start(text, call->thread, call->start_ns, call->cpu);
	print_duration(text, duration_sign(call), call->dur_ns);
	print_indent(text, tc_layer_name(call->function->layer), level);
	paint(text, colors[call->function->layer]);
	tc_text_print(stdout, call->function->name);
	paint(text, PLAIN);
	/* Large arguments are addresses or bits more often than amounts. */
	if (call->has_arg)
		printf(call->arg > UINT32_MAX ? "(%#" PRIx64 ")" : "(%" PRIu64 ")", call->arg);
	print_remarks(text, call);
}

static void print_mark(struct tc_show_text *text, const struct tc_mark *mark, uint64_t level)
{
	print_start(text, mark->thread, mark->ts_ns, mark->cpu);
	printf("%10s", "");
	print_indent(text, "mark", level);
	paint(text, GREEN);
	if (mark->typed) {
		printf("event %" PRIu32 "%s", mark->type, mark->size ? ":" : "");
		for (size_t i = 0; i < MIN(mark->size, MAX_EVENT_BYTES); i++)
			printf(" %02x", (unsigned char)mark->data[i]);
		if (mark->size > MAX_EVENT_BYTES)
			printf(" ... (%zu bytes)", mark->size);
	} else {
		putchar('"');
		tc_text_write(stdout, mark->data, mark->size);
		putchar('"');
	}
	paint(text, PLAIN);
}

static void print_gap(struct tc_show_text *text, const struct tc_gap *gap, uint64_t level)
{
	print_start(text, gap->thread, gap->start_ns, gap->cpu);
	if (gap->end_ns > gap->start_ns)
		print_duration(text, "", gap->end_ns - gap->start_ns);
	else
		printf("%10s", "");
	print_indent(text, "gap", level);
	paint(text, RED);
	printf("-- %s", tc_gap_cause_name(gap->cause));
	if (gap->events)
		printf(": %s event%s", tc_count_text(gap->events).text,
		       gap->events == 1 ? "" : "s");
	fputs(" --", stdout);
	paint(text, PLAIN);
}

void tc_show_text(struct tc_show_text *text, const struct tc_item *item, uint64_t level)
{
	if (item->kind == TC_ITEM_CALL)
		print_call(text, &item->call, level);
	else if (item->kind == TC_ITEM_MARK)
		print_mark(text, &item->mark, level);
	else
		print_gap(text, &item->gap, level);
	putchar('\n');
}
