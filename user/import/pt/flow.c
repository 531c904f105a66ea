// SPDX-License-Identifier: MIT
/* Chooses the blocks to decode, and merges their pieces into each thread's order. */
#include "import/pt/flow.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/order.h"
#include "base/progress.h"
#include "import/pt/holes.h"
#include "import/pt/pool.h"

/* Leaves room among the import's problems for other kinds. */
#define MISSING_FILES_MAX 16
/* No CPU writes so many blocks and bytes within TC_PT_SLACK_NS, unless its clock stands still. */
#define HELD_BLOCKS_MAX 64
#define HELD_BYTES_MAX (256U << 10)
/* Over all CPUs. Each delivery looks through them. */
#define HELD_TOTAL_MAX 2048
/* What a block counts for beside its packets. */
#define HELD_OVERHEAD 256

/* A decoded block whose later parts may have to wait for other CPUs' blocks. */
struct held {
	struct tc_pt_decoded decoded;
	const struct tc_pt_span *span;
	size_t next;
	uint64_t order; /* of that part */
	uint32_t cpu;
};

struct thread {
	bool wanted;
	uint32_t execution; /* the latest, or TC_PT_NONE */
	uint64_t tsc;
};

struct flow {
	const struct tc_pt_capture *capture;
	struct tc_import *import;
	const struct tc_pt_flow_sink *sink;
	struct tc_pt_flow_totals *totals;
	struct thread *threads;
	TC_ARRAY(struct held) held; /* oldest first */
	struct tc_pt_decoded spare;
	tc_pt_holes holes;
	size_t next_hole;
	bool told_hole;
	const char *missing[MISSING_FILES_MAX];
	size_t nr_missing;
	uint32_t told; /* a bit for each enum tc_pt_gap */
};

static const struct tc_pt_buffer *buffer_of(const struct flow *flow, const struct tc_pt_span *span)
{
	return &flow->capture->buffers.items[flow->capture->blocks.items[span->block].buffer];
}

static bool is_start(const struct flow *flow, const struct tc_pt_span *span)
{
	const struct tc_pt_block *block = &flow->capture->blocks.items[span->block];

	return flow->sink->with_starts && (!span->block || block[-1].buffer != block->buffer);
}

static void tell_missing(struct flow *flow, const char *path)
{
	for (size_t i = 0; i < flow->nr_missing; i++)
		if (!strcmp(flow->missing[i], path))
			return;
	if (flow->nr_missing == MISSING_FILES_MAX)
		return;
	flow->missing[flow->nr_missing++] = path;
	tc_import_problem(
		flow->import,
		"cannot read the code of %s; name a copy of the traced machine's files with --sysroot",
		path);
}

/* Only the first fault of each kind becomes a problem: the gaps show the others. */
static void tell(struct flow *flow, const struct tc_pt_fault *fault)
{
	static const char *const texts[] = {
		[TC_PT_GAP_OVERFLOW] =
			"the CPU's trace overflowed; trace less code, or with fewer timing packets",
		[TC_PT_GAP_NO_BINARY] =
			"code ran for which the capture names no file; list its module, and give --sysroot if it is elsewhere",
		[TC_PT_GAP_NO_SWITCH] =
			"switch records are missing, so some packets belong to no known thread",
		[TC_PT_GAP_DAMAGED] =
			"packets are damaged, or a binary is not the one that ran; decoding resumed at the next PSB",
		[TC_PT_GAP_ENDLESS] = "decoding gave up on a loop that needs no packets",
		[TC_PT_GAP_LOST] = "the capture lost packets; record with a larger AUX buffer",
	};

	if (fault->mapping != TC_PT_NONE) {
		const char *path = flow->capture->mappings.items[fault->mapping].path;

		/* The reader has reported the files that it did not find. */
		if (*path)
			tell_missing(flow, path);
		return;
	}
	if (flow->told & 1U << fault->gap)
		return;
	flow->told |= 1U << fault->gap;
	if (fault->gap == TC_PT_GAP_NO_BINARY && flow->capture->has_unplaced)
		return;
	if (fault->gap == TC_PT_GAP_NO_SWITCH && tc_pt_clocks_are_apart(flow->capture))
		tc_import_problem(
			flow->import,
			"packets belong to no known thread, as their times lie outside the switch records'; "
			"the clock conversion (a bundle's tscPerfZeroConversion) is wrong, or records are missing");
	else if (fault->ip)
		tc_import_problem(flow->import, "at 0x%" PRIx64 ": %s", fault->ip,
				  texts[fault->gap]);
	else
		tc_import_problem(flow->import, "%s", texts[fault->gap]);
}

