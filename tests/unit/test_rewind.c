// SPDX-License-Identifier: MIT
/* The module's writer and the decoder together, against what a simulated machine really did. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "machine.h"

#define SEEDS 20
#define SECOND 1000000000ull

static const uint64_t thresholds_ns[] = { 0, 20, 150, 2000, 3 * SECOND };

/* The model. A call is erased if and only if it is short and holds no mark of its own side. */
static bool is_erased(const struct item *items, size_t index, uint64_t threshold_ns)
{
	const struct item *call = &items[index];

	if (call->is_mark || call->end_ns - call->start_ns >= threshold_ns)
		return false;
	while (index-- && items[index].end_ns > call->start_ns)
		if (items[index].is_mark && items[index].kernel_side == call->kernel_side)
			return false;
	return true;
}

/* A call's own time is what the calls inside it do not claim as theirs. */
static void measure(struct item *items, size_t index)
{
	struct item *call = &items[index];

	call->self_ns = call->end_ns - call->start_ns;
	while (index-- && items[index].end_ns > call->start_ns) {
		call->self_ns -= items[index].self_ns;
		call->nr_inside++;
	}
}

static struct history model(const struct history *truth, uint64_t threshold_ns)
{
	struct history kept = { .events = truth->events };

	for (size_t t = 0; t < MACHINE_THREADS; t++) {
		for (size_t i = 0; i < truth->threads[t].count; i++) {
			if (is_erased(truth->threads[t].items, i, threshold_ns)) {
				kept.events -= 2;
				continue;
			}
			assert_int_equal(
				tc_array_push(&kept.threads[t], truth->threads[t].items[i]), 0);
			measure(kept.threads[t].items, kept.threads[t].count - 1);
		}
	}
	return kept;
}

/* Checks what holds for any input, however damaged, and keeps the machine's own threads' items. */
static int collect(struct history *shown, const struct tc_thread *thread, const struct item *item)
{
	const uint32_t t = thread->tid - MACHINE_FIRST_TID;

	assert_in_range(item->start_ns, 0, item->end_ns);
	assert_in_range(item->self_ns, 0, item->end_ns - item->start_ns);
	return t < MACHINE_THREADS ? tc_array_push(&shown->threads[t], *item) : 0;
}

static int collect_call(void *context, const struct tc_call *call)
{
	struct item item = {
		.kernel_side = call->function->layer != TC_LAYER_USER,
		.start_ns = call->start_ns,
		.end_ns = call->start_ns + call->dur_ns,
		.self_ns = call->self_ns,
		.nr_inside = call->nr_inside,
		.cpu = call->cpu,
		.flags = call->flags,
		.end = call->end,
	};

	snprintf(item.name, sizeof(item.name), "%s", call->function->name);
	return collect(context, call->thread, &item);
}

static int collect_mark(void *context, const struct tc_mark *mark)
{
	struct item item = {
		.is_mark = true,
		.kernel_side = mark->kernel_side,
		.start_ns = mark->ts_ns,
		.end_ns = mark->ts_ns,
		.cpu = mark->cpu,
	};

	memcpy(item.name, mark->data, mark->size < sizeof(item.name) ? mark->size : 0);
	return collect(context, mark->thread, &item);
}

struct outcome {
	struct history truth, shown;
	struct tc_decode_totals totals;
};

static struct outcome record_and_show(const struct machine_setup *setup, uint64_t threshold_ns)
{
	struct outcome outcome = { 0 };
	const struct tc_sink sink = { .context = &outcome.shown,
				      .call = collect_call,
				      .mark = collect_mark };
	struct tc_trace *trace = machine_run(setup, &outcome.truth);
	struct tc_decoder *decoder;
	struct tc_error error;

	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	assert_int_equal(tc_decoder_run(decoder, threshold_ns, &sink, &error), 0);
	outcome.totals = *tc_decoder_totals(decoder);
	if (!setup->garbage) {
		assert_int_equal(tc_trace_nr_problems(trace), 0);
		assert_int_equal(outcome.totals.kept + outcome.totals.rewound +
					 outcome.totals.overwritten + outcome.totals.dropped,
				 outcome.truth.events);
	}
	tc_decoder_close(decoder);
	tc_trace_close(trace);
	return outcome;
}

static void release(struct outcome *outcome)
{
	history_release(&outcome->truth);
	history_release(&outcome->shown);
}

static void assert_same_span(const struct item *got, const struct item *want)
{
	assert_string_equal(got->name, want->name);
	assert_int_equal(got->start_ns, want->start_ns);
	assert_int_equal(got->end_ns, want->end_ns);
	assert_int_equal(got->kernel_side, want->kernel_side);
	assert_int_equal(got->cpu, want->cpu);
	assert_int_equal(got->end, want->end);
}

