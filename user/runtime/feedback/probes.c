// SPDX-License-Identifier: MIT
/* What the inline functions reach: for each site, a table in which no two facts collide. */
#include <stdlib.h>

#include "runtime/feedback/recorder.h"

/* Of 64 random facts in 512 slots, none collide under one multiplier in 60. */
#define SLOTS_MAX 1024
#define TRIES 256
/* A thread can see more facts than a site lists, since later ones displace earlier. */
#define FACTS_MAX (2 * TC_FEEDBACK_FACTS_MAX)

struct slot {
	uint64_t tag; /* 0 in a free slot */
	uint64_t count;
};

struct tc_feedback_probe {
	uint64_t multiplier; /* odd, so that the tag tells the fact. 0 if there is no table */
	uint64_t mask, base; /* in words */
	struct slot *slots;  /* or NULL. A leak checker cannot follow @base */
};

_Static_assert(sizeof(struct tc_feedback_probe) == TC_FEEDBACK_SITE_WORDS * sizeof(uint64_t),
	       "the public header's layout");

/* Matches no tag of a site without a table. */
static const struct slot no_slot = { .tag = 1 };

/* What the public header multiplies, or 0 if other facts may have the same. */
static uint64_t sum_of(uint64_t key)
{
	const uint64_t left = tc_feedback_left(key), right = tc_feedback_right(key);

	return (left | right) & ~TC_FEEDBACK_EARLY_BITS ? 0 : left + 2 * right + 1;
}

static size_t size_of(const struct tc_feedback_probe *probe)
{
	return probe->slots ? probe->mask / 2 + 1 : 0;
}

static size_t index_of(const struct tc_feedback_probe *probe, uint64_t sum)
{
	return ((unsigned __int128)sum * probe->multiplier >> 64 & probe->mask) / 2;
}

/* Modulo 2^64, by Newton's method: each step doubles the bits that are right, from 3. */
static uint64_t inverse_of(uint64_t odd)
{
	uint64_t inverse = odd;

	for (int i = 0; i < 5; i++)
		inverse *= 2 - odd * inverse;
	return inverse;
}

static bool separates(const struct tc_feedback_probe *probe, const uint64_t *sums, size_t nr_sums)
{
	uint64_t taken[SLOTS_MAX / 64] = { 0 };

	for (size_t i = 0; i < nr_sums; i++) {
		const size_t at = index_of(probe, sums[i]);

		if (taken[at / 64] >> at % 64 & 1)
			return false;
		taken[at / 64] |= 1ull << at % 64;
	}
	return true;
}

/* Finds a multiplier, for a table no smaller than @probe's. */
static bool search(struct tc_feedback_probe *probe, const uint64_t *sums, size_t nr_sums)
{
	uint64_t random = probe->multiplier;

	for (size_t size = size_of(probe) ?: 1; size <= SLOTS_MAX; size *= 2) {
		probe->mask = 2 * (size - 1);
		for (int i = 0; size >= nr_sums && i < TRIES; i++) {
			random = random * 6364136223846793005u + 1442695040888963407u;
			/* A small one would put neighbouring sums in one slot. */
			probe->multiplier = random | 1ull << 63 | 1;
			if (separates(probe, sums, nr_sums))
				return true;
		}
	}
	return false;
}

/* Moves the site's facts to a table that has a slot for @sum too, or changes nothing. */
static void rebuild(struct tc_feedback_probe *probe, uint64_t sum)
{
	const uint64_t inverse = inverse_of(probe->multiplier);
	uint64_t sums[FACTS_MAX] = { sum }, counts[FACTS_MAX] = { 0 };
	struct slot *slots;
	const struct slot *old = probe->slots;
	struct tc_feedback_probe next = *probe;
	size_t nr_sums = 1;

	for (size_t i = 0; i < size_of(probe); i++) {
		if (!old[i].tag)
			continue;
		if (nr_sums == FACTS_MAX)
			return;
		sums[nr_sums] = old[i].tag * inverse;
		counts[nr_sums++] = old[i].count;
	}
	slots = search(&next, sums, nr_sums) ? calloc(next.mask / 2 + 1, sizeof(*slots)) : NULL;
	if (!slots)
		return;
	for (size_t i = 0; i < nr_sums; i++)
		slots[index_of(&next, sums[i])] = (struct slot){ sums[i] * next.multiplier,
								 counts[i] };
	free(probe->slots);
	next.slots = slots;
	next.base = (uintptr_t)slots / sizeof(uint64_t);
	*probe = next;
}

static bool grow(struct tc_feedback_probes *probes, size_t number)
{
	const size_t count = number + number / 4 + 16;
	struct tc_feedback_probe *sites = reallocarray(probes->sites, count, sizeof(*sites));

	if (!sites)
		return false;
	for (size_t i = probes->nr_sites; i < count; i++)
		sites[i] = (struct tc_feedback_probe){ .base = (uintptr_t)&no_slot /
							       sizeof(uint64_t) };
	*probes = (struct tc_feedback_probes){ sites, count };
	return true;
}

void tc_feedback_probes_add(struct tc_feedback_probes *probes, uint32_t id, uint64_t key)
{
	const size_t number = id / TC_FEEDBACK_SITE_WORDS;
	const uint64_t sum = sum_of(key);
	struct tc_feedback_probe *probe;
	struct slot *slot;

	if (!sum || (number >= probes->nr_sites && !grow(probes, number)))
		return;
	probe = &probes->sites[number];
	slot = probe->slots ? &probe->slots[index_of(probe, sum)] : NULL;
	if (!slot || slot->tag)
		rebuild(probe, sum);
	else
		slot->tag = sum * probe->multiplier;
}

uint64_t tc_feedback_probes_count(const struct tc_feedback_probes *probes, uint32_t id,
				  uint64_t key)
{
	const size_t number = id / TC_FEEDBACK_SITE_WORDS;
	const uint64_t sum = sum_of(key);
	const struct tc_feedback_probe *probe;
	const struct slot *slot;

	if (!sum || number >= probes->nr_sites || !probes->sites[number].slots)
		return 0;
	probe = &probes->sites[number];
	slot = &probe->slots[index_of(probe, sum)];
	if (slot->tag != sum * probe->multiplier)
		return 0;
	return __atomic_load_n(&slot->count, __ATOMIC_RELAXED);
}

void tc_feedback_probes_free(struct tc_feedback_probes *probes)
{
	for (size_t i = 0; i < probes->nr_sites; i++)
		free(probes->sites[i].slots);
	free(probes->sites);
}
