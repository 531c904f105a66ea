// SPDX-License-Identifier: MIT
/* Puts an answer into plain words. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/why_internal.h"
#include "base/units.h"

/* A sentence names only the innermost steps of a path. */
#define STEPS_SHOWN 4

#define DURATION(ns) (tc_duration_text(ns).text)

static void put_path(FILE *out, const tc_why_path *path, size_t first)
{
	const char *separator = " in ";

	if (path->count > first + STEPS_SHOWN) {
		first = path->count - STEPS_SHOWN;
		separator = " in ... > ";
	}
	for (size_t i = first; i < path->count; i++, separator = " > ")
		fprintf(out, "%s%s", separator, path->items[i].function->name);
}

static void put_thread(FILE *out, const struct tc_why_link *link)
{
	if (link->thread.comm[0])
		fprintf(out, "\"%s\" (tid %u)", link->thread.comm, link->thread.tid);
	else
		fprintf(out, "thread %u", link->thread.tid);
}

static void put_doings(FILE *out, const struct tc_why_link *link)
{
	static const char *const states[TC_NR_PARTS] = {
		[TC_PART_USER] = " running",
		[TC_PART_RUNNABLE] = " waiting for a CPU",
		[TC_PART_BLOCKED] = " blocked",
		[TC_PART_UNKNOWN] = "",
	};

	if (!link->path.count && (link->part == TC_PART_UNKNOWN || link->kind == TC_LINK_PREEMPTOR))
		return;
	fprintf(out, ", which was%s", states[link->part]);
	put_path(out, &link->path, 0);
}

static void put_link(FILE *out, const struct tc_why_link *link)
{
	switch (link->kind) {
	case TC_LINK_WAKER:
		fputs(link->iowait ? "woken from I/O by " : "woken by ", out);
		put_thread(out, link);
		put_doings(out, link);
		break;
	case TC_LINK_INTERRUPT:
		fputs(link->iowait ? "woken from I/O by " : "woken by ", out);
		if (link->interrupt)
			fprintf(out, "the %s interrupt", link->interrupt->name);
		else
			fputs(link->context == TRACECORE_IN_SOFTIRQ ? "a softirq" : "an interrupt",
			      out);
		break;
	case TC_LINK_PREEMPTOR:
		fputs("behind ", out);
		put_thread(out, link);
		put_doings(out, link);
		break;
	case TC_LINK_IDLE:
		fputs("with the CPU idle", out);
	}
}

static char *close_text(FILE *out, char **text)
{
	const bool failed = ferror(out);

	if (!fclose(out) && !failed)
		return *text;
	free(*text);
	return NULL;
}

char *tc_why_link_text(const struct tc_why_link *link)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	put_link(out, link);
	return close_text(out, &text);
}

static void put_cause(FILE *out, const struct tc_why *why)
{
	static const char *const words[TC_NR_PARTS][2] = {
		[TC_PART_USER] = { "ran ", " of user code" },
		[TC_PART_KERNEL] = { "ran ", " of kernel code" },
		[TC_PART_IRQ] = { "lost ", " to interrupts" },
		[TC_PART_FAULT] = { "spent ", " on page faults" },
		[TC_PART_RUNNABLE] = { "waited ", " for a CPU" },
		[TC_PART_BLOCKED] = { "blocked ", "" },
		[TC_PART_UNKNOWN] = { "spent ", "" },
	};
	const struct tc_why_step *last = &why->path.items[why->path.count - 1];
	const bool unknown = why->cause == TC_PART_UNKNOWN;
	const uint64_t ns = unknown ? last->total_ns : why->time[why->cause];
	const uint64_t typical_ns = unknown ? last->typical_ns : why->typical_time[why->cause];

	fprintf(out, "%s%s%s", words[why->cause][0], DURATION(ns), words[why->cause][1]);
	/* Where much of that is usual, the path tells only where the rest went. */
	if (typical_ns > ns / 4)
		fprintf(out, ", %s more than usual%s", DURATION(tc_why_excess(ns, typical_ns)),
			why->path.count > 1 ? "," : "");
	put_path(out, &why->path, 1);
	if (why->path.count == 1)
		fprintf(out, "%s in %s itself", typical_ns > ns / 4 ? "," : "",
			last->function->name);
	else if (last->count > 1)
		fprintf(out, " (%s calls)", tc_count_text(last->count).text);
	if (unknown)
		fputs("; what it did there is unknown", out);
}

