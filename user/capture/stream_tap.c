// SPDX-License-Identifier: MIT
/*
 * A stream stores an open block in pieces as it grows, each a block that decodes alone. So it
 * numbers blocks anew, and skips a number wherever the ring has overwritten some.
 */
#include "capture/stream_tap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "capture/stream_queue.h"

#define TASK_WORDS (1 + sizeof(struct tracecore_task) / 8)
#define STATE_WORDS_MASK 0xffffull

static bool is_type(uint64_t record, enum tracecore_type type)
{
	return tracecore_record_kind(record) == TRACECORE_EXTENDED &&
	       tracecore_extended_type(record) == type;
}

static size_t settled_words(const struct tracecore_block *block)
{
	const __u64 *words = (const __u64 *)block;
	const size_t count = tracecore_state_words(block->state);
	size_t end = TRACECORE_HEADER_WORDS;

	for (size_t at = end, next; at < count; at = next) {
		next = at + tc_record_words(words[at]);
		if (next <= count && !tc_record_is_erasable(words[at]))
			end = next;
	}
	return end;
}

/* Makes @header follow on from @block's first @count words. Returns their last task record, or 0. */
static size_t resume(struct tracecore_block *header, struct tracecore_block *block, size_t count,
		     uint64_t hz)
{
	const __u64 *words = (const __u64 *)block;
	struct tracecore_time anchor = { block->tsc, block->mono_ns };
	struct tc_block_end end;
	size_t task = 0;

	for (size_t at = TRACECORE_HEADER_WORDS; at < count; at += tc_record_words(words[at])) {
		if (is_type(words[at], TRACECORE_TASK) && at + TASK_WORDS <= count)
			task = at;
		else if (is_type(words[at], TRACECORE_CPU))
			header->cpu = tracecore_extended_arg(words[at]);
		else if (is_type(words[at], TRACECORE_TIME) && at + 2 < count)
			memcpy(&anchor, &words[at + 1], sizeof(anchor));
	}
	block->state = (block->state & ~STATE_WORDS_MASK) | count;
	end = tc_block_end(block);
	header->written_before += end.written;
	header->dropped_before += end.dropped;
	header->tsc = end.tsc;
	header->mono_ns = 0;
	if (anchor.mono_ns && end.tsc >= anchor.tsc)
		header->mono_ns = anchor.mono_ns + (uint64_t)(uint32_t)(end.tsc - anchor.tsc) *
							   TC_NS_PER_SECOND / hz;
	return task;
}

/* Copies the words from @at to @end, with the record at @task again before the first event. */
static size_t copy_records(__u64 *to, const __u64 *words, size_t at, size_t end, size_t task)
{
	size_t first = at, count;

	while (task && first < end &&
	       (tracecore_record_kind(words[first]) == TRACECORE_PAD ||
		is_type(words[first], TRACECORE_TIME)))
		first += tc_record_words(words[first]);
	first = MIN(first, end);
	count = first - at;
	memcpy(to, words + at, 8 * count);
	if (task && first < end && !is_type(words[first], TRACECORE_TASK)) {
		to[count] = tracecore_extended(TRACECORE_TASK, TASK_WORDS - 1, 0,
					       (uint32_t)words[first]);
		memcpy(to + count + 1, words + task + 1, sizeof(struct tracecore_task));
		count += TASK_WORDS;
	}
	memcpy(to + count, words + first, 8 * (end - first));
	return count + end - first;
}

static void push_block(struct tc_tap *tap, struct tc_stream_queue *queue,
		       struct tc_stream_item *item)
{
	if (!tap->track)
		tap->track = tc_queue_allocate(queue, sizeof(*tap->track));
	if (!tap->track) {
		free(item);
		return;
	}
	tap->stored_seq += 1 + tap->hole;
	tap->hole = false;
	((struct tracecore_block *)item->words)->seq = tap->stored_seq;
	item->track = tap->track;
	item->image = tap->image;
	item->description = tap->description;
	tc_queue_push(queue, item);
}

/* Queues what is new in @block below word @end. */
static void push_piece(struct tc_tap *tap, const struct tc_round *round,
		       struct tracecore_block *block, size_t end, uint16_t flags)
{
	const size_t at = tap->words ?: TRACECORE_HEADER_WORDS;
	const uint64_t state = block->state;
	const uint32_t rewound = tracecore_state_rewound(state);
	struct tracecore_block header = *block;
	struct tc_stream_item *item;
	size_t task = 0, count;

	if (end < at || (tap->words && end == at && rewound == tap->rewound && !flags))
		return;
	item = tc_queue_new_item(round->queue, TC_ITEM_BLOCK,
				 TRACECORE_HEADER_WORDS + TASK_WORDS + end - at);
	if (!item)
		return;
	if (tap->words)
		task = resume(&header, block, at, round->hz);
	block->state = state;
	count = copy_records(item->words + TRACECORE_HEADER_WORDS, (const __u64 *)block, at, end,
			     task);
	header.flags = flags;
	header.rewound_before += 2ull * tap->rewound;
	header.state = (uint64_t)(rewound - tap->rewound) << 32 | (TRACECORE_HEADER_WORDS + count);
	memcpy(item->words, &header, sizeof(header));
	push_block(tap, round->queue, item);
	tap->words = end;
	tap->rewound = rewound;
}

static void pass_block(struct tc_tap *tap, uint64_t seq)
{
	tap->seq = seq;
	tap->words = 0;
	tap->rewound = 0;
}

