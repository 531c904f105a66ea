// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "decode/ordered.h"

/* The model lists a thread's items as they start, and hands each to the sink as it ends. */
struct model {
	struct tc_thread thread;
	TC_ARRAY(struct tc_item) started;
	TC_ARRAY(size_t) open;
	size_t replayed;
};

static const struct tc_function functions[] = { { .index = 0 }, { .index = 1 }, { .index = 700 } };
static unsigned short seed[3] = { 4, 5, 6 };
static char mark_data[2048];

static uint32_t below(uint32_t limit)
{
	return (uint32_t)nrand48(seed) % limit;
}

static uint64_t any_width(void)
{
	return (UINT64_MAX - below(1000)) >> below(64);
}

static void end_call(struct model *model, const struct tc_sink *sink)
{
	size_t index = model->open.items[--model->open.count];
	struct tc_call *call = &model->started.items[index].call;

	call->nr_inside = model->started.count - index - 1;
	assert_int_equal(sink->call(sink->context, call), 0);
}

static void start_item(struct model *model, const struct tc_sink *sink)
{
	struct tc_item item = { .depth = model->open.count };
	uint32_t choice = below(10);

	if (choice == 0) {
		item.kind = TC_ITEM_MARK;
		item.mark = (struct tc_mark){ .thread = &model->thread, .ts_ns = any_width() };
		item.mark.data = mark_data + below(1024);
		item.mark.size = below(1025);
		assert_int_equal(sink->mark(sink->context, &item.mark), 0);
	} else if (choice == 1) {
		item.kind = TC_ITEM_GAP;
		item.gap = (struct tc_gap){ .thread = &model->thread, .events = any_width() };
		assert_int_equal(sink->gap(sink->context, &item.gap), 0);
	} else {
		item.call.thread = &model->thread;
		item.call.function = &functions[below(3)];
		item.call.start_ns = any_width();
		item.call.dur_ns = any_width();
		item.call.self_ns = any_width();
		item.call.has_arg = below(2);
		item.call.arg = item.call.has_arg ? any_width() : 0;
		item.call.cpu = (uint32_t)any_width();
		item.call.flags = below(16);
		item.call.end = (enum tc_call_end)below(TC_END_OPEN + 1);
		assert_int_equal(tc_array_push(&model->open, model->started.count), 0);
	}
	assert_int_equal(tc_array_push(&model->started, item), 0);
}

static int compare_item(void *context, const struct tc_item *got)
{
	struct model *model = context;
	const struct tc_item *want = &model->started.items[model->replayed];

	assert_true(model->replayed++ < model->started.count);
	assert_int_equal(got->kind, want->kind);
	assert_int_equal(got->depth, want->depth);
	if (got->kind == TC_ITEM_CALL) {
		assert_memory_equal(&got->call, &want->call, offsetof(struct tc_call, has_arg) + 1);
	} else if (got->kind == TC_ITEM_MARK) {
		assert_int_equal(got->mark.ts_ns, want->mark.ts_ns);
		assert_int_equal(got->mark.size, want->mark.size);
		assert_memory_equal(got->mark.data, want->mark.data, want->mark.size);
	} else {
		assert_int_equal(got->gap.events, want->gap.events);
	}
	return 0;
}

static void check(uint32_t nr_threads, uint32_t steps, uint32_t percent_ends)
{
	struct model *models = calloc(nr_threads, sizeof(*models));
	struct tc_ordered *ordered;
	struct tc_error error;
	struct tc_sink sink;

	assert_non_null(models);
	assert_int_equal(tc_ordered_open(&ordered, &error), 0);
	sink = tc_ordered_sink(ordered);
	for (uint32_t i = 0; i < nr_threads; i++)
		models[i].thread.index = i;
	while (steps--) {
		struct model *model = &models[below(nr_threads)];

		if (model->open.count && below(100) < percent_ends)
			end_call(model, &sink);
		else
			start_item(model, &sink);
	}
	for (struct model *model = models; model < models + nr_threads; model++)
		while (model->open.count)
			end_call(model, &sink);
	for (struct model *model = models; model < models + nr_threads; model++) {
		assert_false(tc_ordered_replay(ordered, &model->thread, compare_item, model));
		assert_int_equal(model->replayed, model->started.count);
		free(model->started.items);
		free(model->open.items);
	}
	tc_ordered_close(ordered);
	free(models);
}

static void small_forests(void **state)
{
	(void)state;
	for (uint32_t steps = 0; steps < 200; steps++)
		check(3, steps, 50);
}

static void long_threads_spill(void **state)
{
	(void)state;
	check(2, 100000, 50);
}

static void deep_nesting(void **state)
{
	(void)state;
	check(1, 100000, 5);
}

static void thousands_of_threads_are_evicted(void **state)
{
	(void)state;
	check(5000, 400000, 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_forests),
		cmocka_unit_test(long_threads_spill),
		cmocka_unit_test(deep_nesting),
		cmocka_unit_test(thousands_of_threads_are_evicted),
	};

	for (size_t i = 0; i < sizeof(mark_data); i++)
		mark_data[i] = (char)below(256);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
