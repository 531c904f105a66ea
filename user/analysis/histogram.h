/* SPDX-License-Identifier: MIT */
/*
 * Counts each distinct value. When there are too many it keeps only their leading bits,
 * so small values stay exact and large ones share buckets.
 */
#ifndef TC_ANALYSIS_HISTOGRAM_H
#define TC_ANALYSIS_HISTOGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tc_bucket {
	uint64_t low;
	uint64_t count; /* 0 in a free slot */
};

#define TC_HISTOGRAM_SMALL 4096

/* Counts by value. Adding touches only the low bytes, of which many histograms fit in the cache. */
struct tc_small_counts {
	uint8_t low[TC_HISTOGRAM_SMALL];
	uint64_t rest[TC_HISTOGRAM_SMALL];
};

/* Starts zeroed. */
struct tc_histogram {
	struct tc_small_counts *small; /* once it is busy */
	struct tc_bucket *buckets;     /* a hash table, until sorted */
	uint32_t capacity, used;
	uint32_t lost_bits; /* of 64: a bucket is known by the leading bits that remain */
};

/* What a set of histograms may take together. Each gets a few kilobytes regardless. */
struct tc_histogram_budget {
	size_t limit, used;
};

/* The bits in which the values in @value's bucket differ. */
static inline uint64_t tc_histogram_spread(const struct tc_histogram *histogram, uint64_t value)
{
	uint64_t below_top = UINT64_MAX >> 1 >> __builtin_clzll(value | 1);

	return below_top >> (63 - histogram->lost_bits);
}

static inline struct tc_bucket *tc_histogram_slot(const struct tc_histogram *histogram,
						  uint64_t low)
{
	uint32_t mask = histogram->capacity - 1;
	uint32_t slot = (uint32_t)((low * 0x9e3779b97f4a7c15 >> 32) * histogram->capacity >> 32);

	while (histogram->buckets[slot].low != low && histogram->buckets[slot].count)
		slot = (slot + 1) & mask;
	return &histogram->buckets[slot];
}

int tc_histogram_add_bucket(struct tc_histogram *histogram, uint64_t value,
			    struct tc_histogram_budget *budget);

static inline bool tc_histogram_try_add_small(struct tc_histogram *histogram, uint64_t value)
{
	struct tc_small_counts *small = histogram->small;

	if (value >= TC_HISTOGRAM_SMALL || !small)
		return false;
	if (!++small->low[value])
		small->rest[value] += UINT8_MAX + 1;
	return true;
}

/* Returns 0 or -ENOMEM. */
static inline int tc_histogram_add(struct tc_histogram *histogram, uint64_t value,
				   struct tc_histogram_budget *budget)
{
	if (tc_histogram_try_add_small(histogram, value))
		return 0;
	if (histogram->buckets) {
		struct tc_bucket *bucket;

		if (histogram->lost_bits)
			value &= ~tc_histogram_spread(histogram, value);
		bucket = tc_histogram_slot(histogram, value);
		if (bucket->count) {
			bucket->count++;
			return 0;
		}
	}
	return tc_histogram_add_bucket(histogram, value, budget);
}

/* Ends the adding, and readies the histogram for tc_histogram_find(). */
void tc_histogram_sort(struct tc_histogram *histogram);
/*
 * Finds the bucket of the *@rank-th smallest value, and makes *@rank count from that bucket's
 * start. Returns false if there are fewer values.
 */
bool tc_histogram_find(const struct tc_histogram *histogram, uint64_t *rank, uint64_t *low,
		       uint64_t *spread);
void tc_histogram_release(struct tc_histogram *histogram, struct tc_histogram_budget *budget);

#endif /* TC_ANALYSIS_HISTOGRAM_H */