static bool explains_cause(const struct tc_why *why, const struct tc_why_link *link)
{
	const bool woken = link->kind == TC_LINK_WAKER || link->kind == TC_LINK_INTERRUPT;

	return why->cause == (woken ? TC_PART_BLOCKED : TC_PART_RUNNABLE);
}

static char *summarise(const struct tc_why *why)
{
	const struct tc_why_link *links = why->links.items;
	const uint32_t partial = TC_CALL_START_UNKNOWN | TC_CALL_END_UNKNOWN;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	if (why->call.end == TC_END_OPEN && !why->call.dur_ns) {
		fprintf(out, "%s was entered, and its thread recorded nothing after that",
			why->call.function->name);
		return close_text(out, &text);
	}
	fprintf(out, "%s took %s%s", why->call.function->name,
		why->call.flags & partial ? "at least " : "", DURATION(why->call.dur_ns));
	if (why->nr_calls > !why->call.flags)
		fprintf(out, ", typically %s", DURATION(why->typical.dur_ns));
	fputs(": ", out);
	put_cause(out, why);
	for (size_t i = 0;
	     i < why->links.count && links[i].depth == i && explains_cause(why, links); i++) {
		fputs(", ", out);
		put_link(out, &links[i]);
	}
	return close_text(out, &text);
}

static __attribute__((format(printf, 2, 3))) int note(struct tc_why *why, const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return -ENOMEM;
	if (!tc_array_push(&why->notes, text))
		return 0;
	free(text);
	return -ENOMEM;
}

static int note_layers(struct tc_why *why, const struct tc_trace_meta *meta)
{
	static const char *const names[] = { "sched", "syscall", "irq", "fault" };
	char missing[32] = "";
	size_t used = 0;

	if (why->time[TC_PART_UNKNOWN] == why->lost_ns)
		return 0;
	if (meta->estimated)
		return note(why, "%s is unknown, as the capture lacks switch records or packets",
			    DURATION(why->time[TC_PART_UNKNOWN] - why->lost_ns));
	if (!meta->events)
		return note(why,
			    "%s is unknown, as the trace has no kernel events: capture as root, "
			    "with --source module or bpf and --events sched,syscall,irq,fault",
			    DURATION(why->time[TC_PART_UNKNOWN] - why->lost_ns));
	for (size_t i = 0; i < TC_ARRAY_SIZE(names); i++)
		if (!(meta->events & 1u << i))
			used += (size_t)snprintf(missing + used, sizeof(missing) - used, "%s%s",
						 used ? "," : "", names[i]);
	return note(why, "%s%s is unknown, as the trace lacks some events: add %s to --events",
		    DURATION(why->time[TC_PART_UNKNOWN] - why->lost_ns),
		    meta->events & TC_EVENTS_SCHED ? " on a CPU" : "", missing);
}

static int note_estimates(struct tc_why *why, const struct tc_trace_meta *meta)
{
	if (!meta->estimated)
		return 0;
	return note(why, "times between the processor trace's timing packets are estimates, and "
			 "it has no wake-ups: a thread that slept counts as blocked until it runs");
}

