// SPDX-License-Identifier: MIT
#include "profile/counters.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/order.h"

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* The pair's own slot, or the free one where it belongs. */
static struct tc_pair *find_slot(const struct tc_pairs *pairs, uint64_t from, uint64_t to)
{
	for (size_t i = (from * GOLDEN + to) * GOLDEN >> 32;; i++) {
		struct tc_pair *pair = &pairs->items[i & (pairs->capacity - 1)];

		if ((pair->from == from && pair->to == to) || !pair->count)
			return pair;
	}
}

__attribute__((noinline)) static int grow(struct tc_pairs *pairs)
{
	struct tc_pairs grown = { NULL, pairs->count, pairs->capacity ? 2 * pairs->capacity : 4 };

	grown.items = calloc(grown.capacity, sizeof(*grown.items));
	if (!grown.items)
		return -ENOMEM;
	for (size_t i = 0; i < pairs->capacity; i++)
		if (pairs->items[i].count)
			*find_slot(&grown, pairs->items[i].from,
				   pairs->items[i].to) = pairs->items[i];
	free(pairs->items);
	*pairs = grown;
	return 0;
}

int tc_pairs_add(struct tc_pairs *pairs, uint64_t from, uint64_t to, uint64_t count)
{
	struct tc_pair *pair;

	if (2 * pairs->count >= pairs->capacity && grow(pairs))
		return -ENOMEM;
	pair = find_slot(pairs, from, to);
	if (!pair->count) {
		pair->from = from;
		pair->to = to;
		pairs->count++;
	}
	if (__builtin_add_overflow(pair->count, count, &pair->count))
		pair->count = UINT64_MAX;
	return 0;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct tc_pair *a = left, *b = right;

	if (a->from != b->from)
		return a->from < b->from ? -1 : 1;
	return TC_ORDER(a->to, b->to);
}

void tc_pairs_sort(struct tc_pairs *pairs)
{
	size_t count = 0;

	for (size_t i = 0; count < pairs->count; i++)
		if (pairs->items[i].count)
			pairs->items[count++] = pairs->items[i];
	if (count)
		qsort(pairs->items, count, sizeof(*pairs->items), compare_pairs);
}

static void print_pairs(const struct tc_pairs *pairs, const char *link, uint64_t base, int indent,
			FILE *out)
{
	fprintf(out, "%*s%zu\n", indent, "", pairs->count);
	for (size_t i = 0; i < pairs->count; i++)
		fprintf(out, "%*s%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", indent, "",
			pairs->items[i].from - base, link, pairs->items[i].to - base,
			pairs->items[i].count);
}

void tc_counters_print(const struct tc_counters *counters, uint64_t base, int indent, FILE *out)
{
	print_pairs(&counters->ranges, "-", base, indent, out);
	print_pairs(&counters->branches, "->", base, indent, out);
}

void tc_counters_release(struct tc_counters *counters)
{
	free(counters->ranges.items);
	free(counters->branches.items);
	*counters = (struct tc_counters){ 0 };
}