static void tell_no_switch(struct flow *flow)
{
	tell(flow, &(struct tc_pt_fault){ .gap = TC_PT_GAP_NO_SWITCH, .mapping = TC_PT_NONE });
}

static int emit(struct flow *flow, uint32_t thread, uint32_t cpu, struct tc_pt_step *steps,
		size_t count)
{
	uint64_t tsc = flow->threads[thread].tsc, instructions = 0, gaps = 0;

	for (size_t i = 0; i < count; i++) {
		steps[i].tsc = tsc = MAX(tsc, steps[i].tsc);
		instructions += steps[i].nr_instructions;
		gaps += steps[i].kind == TC_PT_STEP_GAP;
	}
	flow->threads[thread].tsc = tsc;
	flow->totals->instructions += instructions;
	flow->totals->gaps += gaps;
	return count ? flow->sink->steps(flow->sink->context, thread, cpu, steps, count) : 0;
}

static int emit_no_switch(struct flow *flow, const struct tc_pt_execution *execution)
{
	struct tc_pt_step gap = { .tsc = execution->start,
				  .kind = TC_PT_STEP_GAP,
				  .gap = TC_PT_GAP_NO_SWITCH };

	tell_no_switch(flow);
	return emit(flow, execution->thread, execution->cpu, &gap, 1);
}

/* A CPU's first execution has no start, and its last no end, without any record being lost. */
static int change_execution(struct flow *flow, struct thread *thread, uint32_t next)
{
	const struct tc_pt_execution *all = flow->capture->executions.items;
	const uint32_t old = thread->execution;

	if (old == next)
		return 0;
	thread->execution = next;
	if (old != TC_PT_NONE && !all[old].has_end && old + 1 < flow->capture->executions.count &&
	    all[old + 1].cpu == all[old].cpu) {
		const int ret = emit_no_switch(flow, &all[old]);

		if (ret)
			return ret;
	}
	if (next != TC_PT_NONE && !all[next].has_start && next &&
	    all[next - 1].cpu == all[next].cpu)
		return emit_no_switch(flow, &all[next]);
	return 0;
}

/* Each thread that may have run what nobody can be given gets a gap. */
static int contest(struct flow *flow, uint32_t execution)
{
	const struct tc_pt_execution *all = flow->capture->executions.items;
	const uint32_t first = all[execution].has_start ? execution : MAX(execution, 1) - 1;
	int ret = 0;

	for (size_t i = first; !ret && i < MIN(first + 2, flow->capture->executions.count); i++)
		if (flow->threads[all[i].thread].wanted)
			ret = change_execution(flow, &flow->threads[all[i].thread], i);
	return ret;
}

static void tell_hole(struct flow *flow, const struct tc_pt_hole *hole)
{
	const bool per_cpu = hole->cpu != TC_PT_NONE;

	if (flow->told_hole)
		return;
	flow->told_hole = true;
	tc_import_problem(flow->import,
			  "the packets of %s %" PRIu32
			  " do not cover all that it ran; they were cut short or overwritten",
			  per_cpu ? "CPU" : "thread",
			  per_cpu ? hole->cpu : flow->capture->threads.items[hole->thread].tid);
}

