// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "capture/overhead_sample.h"

#define EVENT_TICKS 40

/* A program whose own work takes @own_ticks, and that has every event of @sample. */
static struct tc_load load_of(const struct tc_heat *sample, size_t count, double own_ticks)
{
	struct tc_load load = { .limit = 0.1, .event_ticks = EVENT_TICKS };

	for (size_t i = 0; i < count; i++)
		load.events += sample[i].events;
	load.cpu_ticks = own_ticks + (double)load.events * EVENT_TICKS;
	return load;
}

static struct tc_heat function(uint32_t id, uint64_t calls, uint64_t ticks_each)
{
	return (struct tc_heat){ id, 2 * calls, calls, calls * ticks_each, false };
}

static void nothing_is_muted_within_the_limit(void **state)
{
	struct tc_heat sample[] = { function(1, 1000, 50) };
	struct tc_load load = load_of(sample, 1, 801000);

	(void)state;
	assert_int_equal(tc_overhead_choose(&load, sample, 1), 0);
	load = load_of(sample, 1, 799000);
	assert_int_equal(tc_overhead_choose(&load, sample, 1), 1);
}

static void the_hottest_go_first_and_no_more_than_needed(void **state)
{
	struct tc_heat sample[] = { function(1, 100, 50), function(2, 5000, 50),
				    function(3, 9000, 50), function(4, 500, 50) };
	struct tc_load load = load_of(sample, 4, 1e6);

	(void)state;
	assert_int_equal(tc_overhead_choose(&load, sample, 4), 2);
	assert_int_equal(sample[0].id, 3);
	assert_int_equal(sample[1].id, 2);
}

static void a_short_function_goes_before_a_hotter_longer_one(void **state)
{
	struct tc_heat sample[] = { function(1, 900, 20000), function(2, 800, 50) };
	struct tc_load load = load_of(sample, 2, 1.3e6);

	(void)state;
	assert_int_equal(tc_overhead_choose(&load, sample, 2), 1);
	assert_int_equal(sample[0].id, 2);
}

static void protected_rare_and_long_functions_stay(void **state)
{
	struct tc_heat sample[] = { function(1, 90000, 50), function(2, 3, 50),
				    function(3, 5000, 1000000), function(4, 20000, 50),
				    function(5, 100, 50) };
	struct tc_load load = load_of(sample, 5, 3e6);

	(void)state;
	sample[0].is_protected = true;
	assert_int_equal(tc_overhead_choose(&load, sample, 5), 1);
	assert_int_equal(sample[0].id, 4);
}

/* The true cost of an event is up to 30% off the estimate, and call counts follow Zipf's law. */
static void a_few_rounds_bring_any_program_within_the_limit(void **state)
{
	unsigned int seed = 1;

	(void)state;
	for (int program = 0; program < 200; program++) {
		struct tc_heat functions[300], *sample = functions;
		size_t count = 1 + rand_r(&seed) % TC_ARRAY_SIZE(functions), chosen;
		double own = 1e7 * (1 + rand_r(&seed) % 100),
		       error = 0.7 + rand_r(&seed) % 60 / 100.0;
		struct tc_load load;
		int rounds = 0;

		for (size_t i = 0; i < count; i++)
			functions[i] = function(i, 1000000 / (i + 1), 50 + rand_r(&seed) % 2000);
		do {
			load = load_of(sample, count, own);
			load.cpu_ticks = own + (double)load.events * EVENT_TICKS * error;
			chosen = tc_overhead_choose(&load, sample, count);
			sample += chosen;
			count -= chosen;
		} while (chosen && ++rounds < 10);
		assert_in_range(rounds, 0, 3);
		assert_true((double)load.events * EVENT_TICKS <= 0.104 * own);
	}
}

static void a_sample_counts_and_times_the_calls_in_its_window(void **state)
{
	const uint64_t records[] = {
		tracecore_record(TRACECORE_ENTER, 7, 1), /* before the window */
		tracecore_record(TRACECORE_ENTER, 8, UINT32_MAX - 9),
		tracecore_extended(TRACECORE_ARG, 1, 0, 0),
		tracecore_record(TRACECORE_EXIT, 9, 0), /* a payload */
		tracecore_record(TRACECORE_EXIT, 8, 20),
		tracecore_record(TRACECORE_EXIT, 7, 90),
	};
	struct {
		struct tracecore_block header;
		uint64_t words[TC_ARRAY_SIZE(records)];
	} block = { .header.state = sizeof(block) / 8 };
	struct tc_sample sample = { 0 };

	(void)state;
	for (size_t i = 0; i < TC_ARRAY_SIZE(records); i++)
		block.words[i] = records[i];
	assert_int_equal(tc_sample_add(&sample, &block.header, TRACECORE_HEADER_WORDS + 1, false),
			 0);
	assert_int_equal(sample.functions.count, 2);
	assert_int_equal(sample.functions.items[0].id, 8);
	assert_int_equal(sample.functions.items[0].events, 2);
	assert_int_equal(sample.functions.items[0].ticks, 30);
	assert_int_equal(sample.functions.items[1].events, 1);
	assert_int_equal(sample.functions.items[1].timed_calls, 0);
	tc_sample_free(&sample);
}

/* Returns how many are muted when a hot measurement is followed by events @step ticks apart. */
static size_t muted_after_burst(uint32_t step)
{
	const struct tc_load burst = { 0.1, EVENT_TICKS, 1e6, 20000 };
	struct {
		struct tracecore_block header;
		uint64_t words[400];
	} block = { .header.state = sizeof(block) / 8 };
	struct tc_sample sample = { 0 };
	struct tc_load load;
	size_t chosen;

	/* The thread sleeps halfway. */
	for (uint32_t i = 0; i < TC_ARRAY_SIZE(block.words); i++)
		block.words[i] = tracecore_record(TRACECORE_ENTER + i % 2, 7,
						  i * step + i / 200 * 1000000000);
	assert_int_equal(tc_sample_add(&sample, &block.header, 0, false), 0);
	load = tc_sample_load(&sample, &burst);
	chosen = tc_overhead_choose(&load, sample.functions.items, sample.functions.count);
	tc_sample_free(&sample);
	return chosen;
}

static void a_calm_sample_does_not_pay_for_the_burst_before_it(void **state)
{
	(void)state;
	assert_int_equal(muted_after_burst(60), 1);
	assert_int_equal(muted_after_burst(3000), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_muted_within_the_limit),
		cmocka_unit_test(the_hottest_go_first_and_no_more_than_needed),
		cmocka_unit_test(a_short_function_goes_before_a_hotter_longer_one),
		cmocka_unit_test(protected_rare_and_long_functions_stay),
		cmocka_unit_test(a_few_rounds_bring_any_program_within_the_limit),
		cmocka_unit_test(a_sample_counts_and_times_the_calls_in_its_window),
		cmocka_unit_test(a_calm_sample_does_not_pay_for_the_burst_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
