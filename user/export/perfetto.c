// SPDX-License-Identifier: MIT
/*
 * Calls, marks and gaps as Perfetto's slices, thread by thread. Perfetto sorts packets by
 * time and keeps the file's order among equals, so that order decides how slices nest.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/walk.h"
#include "base/units.h"
#include "decode/feedback.h"
#include "export/perfetto_writer.h"

/* Perfetto drops a slice below this many, and then ends the wrong ones. One is for wake-ups. */
#define LEVELS_MAX 254
/* The viewer holds the whole file and its tables in a browser tab's few gigabytes. */
#define VIEWER_SLICES_MAX 10000000
#define VIEWER_BYTES_MAX ((uint64_t)500 << 20)

#define SEQUENCE_STATE_CLEARED 1
#define ARGUMENTS_MAX 6

struct function {
	const struct tc_thread *interned_for;
	struct tc_pf_stencil begin;
};

struct open_slice {
	uint64_t level, end_ns;
};

struct slices {
	struct tc_pf_writer writer;
	TC_ARRAY(struct function) functions; /* by index */
	struct tc_pf_stencil end;
	uint64_t too_deep;

	const struct tc_thread *thread; /* the owner of the default track and the interned names */
	unsigned int interned_layers;	/* a bit each */
	uint64_t now_ns;
	struct open_slice open[LEVELS_MAX];
	size_t nr_open;
};

/* A slice's beginning, with room for its arguments. */
struct annotated {
	Pf__Event event;
	Pf__Argument arguments[ARGUMENTS_MAX];
	Pf__Argument *pointers[ARGUMENTS_MAX];
};

static Pf__Argument *add_argument(struct annotated *slice, const char *name, const char *text)
{
	const size_t i = slice->event.n_arguments++;

	slice->arguments[i] = TC_PF(Pf__Argument, argument, .name = (char *)name,
				    .text = (char *)text);
	slice->pointers[i] = &slice->arguments[i];
	slice->event.arguments = slice->pointers;
	return slice->pointers[i];
}

static void add_number(struct annotated *slice, const char *name, uint64_t number)
{
	Pf__Argument *argument = add_argument(slice, name, NULL);

	argument->has_number = true;
	argument->number = number;
}

/* A step back, which only a bad clock makes, would let the sort break the nesting. */
static uint64_t advance(struct slices *slices, uint64_t ns)
{
	slices->now_ns = MAX(slices->now_ns, ns);
	return slices->now_ns;
}

static void end_slices(struct slices *slices, uint64_t level)
{
	while (slices->nr_open && slices->open[slices->nr_open - 1].level >= level)
		tc_pf_stamp(&slices->writer,
			    advance(slices, slices->open[--slices->nr_open].end_ns), &slices->end);
}

static void begin_thread(struct slices *slices, const struct tc_thread *thread, uint64_t ns)
{
	Pf__Event event = TC_PF(Pf__Event, event, .has_track = true);

	end_slices(slices, 0);
	event.track = tc_pf_thread_track(&slices->writer, thread, ns);
	tc_pf_put(&slices->writer,
		  &TC_PF_PACKET(.has_sequence_flags = true,
				.sequence_flags = SEQUENCE_STATE_CLEARED,
				.defaults = &TC_PF(Pf__Defaults, defaults, .event = &event)));
	slices->thread = thread;
	slices->interned_layers = 0;
	slices->now_ns = 0;
}

static Pf__Event beginning_of(const struct tc_function *function)
{
	return TC_PF(Pf__Event, event, .has_type = true, .type = PF__EVENT__TYPE__BEGIN,
		     .has_name_id = true, .name_id = (uint64_t)function->index + 1,
		     .has_category_id = true, .category_id = (uint64_t)function->layer + 1);
}

