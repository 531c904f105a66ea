// SPDX-License-Identifier: MIT
/*
 * Reads the runs. A function whose calls last about as long as the threshold is kept in one run
 * and erased in the next, which moves time between it and its callers. If the first reading finds
 * such functions, or muted ones, a second folds all their calls into their callers.
 */
#include <stdlib.h>
#include <string.h>

#include <libiberty/hashtab.h>

#include "analysis/diff_internal.h"

/* In thresholds: a call below the first is near it, and one above the second is clear of it. */
#define NEAR 2
#define CLEAR 4

/* In one run. Each takes a struct tc_costs, of nearly 5 KiB. */
#define FUNCTIONS_MAX (1u << 18)

struct slot {
	struct tc_diff_function *function;
	struct tc_costs *costs;
};

/* The folded calls that one open call holds so far. */
struct folded {
	uint64_t start_ns, self_ns;
};

typedef TC_ARRAY(struct folded) folded_stack;

struct collector {
	struct tc_diff *diff;
	struct tc_error *error;
	htab_t names;
	size_t run;
	struct tc_decoder *decoder;
	TC_ARRAY(struct slot) slots;	/* by the decoder's function */
	TC_ARRAY(folded_stack) threads; /* by its thread */
};

static hashval_t hash_function(const void *entry)
{
	return htab_hash_string(((const struct tc_function *)entry)->name);
}

static int same_function(const void *left, const void *right)
{
	const struct tc_function *a = left, *b = right;

	return a->layer == b->layer && !strcmp(a->name, b->name);
}

/* Returns NULL without memory. */
static struct tc_diff_function *intern(struct collector *collector, enum tc_layer layer,
				       const char *name)
{
	struct tc_diff *diff = collector->diff;
	struct tc_function key = { .layer = layer, .name = name };
	void **entry = htab_find_slot(collector->names, &key, INSERT);
	struct tc_diff_function *function;

	if (!entry || *entry)
		return entry ? *entry : NULL;
	function = calloc(1, sizeof(*function) + diff->nr_runs * sizeof(function->samples[0]));
	if (!function || tc_array_push(&diff->functions, function)) {
		free(function);
		return NULL;
	}
	key.name = strdup(name);
	function->function = key;
	if (key.name)
		*entry = function;
	return *entry;
}

static struct slot *find_slot(struct collector *collector, const struct tc_function *function)
{
	struct slot *slot;

	if (tc_array_reserve(&collector->slots, (size_t)function->index + 1))
		return NULL;
	slot = &collector->slots.items[function->index];
	if (!slot->costs) {
		slot->function = intern(collector, function->layer, function->name);
		slot->costs = slot->function ? calloc(1, sizeof(*slot->costs)) : NULL;
	}
	return slot->costs ? slot : NULL;
}

/* Leaves @self_ns for the caller of @call, if it has one. Returns 0 or -ENOMEM. */
static int fold(const struct collector *collector, folded_stack *stack, const struct tc_call *call,
		uint64_t self_ns)
{
	const uint32_t depth = tc_thread_depth(call->thread);
	struct tc_open_call caller;

	if (!depth)
		return 0;
	caller = tc_decoder_open_call(collector->decoder, call->thread, depth - 1);
	while (stack->count && stack->items[stack->count - 1].start_ns >= caller.start_ns)
		self_ns += stack->items[--stack->count].self_ns;
	return tc_array_push(stack, (struct folded){ call->start_ns, self_ns });
}

static int add_call(void *context, const struct tc_call *call)
{
	struct collector *collector = context;
	const uint64_t threshold_ns = collector->diff->threshold_ns;
	struct slot *slot = find_slot(collector, call->function);
	uint64_t self_ns = call->self_ns;
	struct tc_diff_sample *sample;
	folded_stack *stack;

	if (call->function->index >= FUNCTIONS_MAX)
		return tc_fail(collector->error, -E2BIG,
			       "%s is over diff's limit of %u different functions",
			       tc_trace_path(collector->diff->runs[collector->run].trace),
			       FUNCTIONS_MAX);
	if (!slot || tc_array_reserve(&collector->threads, (size_t)call->thread->index + 1))
		return tc_fail_memory(collector->error);
	stack = &collector->threads.items[call->thread->index];
	while (stack->count && stack->items[stack->count - 1].start_ns >= call->start_ns)
		self_ns += stack->items[--stack->count].self_ns;
	if (slot->function->folded)
		return fold(collector, stack, call, self_ns) ? tc_fail_memory(collector->error) : 0;

	sample = &slot->function->samples[collector->run];
	sample->count++;
	sample->self_ns += self_ns;
	sample->nr_near += call->dur_ns / NEAR < threshold_ns;
	sample->nr_clear += call->dur_ns / CLEAR >= threshold_ns;
	if (!call->flags) {
		sample->nr_whole++;
		tc_costs_add(slot->costs, self_ns);
	}
	return 0;
}