/* @copy is scratch. Unless it is @whole, its writer may add to it. */
static void take_block(struct tc_tap *tap, const struct tc_round *round,
		       struct tracecore_block *copy, bool whole)
{
	const uint64_t seq = copy->seq;
	struct tracecore_block *block;

	/* First, because a time record that prepare() adds would make erasable words look final. */
	if (!whole)
		copy->state = (copy->state & ~STATE_WORDS_MASK) | settled_words(copy);
	block = tap->prepare ? tap->prepare(tap->context, copy) : copy;
	if (!block)
		return;
	if (seq != tap->seq + 1) {
		pass_block(tap, seq - 1);
		tap->hole = true;
	}
	if (!whole) {
		push_piece(tap, round, block, tracecore_state_words(block->state), 0);
		return;
	}
	push_piece(tap, round, block, tracecore_state_words(block->state), block->flags);
	pass_block(tap, seq);
}

static bool has_room(const struct tc_tap *tap, struct tc_round *round)
{
	const bool room = tc_queue_has_room(round->queue, tap->track, round->kind == TC_ROUND_LAST);

	round->behind |= !room;
	return room;
}

bool tc_tap_is_due(const struct tc_tap *tap, const struct tc_round *round, uint64_t head)
{
	return head > tap->seq && (round->kind != TC_ROUND_SEALED || head - tap->seq > 1);
}

void tc_tap_live(struct tc_tap *tap, struct tc_round *round, const struct tc_snapshot *snapshot)
{
	const struct tracecore_ring *header = &snapshot->header;
	const uint64_t head = header->head;
	struct tracecore_block *copy;
	uint64_t waiting, seq;

	if (!tc_tap_is_due(tap, round, head))
		return;
	waiting = MIN(head - tap->seq, header->nr_blocks) - 1;
	round->fullness = MAX(round->fullness, (double)waiting / header->nr_blocks);
	copy = tc_queue_allocate(round->queue, header->block_size);
	if (!copy)
		return;
	for (seq = head - waiting; seq < head && has_room(tap, round); seq++) {
		if (tc_snapshot_copy_sealed(snapshot, seq, copy))
			take_block(tap, round, copy, true);
	}
	free(copy);
	if (seq == head && snapshot->open && round->kind != TC_ROUND_SEALED && has_room(tap, round))
		take_block(tap, round, snapshot->open, round->kind == TC_ROUND_LAST);
}

void tc_tap_ring(struct tc_tap *tap, struct tc_round *round, const void *ring, size_t size)
{
	const struct tracecore_ring *header = ring;
	struct tc_snapshot snapshot;

	/* A mere hint: the snapshot reads it again, in order. */
	if (!tc_tap_is_due(tap, round, __atomic_load_n(&header->head, __ATOMIC_RELAXED)))
		return;
	if (tc_snapshot_begin(&snapshot, ring, size) == -ENOMEM)
		round->queue->out_of_memory = true;
	tc_tap_live(tap, round, &snapshot);
	tc_snapshot_free(&snapshot);
}

bool tc_tap_ended(struct tc_tap *tap, struct tc_round *round, const struct tc_snapshot *copy)
{
	struct tracecore_block *scratch = tc_queue_allocate(round->queue, copy->header.block_size);
	const size_t count = tc_snapshot_nr_blocks(copy);
	size_t i;

	for (i = 0; scratch && i < count; i++) {
		const struct tracecore_block *block = tc_snapshot_block(copy, i);

		if (block->seq <= tap->seq)
			continue;
		if (!has_room(tap, round))
			break;
		memcpy(scratch, block, 8ul * tracecore_state_words(block->state));
		take_block(tap, round, scratch, true);
	}
	free(scratch);
	return i == count;
}

void tc_tap_skip_to(struct tc_tap *tap, struct tc_stream_queue *queue,
		    const struct tracecore_block *totals)
{
	struct tc_stream_item *item = tc_queue_new_item(queue, TC_ITEM_BLOCK,
							TRACECORE_HEADER_WORDS);
	struct tracecore_block header = *totals;

	if (!item)
		return;
	header.magic = TRACECORE_BLOCK_MAGIC;
	header.version = TRACECORE_FORMAT_VERSION;
	header.state = TRACECORE_HEADER_WORDS;
	header.owner = tap->description.tid;
	memcpy(item->words, &header, sizeof(header));
	tap->hole = true;
	push_block(tap, queue, item);
}

void tc_tap_close(struct tc_tap *tap, struct tc_stream_queue *queue)
{
	struct tc_stream_item *item = tap->track ? tc_queue_new_item(queue, TC_ITEM_TRACK_END, 0) :
						   NULL;

	if (item) {
		item->track = tap->track;
		tc_queue_push(queue, item);
	}
	tap->track = NULL;
}

bool tc_tap_lone_block(struct tc_round *round, const struct tc_trace_ring *description,
		       const struct tracecore_block *block, uint64_t lost)
{
	const size_t words = tracecore_state_words(block->state);
	struct tc_tap tap = { .description = *description, .hole = lost };
	struct tc_stream_item *item;

	if (!has_room(&tap, round))
		return false;
	item = tc_queue_new_item(round->queue, TC_ITEM_BLOCK, words);
	if (!item)
		return false;
	memcpy(item->words, block, 8 * words);
	((struct tracecore_block *)item->words)->written_before = lost;
	push_block(&tap, round->queue, item);
	tc_tap_close(&tap, round->queue);
	return true;
}