static void assert_equals_model(const struct machine_setup *setup, uint64_t threshold_ns,
				uint64_t shown_at_ns)
{
	struct outcome outcome = record_and_show(setup, shown_at_ns);
	struct history kept = model(&outcome.truth, threshold_ns);

	assert_int_equal(outcome.totals.kept, kept.events);
	assert_int_equal(outcome.totals.flagged_calls + outcome.totals.gaps, 0);
	for (size_t t = 0; t < MACHINE_THREADS; t++) {
		assert_int_equal(outcome.shown.threads[t].count, kept.threads[t].count);
		for (size_t i = 0; i < kept.threads[t].count; i++) {
			const struct item *got = &outcome.shown.threads[t].items[i];
			const struct item *want = &kept.threads[t].items[i];

			assert_same_span(got, want);
			assert_int_equal(got->self_ns, want->self_ns);
			assert_int_equal(got->nr_inside, want->nr_inside);
		}
	}
	history_release(&kept);
	release(&outcome);
}

static void recorded_at_a_threshold_or_shown_at_it_equals_the_model(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		const uint64_t t = thresholds_ns[seed % TC_ARRAY_SIZE(thresholds_ns)];

		assert_equals_model(&(struct machine_setup){ seed, .threshold_ns = t }, t, 0);
		assert_equals_model(&(struct machine_setup){ seed, .threshold_ns = 0 }, t, t);
		assert_equals_model(&(struct machine_setup){ seed, .threshold_ns = t / 2 }, t, t);
	}
}

static int compare_ends(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return (a->end_ns > b->end_ns) - (a->end_ns < b->end_ns);
}

/* Each unflagged call is one that the model keeps. Returns how many there are. */
static uint64_t count_true_calls(const struct outcome *outcome, const struct history *kept,
				 uint64_t unseen_skew_ns)
{
	uint64_t count = 0;

	for (size_t t = 0; t < MACHINE_THREADS; t++) {
		const struct item *shown = outcome->shown.threads[t].items;

		for (size_t i = 0; i < outcome->shown.threads[t].count; i++) {
			struct item got = shown[i];
			const struct item *want;

			assert_true(!i || shown[i - 1].end_ns <= got.end_ns);
			assert_in_range(got.end_ns, outcome->totals.first_ns,
					outcome->totals.last_ns);
			if (got.flags || got.is_mark)
				continue;
			got.start_ns += got.cpu * unseen_skew_ns;
			got.end_ns += got.cpu * unseen_skew_ns;
			want = bsearch(&got, kept->threads[t].items, kept->threads[t].count,
				       sizeof(got), compare_ends);
			assert_non_null(want);
			assert_same_span(&got, want);
			count++;
		}
	}
	return count;
}

/* Flagging everything would invent nothing either, so @percent of the calls must come through. */
static void assert_invents_nothing(struct machine_setup setup, uint64_t percent)
{
	uint64_t sound = 0, flagged = 0, all = 0;

	for (setup.seed = 0; setup.seed < SEEDS; setup.seed++) {
		struct outcome outcome;
		struct history kept;

		setup.threshold_ns = thresholds_ns[setup.seed % 3];
		outcome = record_and_show(&setup, 0);
		kept = model(&outcome.truth, setup.threshold_ns);
		sound += count_true_calls(&outcome, &kept, setup.tsc_unstable ? setup.skew_ns : 0);
		flagged += outcome.totals.flagged_calls;
		for (size_t t = 0; t < MACHINE_THREADS; t++)
			all += kept.threads[t].count;
		assert_in_range(outcome.totals.last_ns - outcome.totals.first_ns, 0, 20 * SECOND);
		history_release(&kept);
		release(&outcome);
	}
	assert_true(flagged > 0);
	assert_in_range(100 * sound / all, percent, 100);
}

static void wraps_invent_no_call(void **state)
{
	(void)state;
	assert_invents_nothing((struct machine_setup){ .wraps = true }, 40);
}

static void tsc_jumps_invent_no_call(void **state)
{
	(void)state;
	assert_invents_nothing((struct machine_setup){ .jumps = true }, 90);
	assert_invents_nothing((struct machine_setup){ .jumps = true, .wraps = true }, 40);
}

static void large_skew_invents_no_call(void **state)
{
	(void)state;
	assert_invents_nothing((struct machine_setup){ .skew_ns = 100 * SECOND }, 50);
}

static void small_skew_of_an_unstable_tsc_invents_no_call(void **state)
{
	(void)state;
	assert_invents_nothing((struct machine_setup){ .skew_ns = 100, .tsc_unstable = true }, 50);
}

static void garbage_gives_well_formed_calls(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < 10 * SEEDS; seed++) {
		const struct machine_setup setup = { seed, .garbage = true, .wraps = seed & 1 };
		struct outcome outcome = record_and_show(&setup, seed % 3 * 50);

		assert_true(outcome.totals.calls > 0);
		release(&outcome);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recorded_at_a_threshold_or_shown_at_it_equals_the_model),
		cmocka_unit_test(wraps_invent_no_call),
		cmocka_unit_test(tsc_jumps_invent_no_call),
		cmocka_unit_test(large_skew_invents_no_call),
		cmocka_unit_test(small_skew_of_an_unstable_tsc_invents_no_call),
		cmocka_unit_test(garbage_gives_well_formed_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
