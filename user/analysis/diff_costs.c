// SPDX-License-Identifier: MIT
/* The spread of one function's costs, in a fixed space. */
#include <math.h>

#include "analysis/diff_internal.h"

void tc_costs_add(struct tc_costs *costs, uint64_t ns)
{
	const unsigned int shift = 63 - TC_COST_BITS - __builtin_clzll(ns | 1u << TC_COST_BITS);
	uint64_t index = ((uint64_t)shift << TC_COST_BITS) + (ns >> shift);

	if (index >= TC_COST_BUCKETS)
		index = TC_COST_BUCKETS - 1;
	costs->buckets[index].count++;
	costs->buckets[index].sum += ns;
}

static uint64_t nr_trimmed(uint64_t count, enum tc_view view)
{
	if (view == TC_VIEW_QUIET)
		return count - (count + 9) / 10;
	return view == TC_VIEW_TYPICAL ? (count + 7) / 10 : 0;
}

/* A trimmed mean's variance comes from the values with the trimmed ones set to the last kept. */
struct tc_estimate tc_costs_estimate(const struct tc_costs *costs, uint64_t count,
				     enum tc_view view)
{
	const uint64_t trimmed = nr_trimmed(count, view);
	const double kept = (double)(count - trimmed);
	double left = kept, sum = 0, squares = 0, value = 0, mean;

	for (size_t i = 0; i < TC_COST_BUCKETS && left > 0; i++) {
		const double size = (double)costs->buckets[i].count, taken = fmin(size, left);

		if (!costs->buckets[i].count)
			continue;
		value = (double)costs->buckets[i].sum / size;
		sum += taken * value;
		squares += taken * value * value;
		left -= taken;
	}
	mean = fmax(sum / kept, 1);
	sum += (double)trimmed * value;
	squares += (double)trimmed * value * value;
	squares = fmax(squares - sum * sum / (double)count, 0);
	return (struct tc_estimate){ mean, squares / (kept * kept * mean * mean) };
}