/* Gives a gap for each hole that begins before @tsc. */
static int emit_holes(struct flow *flow, uint64_t tsc)
{
	int ret = 0;

	while (!ret && flow->next_hole < flow->holes.count &&
	       flow->holes.items[flow->next_hole].tsc < tsc) {
		const struct tc_pt_hole *hole = &flow->holes.items[flow->next_hole++];
		const struct thread *thread = &flow->threads[hole->thread];
		struct tc_pt_step gap = { .tsc = hole->tsc,
					  .kind = TC_PT_STEP_GAP,
					  .gap = TC_PT_GAP_LOST };

		if (!thread->wanted || (!hole->expected && !thread->tsc))
			continue;
		tell_hole(flow, hole);
		ret = emit(flow, hole->thread, hole->cpu, &gap, 1);
	}
	return ret;
}

static int deliver_part(struct flow *flow, struct held *held)
{
	const struct tc_pt_part *part = &held->decoded.parts.items[held->next++];

	if (!part->count)
		return 0;
	if (part->thread == TC_PT_NONE) {
		tell_no_switch(flow);
		return part->execution == TC_PT_NONE ? 0 : contest(flow, part->execution);
	}
	if (!flow->threads[part->thread].wanted && !is_start(flow, held->span))
		return 0;
	if (part->execution != TC_PT_NONE) {
		const int ret = emit_holes(flow,
					   flow->capture->executions.items[part->execution].start);

		if (ret)
			return ret;
	}
	return change_execution(flow, &flow->threads[part->thread], part->execution) ?:
		       emit(flow, part->thread, held->cpu, held->decoded.steps.items + part->first,
			    part->count);
}

/* A thread's executions do not overlap, so any time inside each puts them in order. */
static uint64_t order_of(const struct flow *flow, const struct held *held)
{
	const uint32_t execution = held->decoded.parts.items[held->next].execution;

	if (execution == TC_PT_NONE)
		return held->span->order;
	return MAX(held->span->order, flow->capture->executions.items[execution].start);
}

static void retire(struct flow *flow, struct held *held)
{
	const struct held *end = flow->held.items + --flow->held.count;

	tc_pt_block_drop(flow->capture, held->span->block);
	tc_pt_decoded_release(&flow->spare);
	flow->spare = held->decoded;
	memmove(held, held + 1, (end - held) * sizeof(*held));
}

static bool holds_too_many(const struct flow *flow)
{
	const uint32_t cpu = flow->held.items[flow->held.count - 1].cpu;
	uint64_t count = 0, bytes = 0;

	if (flow->held.count > HELD_TOTAL_MAX)
		return true;
	for (size_t i = 0; i < flow->held.count; i++) {
		const struct held *held = &flow->held.items[i];

		if (held->cpu != cpu)
			continue;
		count++;
		bytes += flow->capture->blocks.items[held->span->block].size + HELD_OVERHEAD;
	}
	return count > HELD_BLOCKS_MAX && bytes > HELD_BYTES_MAX;
}

static int deliver_until(struct flow *flow, uint64_t limit)
{
	int ret = 0;

	while (!ret && flow->held.count) {
		struct held *first = flow->held.items;

		for (size_t i = 1; i < flow->held.count; i++)
			if (flow->held.items[i].order < first->order)
				first = &flow->held.items[i];
		if (first->order > limit && !holds_too_many(flow))
			break;
		ret = deliver_part(flow, first);
		if (first->next == first->decoded.parts.count)
			retire(flow, first);
		else
			first->order = order_of(flow, first);
	}
	return ret;
}

static int hold_next(struct flow *flow, struct tc_pt_pool *pool, const struct tc_pt_span *span,
		     struct tc_error *error)
{
	struct held held = { .span = span, .cpu = buffer_of(flow, span)->cpu };

	if (tc_pt_pool_take(pool, &flow->spare))
		return tc_fail_memory(error);
	held.decoded = flow->spare;
	held.order = order_of(flow, &held);
	if (tc_array_push(&flow->held, held))
		return tc_fail_memory(error);
	for (size_t i = 0; i < flow->spare.faults.count; i++) {
		const struct tc_pt_fault *fault = &flow->spare.faults.items[i];

		if (fault->thread != TC_PT_NONE && flow->threads[fault->thread].wanted)
			tell(flow, fault);
	}
	flow->spare = (struct tc_pt_decoded){ 0 };
	flow->totals->decoded_blocks++;
	return 0;
}