static void intern(struct slices *slices, const struct tc_function *function)
{
	Pf__Event begin = beginning_of(function);
	Pf__Interned__Entry name =
		TC_PF(Pf__Interned__Entry, interned__entry, .id = begin.name_id,
		      .text = tc_pf_text(&slices->writer, function->name, strlen(function->name)));
	Pf__Interned__Entry layer = TC_PF(Pf__Interned__Entry, interned__entry,
					  .id = begin.category_id,
					  .text = (char *)tc_layer_name(function->layer));
	Pf__Interned interned = TC_PF(Pf__Interned, interned, .name = &name);

	if (!(slices->interned_layers & 1u << function->layer))
		interned.category = &layer;
	slices->interned_layers |= 1u << function->layer;
	tc_pf_put(&slices->writer, &TC_PF_PACKET(.interned = &interned));
	slices->functions.items[function->index] = (struct function){ slices->thread,
								      tc_pf_stencil(&begin) };
}

static void begin_unusual_call(struct slices *slices, const struct tc_call *call, uint64_t ns)
{
	struct annotated slice = { .event = beginning_of(call->function) };

	if (call->has_arg)
		add_number(&slice, "arg", call->arg);
	if (call->end != TC_END_RETURN)
		add_argument(&slice, "end", tc_call_end_name(call->end));
	for (uint32_t flag = 1; flag <= TC_CALL_BAD_CLOCK; flag <<= 1)
		if (call->flags & flag)
			add_number(&slice, tc_call_flag_name(flag), 1);
	tc_pf_put_event(&slices->writer, ns, &slice.event);
}

static void begin_call(struct slices *slices, const struct tc_call *call, uint64_t ns,
		       uint64_t level)
{
	const struct function *function;

	if (tc_array_reserve(&slices->functions, (size_t)call->function->index + 1)) {
		tc_pf_fail_memory(&slices->writer);
		return;
	}
	function = &slices->functions.items[call->function->index];
	if (function->interned_for != slices->thread)
		intern(slices, call->function);
	if (call->has_arg || call->flags || call->end != TC_END_RETURN)
		begin_unusual_call(slices, call, ns);
	else
		tc_pf_stamp(&slices->writer, ns, &function->begin);
	slices->open[slices->nr_open++] = (struct open_slice){ level,
							       call->start_ns + call->dur_ns };
	slices->writer.slices++;
}

static void put_mark(struct tc_pf_writer *writer, const struct tc_mark *mark, uint64_t ns)
{
	struct annotated slice = { .event = TC_PF(Pf__Event, event, .category = "mark") };
	struct tc_feedback_news news;
	struct tc_feedback_text words;
	char name[32];

	add_argument(&slice, "side", mark->kernel_side ? "kernel" : "user");
	if (tc_feedback_news_parse(mark, &news)) {
		words = tc_feedback_news_text(&news);
		slice.event.name = tc_pf_text(writer, words.text, strlen(words.text));
		add_number(&slice, "event_type", mark->type);
		add_argument(&slice, "state", tc_feedback_state_name(news.state));
	} else if (mark->typed) {
		snprintf(name, sizeof(name), "event %" PRIu32, mark->type);
		slice.event.name = name;
		add_number(&slice, "event_type", mark->type);
		add_argument(&slice, "data", tc_pf_hex(writer, mark->data, mark->size));
	} else {
		slice.event.name = tc_pf_text(writer, mark->data, mark->size);
	}
	tc_pf_put_slice(writer, 0, ns, ns, &slice.event);
}

static void put_branches(struct tc_pf_writer *writer, const struct tc_branches *branches,
			 uint64_t ns)
{
	struct annotated slice = { .event = TC_PF(Pf__Event, event, .category = "branches",
						  .name = "branches") };

	add_argument(&slice, "occasion", tc_occasion_name(branches->occasion));
	add_number(&slice, "entries", branches->nr_entries);
	if (branches->flags & TRACECORE_BRANCHES_SIMULATED)
		add_argument(&slice, "source", "simulated");
	else if (branches->flags & TRACECORE_BRANCHES_SOFTWARE)
		add_argument(&slice, "source", "software");
	tc_pf_put_slice(writer, 0, ns, ns, &slice.event);
}

