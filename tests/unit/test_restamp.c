// SPDX-License-Identifier: MIT
/* Restamped blocks, against a model of a TSC whose rate keeps changing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "capture/restamp.h"

#define HZ 3000000000ull
#define PERIOD_NS 250000000ull
#define FIRST_NS 4000000000ull
#define FIRST_TSC 0x1ffff0000ull

/* In odd periods, the TSC gains 400 ppm. */
static uint64_t model_tsc(uint64_t ns)
{
	const uint64_t since = ns - FIRST_NS, periods = since / PERIOD_NS;
	const uint64_t fast_ns = periods / 2 * PERIOD_NS + periods % 2 * (since % PERIOD_NS);

	return FIRST_TSC + 3 * since + 3 * fast_ns / 2500;
}

static void read_model(struct tc_restamp *restamp, uint64_t periods)
{
	for (uint64_t ns = FIRST_NS; ns <= FIRST_NS + periods * PERIOD_NS; ns += PERIOD_NS)
		assert_int_equal(
			tc_restamp_add(restamp, (struct tracecore_time){ model_tsc(ns), ns }), 0);
}

/* Fills a block with enters and one-word events, as BPF would. Returns their number. */
static size_t fill(__u64 *words, uint64_t *stamps, uint64_t longest_step_ns)
{
	uint64_t ns = FIRST_NS + lrand48() % PERIOD_NS;
	size_t at = TRACECORE_HEADER_WORDS, count = 0;
	struct tracecore_block *block = (void *)words;

	block->tsc = block->mono_ns = ns;
	for (; at + 5 <= TC_RESTAMP_BLOCK_WORDS; count++) {
		stamps[count] = ns + lrand48() % longest_step_ns;
		if ((stamps[count] ^ ns) >> 32) {
			words[at++] = tracecore_extended(TRACECORE_TIME, 2, 0, stamps[count]);
			words[at++] = stamps[count];
			words[at++] = stamps[count];
		}
		ns = stamps[count];
		words[at++] = count % 7 ? tracecore_record(TRACECORE_ENTER, count, ns) :
					  tracecore_extended(TRACECORE_WAKEUP, 1, 0, ns);
		if (count % 7 == 0)
			words[at++] = count;
	}
	block->state = 5 * TRACECORE_STATE_REWOUND_ONE + at;
	return count;
}

static void check_block(const struct tracecore_block *block, const uint64_t *stamps, size_t count)
{
	const __u64 *word = (const __u64 *)block + TRACECORE_HEADER_WORDS;
	uint64_t high = block->tsc >> 32;

	assert_int_equal(block->tsc, model_tsc(block->mono_ns));
	assert_int_equal(tracecore_state_rewound(block->state), 5);
	for (size_t i = 0; i < count; i++) {
		if (*word >> 32 == tracecore_extended(TRACECORE_TIME, 2, 0, 0) >> 32) {
			high = word[1] >> 32;
			word += 3;
		}
		assert_int_equal(high << 32 | (uint32_t)*word, model_tsc(stamps[i]));
		assert_int_equal(i % 7 ? tracecore_record_id(*word) : word[1], i);
		word += i % 7 ? 1 : 2;
	}
	assert_int_equal(word - (const __u64 *)block, tracecore_state_words(block->state));
}

static void follows_the_rate_across_carries_of_both_clocks(void **state)
{
	struct tc_restamp restamp = { .hz = HZ };

	(void)state;
	srand48(1);
	read_model(&restamp, 5000);
	for (unsigned int i = 0; i < 320; i++) {
		__u64 *words = calloc(TC_RESTAMP_BLOCK_WORDS, sizeof(*words));
		uint64_t stamps[TC_RESTAMP_BLOCK_WORDS];
		const size_t count = fill(words, stamps, 1ull << i % 32);

		check_block(tc_restamp_block(&restamp, (void *)words), stamps, count);
		free(words);
	}
	tc_restamp_free(&restamp);
}

static void a_long_capture_keeps_its_recent_readings_in_bounded_memory(void **state)
{
	const uint64_t periods = 5ull * TC_RESTAMP_READINGS_MAX;
	const uint64_t recent = FIRST_NS + (periods - 1000) * PERIOD_NS - 12345;
	struct tc_restamp restamp = { .hz = HZ };

	(void)state;
	read_model(&restamp, periods);
	assert_in_range(restamp.readings.count, 1, TC_RESTAMP_READINGS_MAX);
	assert_int_equal(tc_restamp_tsc(&restamp, recent), model_tsc(recent));
	assert_int_equal(tc_restamp_tsc(&restamp, FIRST_NS), FIRST_TSC);
	tc_restamp_free(&restamp);
}

static void a_suspend_does_not_stretch_the_calls_before_it(void **state)
{
	struct tc_restamp restamp = { .hz = HZ };

	(void)state;
	tc_restamp_add(&restamp, (struct tracecore_time){ 1000, FIRST_NS });
	tc_restamp_add(&restamp, (struct tracecore_time){ 3600 * HZ, FIRST_NS + PERIOD_NS });
	assert_int_equal(tc_restamp_tsc(&restamp, FIRST_NS + 100), 1300);
	tc_restamp_free(&restamp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_the_rate_across_carries_of_both_clocks),
		cmocka_unit_test(a_long_capture_keeps_its_recent_readings_in_bounded_memory),
		cmocka_unit_test(a_suspend_does_not_stretch_the_calls_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
