// SPDX-License-Identifier: MIT
#include "analysis/histogram.h"

#include <errno.h>
#include <stdlib.h>

#include "base/order.h"

#define FIRST_CAPACITY 4
#define BUSY_CAPACITY 16
#define SMALL_BYTES sizeof(struct tc_small_counts)
/* Values cut to two bits have 128 buckets, which fill a quarter of this: coarsening ends. */
#define ASSURED_CAPACITY 512
/* A larger table would miss the cache more than another pass costs. */
#define MAX_CAPACITY (1u << 17)
/* The first coarsening goes straight to this, and later ones lose a bit each. */
#define FIRST_LOST_BITS 44

static int rebuild(struct tc_histogram *histogram, uint32_t capacity, uint32_t lost_bits,
		   struct tc_histogram_budget *budget)
{
	struct tc_histogram next = {
		.small = histogram->small,
		.buckets = calloc(capacity, sizeof(struct tc_bucket)),
		.capacity = capacity,
		.lost_bits = lost_bits,
	};

	if (!next.buckets)
		return -ENOMEM;
	for (uint32_t i = 0; i < histogram->capacity; i++) {
		struct tc_bucket old = histogram->buckets[i], *bucket;

		if (!old.count)
			continue;
		if (old.low < TC_HISTOGRAM_SMALL && next.small) {
			next.small->rest[old.low] += old.count;
			continue;
		}
		old.low &= ~tc_histogram_spread(&next, old.low);
		bucket = tc_histogram_slot(&next, old.low);
		next.used += !bucket->count;
		bucket->low = old.low;
		bucket->count += old.count;
	}
	free(histogram->buckets);
	budget->used += (capacity - histogram->capacity) * sizeof(struct tc_bucket);
	*histogram = next;
	return 0;
}

static int make_room(struct tc_histogram *histogram, struct tc_histogram_budget *budget)
{
	uint32_t capacity = histogram->capacity;
	bool affordable = budget->used + capacity * sizeof(struct tc_bucket) <= budget->limit;
	int ret = 0;

	if (capacity == BUSY_CAPACITY && budget->used + SMALL_BYTES <= budget->limit / 2) {
		histogram->small = calloc(1, SMALL_BYTES);
		if (!histogram->small)
			return -ENOMEM;
		budget->used += SMALL_BYTES;
	}
	if (capacity < ASSURED_CAPACITY || (capacity < MAX_CAPACITY && affordable))
		return rebuild(histogram, capacity ? 2 * capacity : FIRST_CAPACITY,
			       histogram->lost_bits, budget);
	while (!ret && histogram->used > capacity / 8 * 3)
		ret = rebuild(histogram, capacity,
			      histogram->lost_bits ? histogram->lost_bits + 1 : FIRST_LOST_BITS,
			      budget);
	return ret;
}

int tc_histogram_add_bucket(struct tc_histogram *histogram, uint64_t value,
			    struct tc_histogram_budget *budget)
{
	struct tc_bucket *bucket;

	if (histogram->used >= histogram->capacity / 2) {
		int ret = make_room(histogram, budget);

		if (ret)
			return ret;
	}
	if (value < TC_HISTOGRAM_SMALL && histogram->small) {
		histogram->small->rest[value]++;
		return 0;
	}
	value &= ~tc_histogram_spread(histogram, value);
	bucket = tc_histogram_slot(histogram, value);
	histogram->used += !bucket->count;
	bucket->low = value;
	bucket->count++;
	return 0;
}

static int compare_buckets(const void *left, const void *right)
{
	const struct tc_bucket *a = left, *b = right;

	return TC_ORDER(a->low, b->low);
}

void tc_histogram_sort(struct tc_histogram *histogram)
{
	uint32_t used = 0;

	for (uint32_t i = 0; i < histogram->capacity; i++)
		if (histogram->buckets[i].count)
			histogram->buckets[used++] = histogram->buckets[i];
	if (used)
		qsort(histogram->buckets, used, sizeof(struct tc_bucket), compare_buckets);
}

bool tc_histogram_find(const struct tc_histogram *histogram, uint64_t *rank, uint64_t *low,
		       uint64_t *spread)
{
	for (uint64_t value = 0; histogram->small && value < TC_HISTOGRAM_SMALL; value++) {
		const uint64_t count = histogram->small->rest[value] + histogram->small->low[value];

		if (*rank <= count) {
			*low = value;
			*spread = 0;
			return true;
		}
		*rank -= count;
	}
	for (uint32_t i = 0; i < histogram->used; i++) {
		if (*rank <= histogram->buckets[i].count) {
			*low = histogram->buckets[i].low;
			*spread = tc_histogram_spread(histogram, *low);
			return true;
		}
		*rank -= histogram->buckets[i].count;
	}
	return false;
}

void tc_histogram_release(struct tc_histogram *histogram, struct tc_histogram_budget *budget)
{
	budget->used -= histogram->capacity * sizeof(struct tc_bucket);
	budget->used -= histogram->small ? SMALL_BYTES : 0;
	free(histogram->small);
	free(histogram->buckets);
	*histogram = (struct tc_histogram){ 0 };
}
