// SPDX-License-Identifier: MIT
/*
 * Looks into live rings for --max-overhead. The writer goes on meanwhile, so a reading can be
 * torn. That can skew a choice, but never the trace.
 */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture/overhead_sample.h"
#include "capture/programs/state.h"

/* Of each ring's newest blocks. */
#define SAMPLE_BYTES (512u << 10)

/* The geometry is the one that we asked for, whatever the ring's header has become. */
static bool read_block(const struct tc_programs *programs, const struct tc_ring *ring, uint64_t seq,
		       struct tracecore_block *block, size_t size)
{
	const uint64_t from_end = programs->nr_blocks - (seq - 1) % programs->nr_blocks;
	const off_t offset = (off_t)(ring->size - from_end * programs->block_size);

	return seq && pread(ring->fd, block, size, offset) == (ssize_t)size && block->seq == seq &&
	       tracecore_state_words(block->state) <= programs->block_size / 8;
}

uint64_t tc_gauge_advance(const struct tc_programs *programs, struct tc_ring *ring)
{
	const uint64_t before = ring->gauge.events;
	struct tracecore_ring header;
	struct tracecore_block block;

	if (pread(ring->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    !read_block(programs, ring, header.head, &block, sizeof(block)))
		return 0;
	ring->gauge.seq = block.seq;
	ring->gauge.words = tracecore_state_words(block.state);
	/* The open block's words stand in for its events, so the sum can step back a little. */
	ring->gauge.events = MAX(before, block.written_before + block.rewound_before +
						 2ull * tracecore_state_rewound(block.state) +
						 ring->gauge.words);
	return ring->gauge.events - before;
}

int tc_gauge_sample(const struct tc_programs *programs, const struct tc_ring *ring,
		    struct tc_sample *sample)
{
	const struct tc_gauge *from = &ring->window, *to = &ring->gauge;
	const uint64_t count = MIN(to->seq - from->seq + 1, SAMPLE_BYTES / programs->block_size);
	struct tracecore_block *block;
	bool follows = false;
	int result = 0;

	if (to->events == from->events)
		return 0;
	block = malloc(programs->block_size);
	if (!block)
		return -ENOMEM;
	for (uint64_t i = 0; i < count && !result; i++) {
		const uint64_t seq = to->seq - count + 1 + i;
		const bool sound = read_block(programs, ring, seq, block, programs->block_size);

		if (sound)
			result = tc_sample_add(sample, block, seq == from->seq ? from->words : 0,
					       follows);
		follows = sound;
	}
	free(block);
	return result;
}
