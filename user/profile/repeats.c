// SPDX-License-Identifier: MIT
#include "profile/repeats.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define MAX_BYTES (16u << 20)

struct held {
	uint64_t count;
	uint32_t pid, nr_branches, nr_frames;
	uint16_t flags;
	uint64_t words[]; /* each branch's two ends, then the frames */
};

static int pass_held(struct tc_repeats *repeats, const struct held *held)
{
	struct tc_sample sample = { .pid = held->pid, .flags = held->flags, .count = held->count };
	const uint64_t *word = held->words;

	if (tc_array_reserve(&repeats->branches, held->nr_branches))
		return -ENOMEM;
	for (uint32_t i = 0; i < held->nr_branches; i++, word += 2)
		repeats->branches.items[i] = (struct tracecore_branch){ .from = word[0],
									.to = word[1] };
	sample.branches = repeats->branches.items;
	sample.nr_branches = held->nr_branches;
	sample.frames = word;
	sample.nr_frames = held->nr_frames;
	return repeats->pass(repeats->context, &sample);
}

int tc_repeats_flush(struct tc_repeats *repeats)
{
	int ret = 0;

	for (size_t i = 0; i < repeats->held.capacity && !ret; i++)
		if (repeats->held.entries[i].value)
			ret = pass_held(repeats, repeats->held.entries[i].value);
	tc_map_clear(&repeats->held, free);
	repeats->bytes = 0;
	return ret;
}

static int hold(struct tc_repeats *repeats, const struct tc_sample *sample, uint64_t hash,
		size_t size)
{
	struct held *held = malloc(sizeof(*held) + size);

	if (!held || tc_map_put(&repeats->held, hash, held)) {
		free(held);
		return -ENOMEM;
	}
	*held = (struct held){ sample->count, sample->pid, sample->nr_branches, sample->nr_frames,
			       sample->flags };
	memcpy(held->words, repeats->words.items, size);
	repeats->bytes += sizeof(*held) + size;
	return repeats->bytes > MAX_BYTES ? tc_repeats_flush(repeats) : 0;
}

int tc_repeats_add(struct tc_repeats *repeats, const struct tc_sample *sample)
{
	const size_t count = 2 * (size_t)sample->nr_branches + sample->nr_frames;
	const size_t size = count * sizeof(uint64_t);
	struct held *held;
	uint64_t *word, hash;

	if (tc_array_reserve(&repeats->words, count + 1))
		return -ENOMEM;
	word = repeats->words.items;
	for (uint32_t i = 0; i < sample->nr_branches; i++) {
		*word++ = sample->branches[i].from;
		*word++ = sample->branches[i].to;
	}
	for (uint32_t i = 0; i < sample->nr_frames; i++)
		*word++ = sample->frames[i];
	hash = XXH3_64bits(repeats->words.items, size) + sample->pid;
	held = tc_map_get(&repeats->held, hash);
	if (!held)
		return hold(repeats, sample, hash, size);
	if (held->pid != sample->pid || held->flags != sample->flags ||
	    held->nr_branches != sample->nr_branches || held->nr_frames != sample->nr_frames ||
	    memcmp(held->words, repeats->words.items, size) != 0)
		return repeats->pass(repeats->context, sample);
	held->count += sample->count;
	return 0;
}

void tc_repeats_release(struct tc_repeats *repeats)
{
	tc_map_clear(&repeats->held, free);
	free(repeats->words.items);
	free(repeats->branches.items);
}
