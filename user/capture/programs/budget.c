// SPDX-License-Identifier: MIT
/* Keeps all rings together within --budget, by dropping the blocks that ended first. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/order.h"
#include "capture/programs/state.h"

#define TICK_NS 50000000
/* Dropping this part more than is needed makes it rare. */
#define SLACK_DIVISOR 8

struct candidate {
	uint64_t end_tsc;
	struct tc_ring *ring;
	uint64_t seq;
	/* Of a block in a live ring. */
	uint64_t head;
	off_t offset;
};

typedef TC_ARRAY(struct candidate) candidate_list;

static uint64_t committed_bytes(const struct tc_ring *ring)
{
	struct stat status;

	return fstat(ring->fd, &status) ? 0 : status.st_blocks * 512ull;
}

static uint64_t used_bytes(const struct tc_programs *programs)
{
	const struct tc_ring *ring = TAILQ_FIRST(&programs->live);
	uint64_t bytes = programs->retired_bytes;

	for (; ring; ring = TAILQ_NEXT(ring, link))
		bytes += committed_bytes(ring);
	return bytes;
}

static bool read_ring(const struct tc_ring *ring, struct tracecore_ring *header)
{
	return pread(ring->fd, header, sizeof(*header), 0) == sizeof(*header);
}

/* The geometry is the one that we asked for, whatever the ring's header has become. */
static void list_live(const struct tc_programs *programs, struct tc_ring *ring,
		      candidate_list *list)
{
	const uint64_t block_size = programs->block_size, nr_blocks = programs->nr_blocks;
	const uint64_t first = ring->size - block_size * nr_blocks;
	struct candidate candidate = { .ring = ring };
	struct tracecore_ring header;
	struct tracecore_block block;

	if (!read_ring(ring, &header))
		return;
	candidate.head = header.head;
	for (uint64_t age = 0; age < MIN(header.head, nr_blocks); age++) {
		candidate.seq = header.head - age;
		candidate.offset = (off_t)(first + (candidate.seq - 1) % nr_blocks * block_size);
		if (pread(ring->fd, &block, sizeof(block), candidate.offset) != sizeof(block) ||
		    !block.seq)
			return;
		/* The open block stays. Each of the others ended when the next began. */
		if (age && tc_array_push(list, candidate))
			return;
		candidate.end_tsc = block.tsc;
	}
}

static void list_retired(struct tc_ring *ring, candidate_list *list)
{
	struct candidate candidate = { .ring = ring, .end_tsc = ring->end_tsc };

	for (size_t i = tc_snapshot_nr_blocks(&ring->copy); i--;) {
		const struct tracecore_block *block = tc_snapshot_block(&ring->copy, i);

		candidate.seq = block->seq;
		if (tc_array_push(list, candidate))
			return;
		candidate.end_tsc = MIN(candidate.end_tsc, block->tsc);
	}
}

static int compare_age(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->end_tsc != b->end_tsc)
		return a->end_tsc < b->end_tsc ? -1 : 1;
	return TC_ORDER(a->seq, b->seq);
}

/* Returns the bytes that it frees. */
static uint64_t punch(const struct tc_programs *programs, const struct candidate *block)
{
	struct tracecore_ring header;

	if (!read_ring(block->ring, &header))
		return 0;
	/* A busy writer has reached the slot, or is about to. */
	if (header.head != block->head && header.head + 2 - block->seq >= programs->nr_blocks)
		return 0;
	if (fallocate(block->ring->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, block->offset,
		      programs->block_size))
		return 0;
	return programs->block_size;
}

/* A retired ring has no more candidates than blocks, so none of them outlives it. */
static void drop_oldest(struct tc_programs *programs, uint64_t bytes)
{
	candidate_list list = { 0 };
	struct tc_ring *ring;
	uint64_t freed = 0;

	for (ring = TAILQ_FIRST(&programs->live); ring; ring = TAILQ_NEXT(ring, link))
		list_live(programs, ring, &list);
	for (ring = TAILQ_FIRST(&programs->retired); ring; ring = TAILQ_NEXT(ring, link))
		list_retired(ring, &list);
	if (list.count)
		qsort(list.items, list.count, sizeof(*list.items), compare_age);
	for (size_t i = 0; i < list.count && freed < bytes; i++) {
		const uint64_t before = programs->retired_bytes;

		if (list.items[i].head)
			freed += punch(programs, &list.items[i]);
		else
			tc_ring_drop_oldest(programs, list.items[i].ring);
		freed += before - programs->retired_bytes;
	}
	free(list.items);
}

static bool could_outgrow(const struct tc_programs *programs)
{
	const struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	return ring &&
	       programs->retired_bytes + programs->nr_live * ring->size > programs->budget_bytes;
}

static void tick(struct tc_watch *timer)
{
	if (tc_timer_take(timer))
		tc_programs_sweep(timer->context);
}

void tc_budget_watch(struct tc_programs *programs)
{
	if (programs->timer || !could_outgrow(programs))
		return;
	programs->timer = tc_loop_add_timer(programs->loop, tick, programs);
	if (programs->timer)
		tc_timer_every(programs->timer, TICK_NS);
}

void tc_budget_enforce(struct tc_programs *programs)
{
	const uint64_t budget = programs->budget_bytes;
	const uint64_t used = used_bytes(programs);

	if (used > budget)
		drop_oldest(programs, used - budget + budget / SLACK_DIVISOR);
	if (programs->timer && !could_outgrow(programs)) {
		tc_loop_remove(programs->loop, programs->timer);
		programs->timer = NULL;
	}
	tc_budget_watch(programs);
}
