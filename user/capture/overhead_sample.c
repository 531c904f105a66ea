// SPDX-License-Identifier: MIT
#include "capture/overhead_sample.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* Keeping every call slows the program, so a sample looks calmer than it is, by up to this. */
#define SAMPLE_SLOWDOWN 2

static struct tc_heat *get_heat(struct tc_sample *sample, uint32_t id)
{
	uintptr_t place = (uintptr_t)tc_map_get(&sample->places, id);

	if (!place) {
		place = sample->functions.count + 1;
		if (tc_array_push(&sample->functions, (struct tc_heat){ .id = id }) ||
		    tc_map_put(&sample->places, id, (void *)place))
			return NULL;
	}
	return &sample->functions.items[place - 1];
}

static int add_event(struct tc_sample *sample, uint64_t record)
{
	struct tc_heat *heat = get_heat(sample, tracecore_record_id(record));

	if (!heat)
		return -ENOMEM;
	heat->events++;
	sample->events++;
	if (sample->last)
		sample->busy_ticks += MIN((uint32_t)(record - sample->last), TC_SAMPLE_PAUSE_TICKS);
	sample->last = record;
	if (tracecore_record_kind(record) == TRACECORE_ENTER) {
		if (sample->depth < TC_SAMPLE_DEPTH)
			sample->enters[sample->depth] = record;
		sample->depth++;
	} else if (sample->depth && --sample->depth < TC_SAMPLE_DEPTH &&
		   tracecore_record_id(sample->enters[sample->depth]) == heat->id) {
		heat->timed_calls++;
		heat->ticks += (uint32_t)(record - sample->enters[sample->depth]);
	}
	return 0;
}

int tc_sample_add(struct tc_sample *sample, const struct tracecore_block *block, uint32_t from,
		  bool follows)
{
	const __u64 *words = (const __u64 *)block;
	const uint32_t end = tracecore_state_words(block->state);
	int ret = 0;

	if (!follows)
		sample->depth = sample->last = 0;
	/* Rewinding may have moved the records' boundaries since @from was one of them. */
	for (uint32_t at = TRACECORE_HEADER_WORDS; at < end && !ret; at++) {
		const enum tracecore_kind kind = tracecore_record_kind(words[at]);

		if (kind == TRACECORE_EXTENDED)
			at += tracecore_extended_words(words[at]);
		else if (kind != TRACECORE_PAD && at >= from)
			ret = add_event(sample, words[at]);
	}
	return ret;
}

struct tc_load tc_sample_load(const struct tc_sample *sample, const struct tc_load *measured)
{
	struct tc_load own = *measured;

	own.events = sample->events;
	own.cpu_ticks = (double)sample->busy_ticks / SAMPLE_SLOWDOWN;
	return tc_load_affordable(&own) > tc_load_affordable(measured) ? own : *measured;
}

void tc_sample_free(struct tc_sample *sample)
{
	free(sample->functions.items);
	tc_map_clear(&sample->places, NULL);
}