static int add_gap(void *context, const struct tc_gap *gap)
{
	const struct collector *collector = context;
	struct tc_diff_run *run = &collector->diff->runs[collector->run];

	/* Nothing counts the events that a processor trace lacks. */
	run->damaged |= gap->cause == TC_GAP_DAMAGED || tc_trace_meta(run->trace)->estimated;
	return 0;
}

static void end_run(struct collector *collector)
{
	for (size_t i = 0; i < collector->slots.capacity; i++) {
		struct slot *slot = &collector->slots.items[i];
		struct tc_diff_sample *sample;

		if (!slot->costs)
			continue;
		sample = &slot->function->samples[collector->run];
		for (enum tc_view view = 0; sample->nr_whole && view < TC_NR_VIEWS; view++)
			sample->cost[view] = tc_costs_estimate(slot->costs, sample->nr_whole, view);
		free(slot->costs);
		*slot = (struct slot){ 0 };
	}
	for (size_t i = 0; i < collector->threads.capacity; i++) {
		free(collector->threads.items[i].items);
		collector->threads.items[i] = (folded_stack){ 0 };
	}
}

static int note_muted(struct collector *collector, const struct tc_trace *trace)
{
	size_t count;
	const struct tc_trace_muted *muted = tc_trace_muted(trace, &count);

	for (size_t i = 0; i < count; i++) {
		const struct tc_trace_name *name = tc_trace_name(trace, muted[i].image,
								 muted[i].id);
		struct tc_diff_function *function;

		if (!name)
			continue;
		function = intern(collector, name->layer, name->name);
		if (!function)
			return tc_fail_memory(collector->error);
		function->muted = true;
	}
	return 0;
}

static int read_run(struct collector *collector)
{
	const struct tc_sink sink = { .context = collector, .call = add_call, .gap = add_gap };
	struct tc_diff *diff = collector->diff;
	struct tc_diff_run *run = &diff->runs[collector->run];
	const struct tc_decode_totals *totals;
	int ret = tc_decoder_open(&collector->decoder, run->trace, collector->error);

	if (ret)
		return ret;
	for (size_t i = 0; i < diff->functions.count; i++)
		diff->functions.items[i]->samples[collector->run] = (struct tc_diff_sample){ 0 };
	ret = tc_decoder_run(collector->decoder, diff->threshold_ns, &sink, collector->error);
	totals = tc_decoder_totals(collector->decoder);
	run->damaged |= tc_trace_is_cut(run->trace);
	run->lossy = run->damaged || totals->overwritten || totals->dropped;
	diff->lossy |= run->lossy;
	end_run(collector);
	tc_decoder_close(collector->decoder);
	return ret ?: note_muted(collector, run->trace);
}

static int read_runs(struct collector *collector)
{
	int ret = 0;

	for (collector->run = 0; !ret && collector->run < collector->diff->nr_runs;
	     collector->run++)
		ret = read_run(collector);
	return ret;
}

/* A function that is clear of the threshold on one whole side stays: it may have grown so. */
static bool hovers(const struct tc_diff *diff, const struct tc_diff_function *function)
{
	bool clear[TC_NR_SIDES] = { true, true }, near = false;

	for (size_t i = 0; i < diff->nr_runs; i++) {
		const struct tc_diff_sample *sample = &function->samples[i];

		near |= 10 * sample->nr_near > sample->count;
		clear[diff->runs[i].side] &= 10 * sample->nr_clear > 9 * sample->count;
	}
	return near && !clear[TC_BEFORE] && !clear[TC_AFTER];
}

static bool choose_folded(struct tc_diff *diff)
{
	bool any = false;

	for (size_t i = 0; i < diff->functions.count; i++) {
		struct tc_diff_function *function = diff->functions.items[i];

		function->folded = function->muted || hovers(diff, function);
		any |= function->folded;
	}
	return any;
}

int tc_diff_collect(struct tc_diff *diff, struct tc_error *error)
{
	struct collector collector = {
		.diff = diff,
		.error = error,
		.names = htab_create_alloc(64, hash_function, same_function, NULL, calloc, free),
	};
	int ret;

	if (!collector.names)
		return tc_fail_memory(error);
	diff->threshold_ns = diff->filter->threshold_ns;
	for (size_t i = 0; i < diff->nr_runs; i++)
		if (tc_trace_meta(diff->runs[i].trace)->threshold_ns > diff->threshold_ns)
			diff->threshold_ns = tc_trace_meta(diff->runs[i].trace)->threshold_ns;
	ret = read_runs(&collector);
	if (!ret && choose_folded(diff))
		ret = read_runs(&collector);
	free(collector.slots.items);
	free(collector.threads.items);
	htab_delete(collector.names);
	return ret;
}