static bool is_wanted(struct flow *flow, const struct tc_pt_span *span)
{
	const struct tc_pt_execution *all = flow->capture->executions.items;
	const uint32_t thread = buffer_of(flow, span)->thread;
	const uint64_t from = flow->sink->from, to = flow->sink->to ?: UINT64_MAX;

	if (thread != TC_PT_NONE)
		return flow->threads[thread].wanted && span->from <= to && span->to >= from;
	if (span->first == TC_PT_NONE) {
		tell_no_switch(flow);
		return false;
	}
	/* Steps are moved into their execution's time, which may lie just outside the block's. */
	for (uint32_t i = span->first; i <= span->last; i++)
		if (flow->threads[all[i].thread].wanted &&
		    MIN(MAX(span->from, all[i].start), all[i].end) <= to &&
		    MAX(MIN(span->to, all[i].end), all[i].start) >= from)
			return true;
	return false;
}

static int compare_spans(const void *left, const void *right)
{
	const struct tc_pt_span *a = left, *b = right;

	if (a->order != b->order)
		return a->order < b->order ? -1 : 1;
	return TC_ORDER(a->block, b->block);
}

/* Moves the spans to decode to the front, in order. Returns how many they are. */
static size_t choose(struct flow *flow, struct tc_pt_span *spans)
{
	const struct tc_import_options *options = flow->import->options;
	size_t count = 0;

	for (size_t i = 0; i < flow->capture->threads.count; i++) {
		const struct tc_pt_thread *it = &flow->capture->threads.items[i];

		flow->threads[i].execution = TC_PT_NONE;
		flow->threads[i].wanted = !options->wants_thread ||
					  options->wants_thread(options->selection, it->pid,
								it->tid, it->comm);
	}
	for (size_t i = 0; i < flow->capture->blocks.count; i++)
		if (!spans[i].covered && (is_wanted(flow, &spans[i]) || is_start(flow, &spans[i])))
			spans[count++] = spans[i];
	qsort(spans, count, sizeof(*spans), compare_spans);
	return count;
}

static int run(struct flow *flow, struct tc_pt_span *spans, struct tc_error *error)
{
	const size_t count = choose(flow, spans);
	struct tc_pt_pool *pool = tc_pt_pool_open(flow->capture, spans, count);
	int ret = 0;

	if (!pool)
		return tc_fail_memory(error);
	for (size_t i = 0; !ret && i < count; i++) {
		tc_progress("decoding", i, count);
		ret = hold_next(flow, pool, &spans[i], error) ?:
			      deliver_until(flow, i + 1 < count ? spans[i + 1].order : UINT64_MAX);
	}
	tc_pt_pool_close(pool);
	ret = ret ?: emit_holes(flow, UINT64_MAX);
	for (size_t i = 0; !ret && i < flow->capture->threads.count; i++)
		ret = change_execution(flow, &flow->threads[i], TC_PT_NONE);
	return ret;
}

int tc_pt_flow_run(const struct tc_pt_capture *capture, struct tc_import *import,
		   const struct tc_pt_flow_sink *sink, struct tc_pt_flow_totals *totals,
		   struct tc_error *error)
{
	struct flow flow = { .capture = capture, .import = import, .sink = sink, .totals = totals };
	struct tc_pt_span *spans = tc_pt_spans(capture);
	int ret;

	*totals = (struct tc_pt_flow_totals){ 0 };
	flow.threads = calloc(capture->threads.count + 1, sizeof(*flow.threads));
	if (spans && flow.threads && !tc_pt_holes_find(&flow.holes, capture, spans))
		ret = run(&flow, spans, error);
	else
		ret = tc_fail_memory(error);
	for (size_t i = 0; i < flow.held.count; i++)
		tc_pt_decoded_release(&flow.held.items[i].decoded);
	tc_pt_decoded_release(&flow.spare);
	free(flow.held.items);
	free(flow.holes.items);
	free(flow.threads);
	free(spans);
	return ret;
}
