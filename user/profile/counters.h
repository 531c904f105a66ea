/* SPDX-License-Identifier: MIT */
/* Counts of pairs of addresses: ranges that ran, and branches that were taken. */
#ifndef TC_PROFILE_COUNTERS_H
#define TC_PROFILE_COUNTERS_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct tc_pair {
	uint64_t from, to; /* a range's first and last instruction */
	uint64_t count;
};

/* A hash table that starts zeroed, and small. Release it with free(pairs.items). */
struct tc_pairs {
	struct tc_pair *items;
	size_t count, capacity;
};

/* @count is not 0. Returns 0 or -ENOMEM. */
int tc_pairs_add(struct tc_pairs *pairs, uint64_t from, uint64_t to, uint64_t count);
/* Turns the table into an array of pairs->count items in rising order. It ends all adding. */
void tc_pairs_sort(struct tc_pairs *pairs);

struct tc_counters {
	struct tc_pairs ranges, branches;
};

/* Prints sorted counters in llvm-profgen's unsymbolized form, with @base off each address. */
void tc_counters_print(const struct tc_counters *counters, uint64_t base, int indent, FILE *out);
void tc_counters_release(struct tc_counters *counters);

#endif /* TC_PROFILE_COUNTERS_H */
