// SPDX-License-Identifier: MIT
/*
 * A model writer fills a ring at random while a tap follows it. Every block that the tap gives
 * must decode alone to the model's own events: with their task, their CPU and their whole TSC.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "capture/stream_queue.h"
#include "capture/stream_tap.h"

#define BLOCK_WORDS 64
#define NR_BLOCKS 4
#define TASK_PAYLOAD 4
/* A time, a task and a CPU record, and the event. */
#define STEP_WORDS (3 + 1 + TASK_PAYLOAD + 1 + 1)
#define NR_STEPS 4000
#define NR_SEEDS 50

struct event {
	uint64_t tsc;
	uint32_t head, tid, cpu;
};

static struct model {
	struct tracecore_ring ring;
	__u64 slots[NR_BLOCKS][BLOCK_WORDS];
	struct tracecore_block *block;
	struct event now, told; /* what the open block has said so far */
	struct event events[NR_STEPS];
	uint64_t nr_events, rewound;
	bool erasable;
	unsigned int seed;
} model;

static bool one_in(int chances)
{
	return rand_r(&model.seed) % chances == 0;
}

static void put(uint64_t word)
{
	((__u64 *)model.block)[tracecore_state_words(model.block->state++)] = word;
}

static void advance(void)
{
	model.block = (struct tracecore_block *)model.slots[model.ring.head++ % NR_BLOCKS];
	*model.block = (struct tracecore_block){ .magic = TRACECORE_BLOCK_MAGIC,
						 .version = TRACECORE_FORMAT_VERSION,
						 .seq = model.ring.head,
						 .state = TRACECORE_HEADER_WORDS,
						 .tsc = model.now.tsc,
						 .cpu = model.now.cpu,
						 .written_before = model.nr_events,
						 .rewound_before = model.rewound };
	model.told = model.now;
	model.told.tid = 0;
}

static void tell_context(void)
{
	const struct event *now = &model.now;

	if (!model.block || tracecore_state_words(model.block->state) + STEP_WORDS > BLOCK_WORDS)
		advance();
	if (now->tsc >> 32 != model.told.tsc >> 32) {
		put(tracecore_extended(TRACECORE_TIME, 2, 0, now->tsc));
		put(now->tsc);
		put(0);
	}
	if (now->tid != model.told.tid) {
		put(tracecore_extended(TRACECORE_TASK, TASK_PAYLOAD, 0, now->tsc));
		for (int i = 0; i < TASK_PAYLOAD; i++)
			put(now->tid);
	}
	if (now->cpu != model.told.cpu)
		put(tracecore_extended(TRACECORE_CPU, 0, now->cpu, now->tsc));
	model.told = *now;
}

static void step(uint32_t id)
{
	uint64_t record;

	if (model.erasable && one_in(2)) {
		model.block->state += TRACECORE_STATE_REWOUND_ONE - 1;
		model.nr_events--;
		model.rewound += 2;
		model.erasable = false;
		return;
	}
	model.now.tsc += 1 + (one_in(10) ? rand_r(&model.seed) : 0);
	model.now.tid += one_in(12);
	model.now.cpu += one_in(12);
	tell_context();
	model.erasable = one_in(2);
	record = tracecore_record(model.erasable ? TRACECORE_ENTER : TRACECORE_EXIT, id,
				  model.now.tsc);
	put(record);
	model.now.head = record >> 32;
	model.events[model.nr_events++] = model.now;
}

/* Returns the number of the event after the block's last. */
static uint64_t check_block(const struct tracecore_block *block)
{
	struct event seen = { .tsc = block->tsc, .cpu = block->cpu };
	const __u64 *words = (const __u64 *)block;
	uint64_t next = block->written_before;

	for (size_t at = TRACECORE_HEADER_WORDS; at < tracecore_state_words(block->state); at++) {
		const enum tracecore_type type = tracecore_extended_type(words[at]);

		if (tracecore_record_kind(words[at]) != TRACECORE_EXTENDED) {
			assert_true(next < model.nr_events);
			assert_int_equal(words[at] >> 32, model.events[next].head);
			assert_int_equal(seen.tsc >> 32 << 32 | (uint32_t)words[at],
					 model.events[next].tsc);
			assert_int_equal(seen.tid, model.events[next].tid);
			assert_int_equal(seen.cpu, model.events[next++].cpu);
			continue;
		}
		if (type == TRACECORE_TIME)
			seen.tsc = words[at + 1];
		else if (type == TRACECORE_TASK)
			seen.tid = words[at + 1];
		else
			seen.cpu = tracecore_extended_arg(words[at]);
		at += tracecore_extended_words(words[at]);
	}
	return next;
}

/* Returns the number of holes. */
static size_t check_queue(struct tc_stream_queue *queue)
{
	uint64_t seq = 0, next = 0, rewound = 0;
	struct tc_stream_item *item;
	size_t holes = 0;

	queue->closed = true;
	while ((item = tc_queue_pop(queue))) {
		const struct tracecore_block *block = (const void *)item->words;

		if (block->seq == seq + 1) {
			assert_int_equal(block->written_before, next);
			assert_int_equal(block->rewound_before, rewound);
		} else {
			assert_true(block->seq > seq && block->written_before >= next);
			holes++;
		}
		seq = block->seq;
		next = check_block(block);
		rewound = block->rewound_before + 2ull * tracecore_state_rewound(block->state);
		tc_queue_done(queue, item);
	}
	assert_int_equal(next, model.nr_events);
	assert_int_equal(rewound, model.rewound);
	return holes;
}

static size_t follow(unsigned int seed, int steps_per_look, bool regular)
{
	struct tc_stream_queue queue;
	struct tc_round round = { .queue = &queue, .hz = 1 };
	struct tc_tap tap = { 0 };
	size_t holes;

	model = (struct model){ .ring = { .magic = TRACECORE_RING_MAGIC,
					  .version = TRACECORE_FORMAT_VERSION,
					  .block_size = 8 * BLOCK_WORDS,
					  .nr_blocks = NR_BLOCKS,
					  .first_block = offsetof(struct model, slots) },
				.now.tid = 1,
				.seed = seed };
	tc_queue_init(&queue);
	for (int i = 1; i <= NR_STEPS; i++) {
		step(i);
		round.kind = one_in(3) ? TC_ROUND_SEALED : TC_ROUND_FLUSH;
		if (regular ? i % steps_per_look == 0 : one_in(steps_per_look))
			tc_tap_ring(&tap, &round, &model, sizeof(model));
	}
	round.kind = TC_ROUND_LAST;
	tc_tap_ring(&tap, &round, &model, sizeof(model));
	holes = check_queue(&queue);
	free(tap.track);
	return holes;
}

static void a_tap_that_keeps_up_has_every_event_once(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < NR_SEEDS; seed++)
		assert_int_equal(follow(seed, 1 + (int)seed % 9, true), 0);
}

static void a_tap_that_is_lapped_leaves_holes_that_count_its_losses(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < NR_SEEDS; seed++)
		assert_true(follow(seed, 150, false) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tap_that_keeps_up_has_every_event_once),
		cmocka_unit_test(a_tap_that_is_lapped_leaves_holes_that_count_its_losses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
