// SPDX-License-Identifier: MIT
#include "capture/overhead_choice.h"

#include <math.h>
#include <stdlib.h>

/* Aim below the limit: a sample is short, and misses some of the functions that are hot. */
#define HEADROOM 0.6
/* Where events seem to take all the time, their cost is overestimated. The next round corrects. */
#define OWN_SHARE_MIN 0.2
/* Fewer events than this in a sample say nothing about a function's rate. */
#define RARE_EVENTS 8
/* Muting a function that takes less than this share of the allowance would gain nothing. */
#define NEGLIGIBLE 0.002

/*
 * In multiples of the duration at which a call's own two events cost it just the limit.
 * Calls in between break the limit only if they nest deeply.
 */
#define SHORT_CALL 10
#define LONG_CALL 200

enum rank {
	RANK_SHORT,
	RANK_MEDIUM,
	RANK_NEVER
};

double tc_load_affordable(const struct tc_load *load)
{
	double cost = (double)load->events * load->event_ticks;

	if (!load->events)
		return INFINITY;
	return load->limit * fmax(load->cpu_ticks - cost, OWN_SHARE_MIN * load->cpu_ticks) / cost;
}

static enum rank rank_of(const struct tc_heat *heat, const struct tc_load *load)
{
	double unit = 2 * load->event_ticks / load->limit * (double)heat->timed_calls;

	if (heat->is_protected || heat->events < RARE_EVENTS ||
	    (double)heat->ticks >= LONG_CALL * unit)
		return RANK_NEVER;
	return (double)heat->ticks < SHORT_CALL * unit ? RANK_SHORT : RANK_MEDIUM;
}

static int compare_heat(const void *a, const void *b, void *load)
{
	const struct tc_heat *left = a, *right = b;
	int order = (int)rank_of(left, load) - (int)rank_of(right, load);

	if (order)
		return order;
	if (left->events != right->events)
		return left->events > right->events ? -1 : 1;
	return left->id < right->id ? -1 : 1;
}

size_t tc_overhead_choose(const struct tc_load *load, struct tc_heat *sample, size_t count)
{
	double affordable = tc_load_affordable(load), mutable = 0, fixed = 0, allowance;
	size_t chosen = 0;

	if (affordable >= 1 || !count)
		return 0;
	qsort_r(sample, count, sizeof(*sample), compare_heat, (void *)load);
	for (size_t i = 0; i < count; i++)
		*(rank_of(&sample[i], load) == RANK_NEVER ? &fixed :
							    &mutable) += (double)sample[i].events;
	allowance = HEADROOM * affordable * (mutable + fixed);
	/* If what must stay breaks the limit alone, silencing all the rest would not mend it. */
	allowance = fmax(allowance - fixed, allowance / 2);
	for (size_t i = 0; i<count &&mutable> allowance; i++) {
		struct tc_heat heat = sample[i];

		if (rank_of(&heat, load) == RANK_NEVER ||
		    (double)heat.events < NEGLIGIBLE * allowance)
			continue;
		mutable -= (double)heat.events;
		sample[i] = sample[chosen];
		sample[chosen++] = heat;
	}
	return chosen;
}