static void put_gap(struct tc_pf_writer *writer, const struct tc_gap *gap)
{
	struct annotated slice = { .event = TC_PF(Pf__Event, event, .category = "gap",
						  .name = (char *)tc_gap_cause_name(gap->cause)) };

	if (gap->events)
		add_number(&slice, "events", gap->events);
	tc_pf_put_slice(writer, tc_pf_gap_track(writer, gap), gap->start_ns,
			MAX(gap->start_ns, gap->end_ns), &slice.event);
}

static int put_item(void *context, const struct tc_item *item, uint64_t level)
{
	struct slices *slices = context;
	const struct tc_thread *thread;
	uint64_t ns;

	if (item->kind == TC_ITEM_GAP) {
		put_gap(&slices->writer, &item->gap);
		return slices->writer.failure;
	}
	if (item->kind == TC_ITEM_CALL) {
		thread = item->call.thread;
		ns = item->call.start_ns;
	} else if (item->kind == TC_ITEM_MARK) {
		thread = item->mark.thread;
		ns = item->mark.ts_ns;
	} else {
		thread = item->branches.thread;
		ns = item->branches.ts_ns;
	}
	if (thread != slices->thread)
		begin_thread(slices, thread, ns);
	end_slices(slices, level);
	if (item->kind == TC_ITEM_BRANCHES)
		put_branches(&slices->writer, &item->branches, advance(slices, ns));
	else if (item->kind == TC_ITEM_MARK)
		put_mark(&slices->writer, &item->mark, advance(slices, ns));
	else if (slices->nr_open < LEVELS_MAX)
		begin_call(slices, &item->call, advance(slices, ns), level);
	else
		slices->too_deep++;
	return slices->writer.failure;
}

static void warn_of_limits(const struct tc_export *export, const struct slices *slices)
{
	const struct tc_pf_writer *writer = &slices->writer;

	if (!writer->slices)
		export->warn(
			"no call was exported; 'tracectl show' with the same filters says why");
	if (slices->too_deep)
		export->warn("Perfetto nests %d levels, so %s deeper calls are left out; "
			     "start lower down with --name",
			     LEVELS_MAX, tc_count_text(slices->too_deep).text);
	if (writer->slices > VIEWER_SLICES_MAX || writer->bytes > VIEWER_BYTES_MAX)
		export->warn("%s slices in %s may be too much for Perfetto in a browser; narrow "
			     "them with --threshold, --name, --from or --to",
			     tc_count_text(writer->slices).text, tc_size_text(writer->bytes).text);
}

static int put_trace(struct slices *slices, const struct tc_export *export, struct tc_error *error)
{
	const struct tc_walk walk = {
		.filter = export->filter,
		.levels = export->levels,
		.context = slices,
		.visit = put_item,
	};
	int ret;

	/* This also tells Perfetto what kind of file it has, if nothing follows. */
	tc_pf_put(&slices->writer, &TC_PF_PACKET(.has_sequence_flags = true,
						 .sequence_flags = SEQUENCE_STATE_CLEARED));
	ret = tc_walk_run(&walk, export->decoder, error);
	if (ret)
		return ret;
	end_slices(slices, 0);
	if (tc_trace_meta(export->trace)->events & TC_EVENTS_SCHED)
		ret = tc_pf_put_scheduling(&slices->writer);
	if (!ret)
		tc_pf_name_processes(&slices->writer);
	return ret;
}

int tc_export_perfetto(const struct tc_export *export, struct tc_error *error)
{
	struct slices slices = {
		.end = tc_pf_stencil(
			&TC_PF(Pf__Event, event, .has_type = true, .type = PF__EVENT__TYPE__END)),
	};
	int ret = tc_pf_open(&slices.writer, export, error) ?: put_trace(&slices, export, error);

	ret = tc_pf_close(&slices.writer) ?: ret;
	if (!ret)
		warn_of_limits(export, &slices);
	free(slices.functions.items);
	return ret;
}