static int note_losses(struct tc_why *why)
{
	int ret = 0;

	if (why->lost_ns)
		ret = note(why,
			   "%s is unknown, as the kernel's records of it are missing: a larger "
			   "--buffer keeps more, and --trigger saves them in time",
			   DURATION(why->lost_ns));
	if (!ret && why->typical_time[TC_PART_UNKNOWN] > why->time[TC_PART_UNKNOWN])
		ret = note(why, "%s of the typical call is unknown, so a part may have grown less",
			   DURATION(why->typical_time[TC_PART_UNKNOWN]));
	if (!ret && (why->call.flags & TC_CALL_BAD_CLOCK))
		ret = note(why, "the clock jumped during the call, so its times may be wrong");
	else if (!ret && why->call.flags)
		ret = note(why, "the call was not recorded whole; this covers what was seen");
	return ret;
}

static int note_comparison(struct tc_why *why, const struct tc_surveyed *row,
			   const struct tc_decode_totals *totals)
{
	const char *name = why->call.function->name;
	int ret = 0;

	if (!why->compared)
		ret = note(why, "%s, so this shows where the time went and not what grew",
			   why->nr_calls > !why->call.flags ?
				   "the call is no slower than the median" :
				   "there is no other whole call to compare with");
	/* Erased calls leave no name, so doubt a median near the threshold or this call. */
	if (!ret && totals->rewound &&
	    (why->typical.dur_ns / 4 < totals->threshold_ns ||
	     why->typical.dur_ns > why->call.dur_ns / 2))
		ret = note(why,
			   "any calls of %s under %s were rewound, so its typical call may be "
			   "faster than those kept: --threshold 0 keeps all",
			   name, DURATION(totals->threshold_ns));
	if (!ret && !why->call.flags && row->slowest_flagged.dur_ns > why->call.dur_ns)
		ret = note(why,
			   "a call of %s that was not recorded whole took at least %s: choose it "
			   "with --tid %u --at @%" PRIu64 "ns",
			   name, DURATION(row->slowest_flagged.dur_ns),
			   row->slowest_flagged.thread->tid,
			   row->slowest_flagged.start_ns + row->slowest_flagged.dur_ns / 2);
	return ret;
}

static int note_rewinding(struct tc_why *why, const struct tc_decode_totals *totals)
{
	if (!totals->rewound || (why->cause != TC_PART_USER && why->cause != TC_PART_KERNEL))
		return 0;
	return note(why,
		    "%s time includes any calls, page faults and interrupts under %s, which were "
		    "rewound: --threshold 0 tells them apart",
		    tc_part_name(why->cause), DURATION(totals->threshold_ns));
}

static int note_unseen(struct tc_why *why)
{
	for (size_t i = 0; i < why->links.count; i++) {
		const struct tc_why_link *link = &why->links.items[i];

		if (tc_link_is_thread(link) && !link->path.count)
			return note(why,
				    "thread %u was in no traced call: 'tracectl start' without "
				    "--pid or --cgroup traces every thread, and --kernel-fn "
				    "the kernel's functions",
				    link->thread.tid);
		if (link->kind == TC_LINK_INTERRUPT && !link->interrupt && link->iowait)
			return note(why, "the interrupt's name was not captured: 'tracectl start' "
					 "without --pid or --cgroup records every interrupt");
	}
	return 0;
}

int tc_why_note_firing(struct tc_why *why, const struct tc_trace_trigger *trigger)
{
	if (!strcmp(trigger->kind, "signal"))
		return note(why,
			    "of the calls open when %s killed the process, this began last; which "
			    "thread got the signal is not recorded, and --tid chooses another",
			    trigger->name);
	return note(why, "this is the innermost call that was open at the %s \"%s\"", trigger->kind,
		    trigger->name);
}

int tc_why_describe(const struct tc_explainer *explainer, struct tc_why *why)
{
	const struct tc_decode_totals *totals = tc_decoder_totals(explainer->decoder);

	why->summary = summarise(why);
	if (!why->summary || note_layers(why, tc_trace_meta(explainer->trace)) ||
	    note_estimates(why, tc_trace_meta(explainer->trace)) || note_losses(why) ||
	    note_comparison(why, &explainer->functions[why->call.function->index], totals) ||
	    note_rewinding(why, totals) || note_unseen(why))
		return -ENOMEM;
	return 0;
}
