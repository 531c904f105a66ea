// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/distribution.h"
#include "base/array.h"

#define MAX_VALUES 100000

static const uint32_t wanted[] = {
	0, TC_PERCENT, 50 * TC_PERCENT, 99 * TC_PERCENT, 999 * (TC_PERCENT / 10), 100 * TC_PERCENT,
};
static unsigned short seed[3] = { 1, 2, 3 };
static uint64_t values[MAX_VALUES];

static uint64_t random_bits(unsigned int bits)
{
	uint64_t high = (uint32_t)jrand48(seed), low = (uint32_t)jrand48(seed);

	return (high << 32 | low) >> (64 - bits);
}

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* Checks against the definition, on the sorted values. Returns the number of passes. */
static int check(size_t count, size_t limit)
{
	struct tc_percentiles set = { wanted, TC_ARRAY_SIZE(wanted), { .limit = limit } };
	struct tc_distribution distribution = { 0 };
	int passes = 1, ret;

	for (size_t i = 0; i < count; i++)
		assert_int_equal(tc_distribution_add(&distribution, values[i], &set), 0);
	assert_in_range(set.budget.used, 1, limit + 8192);
	for (; (ret = tc_distribution_settle(&distribution, &set)) > 0; passes++)
		for (size_t i = 0; i < count; i++)
			assert_false(tc_distribution_add_again(&distribution, values[i], &set));
	assert_int_equal(ret, 0);

	qsort(values, count, sizeof(values[0]), compare);
	assert_int_equal(distribution.min, values[0]);
	assert_int_equal(distribution.max, values[count - 1]);
	for (size_t i = 0; i < TC_ARRAY_SIZE(wanted); i++) {
		size_t rank = 1;

		while (rank * 100 * TC_PERCENT < count * wanted[i])
			rank++;
		assert_int_equal(tc_distribution_percentile(&distribution, i), values[rank - 1]);
	}
	tc_distribution_release(&distribution, &set);
	assert_int_equal(set.budget.used, 0);
	return passes;
}

static void percentiles_equal_sorting_with_any_budget(void **state)
{
	(void)state;
	for (unsigned int round = 0; round < 256; round++) {
		size_t count = 1 + random_bits(1 + round % 13);
		unsigned int width = 1 + round / 4;
		uint64_t base = round % 3 ? 0 : random_bits(64);

		for (size_t i = 0; i < count; i++)
			values[i] = base + (random_bits(width) >> (round % 5 ? 0 : i % width));
		check(count, round % 2 ? 0 : 70000);
	}
}

static void few_distinct_values_take_one_pass(void **state)
{
	(void)state;
	for (size_t i = 0; i < MAX_VALUES; i++)
		values[i] = random_bits(15) * 1000003;
	assert_int_equal(check(MAX_VALUES, 8 << 20), 1);
}

static void many_distinct_values_take_two_passes(void **state)
{
	(void)state;
	for (size_t i = 0; i < MAX_VALUES; i++)
		values[i] = random_bits(30);
	assert_int_equal(check(MAX_VALUES, 8 << 20), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_equal_sorting_with_any_budget),
		cmocka_unit_test(few_distinct_values_take_one_pass),
		cmocka_unit_test(many_distinct_values_take_two_passes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
