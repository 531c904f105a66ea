// SPDX-License-Identifier: MIT
/* Snapshots of a ring that the module's own writer is filling with a known series of calls. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

#include <cmocka.h>

#include "capture/snapshot.h"
#include "writer.h"

#define NR_BLOCKS 8
#define THRESHOLD 10
#define SHORT_CALL (1u << 28)
#define SHORT_DEPTH 3
#define ID_MASK (SHORT_CALL - 1)
#define TRAP_FLAG 0x100ull

/* Long call N has id N and holds nested short calls, which are erased unless a block ends. */
static struct {
	union {
		struct tracecore_ring header;
		uint64_t words[(1 + NR_BLOCKS) * TC_BLOCK_WORDS];
	} ring;
	struct tracecore_block *slots[NR_BLOCKS];
	struct tc_writer writer;
	uint64_t tsc;
	uint32_t long_events, short_events;
	unsigned int seed;
	int steps_per_trap; /* in sixteenths */
	bool stop;
} rig;

static __u64 mono_ns(void)
{
	return rig.tsc;
}

static void emit(uint32_t *events, uint32_t depth, uint32_t tag, uint64_t ticks)
{
	static const struct tracecore_task task = { .tid = 1, .pid = 1 };
	const enum tracecore_kind kind = *events / depth % 2 ? TRACECORE_EXIT : TRACECORE_ENTER;
	const uint32_t id = tag | ((*events)++ / depth / 2 & ID_MASK);
	const struct tc_writer_context context = { .tsc = rig.tsc += ticks,
						   .mono_ns = mono_ns,
						   .task = &task };

	if (rig.writer.block && tc_writer_try_call(&rig.writer, kind, id, rig.tsc >> 32, rig.tsc))
		return;
	tc_writer_prepare(&rig.writer, &context, 0);
	tc_writer_put_call(&rig.writer, kind, id);
}

static void step(void)
{
	if (rig.short_events % (2 * SHORT_DEPTH) || rand_r(&rig.seed) % 2)
		emit(&rig.short_events, SHORT_DEPTH, SHORT_CALL, 1);
	else
		emit(&rig.long_events, 1, 0, THRESHOLD);
}

static int reset(void **state)
{
	(void)state;
	memset(&rig, 0, sizeof(rig));
	for (size_t i = 0; i < NR_BLOCKS; i++)
		rig.slots[i] = (void *)&rig.ring.words[(i + 1) * TC_BLOCK_WORDS];
	tc_writer_init(&rig.writer, &rig.ring.header, rig.slots, NR_BLOCKS, 0, THRESHOLD);
	return 0;
}

static void fill_until(uint64_t head)
{
	while (rig.ring.header.head < head)
		step();
}

static void take(struct tc_snapshot *snapshot, uint64_t from_ns)
{
	assert_int_equal(tc_snapshot_begin(snapshot, &rig.ring, sizeof(rig.ring)), 0);
	assert_int_equal(tc_snapshot_complete(snapshot, from_ns), 0);
}

/* Numbers a long call's events as the writer did. Returns the last one's number, or @previous. */
static int64_t check_block(const struct tracecore_block *block, int64_t previous)
{
	const __u64 *words = (const __u64 *)block;
	const size_t end = tracecore_state_words(block->state);
	uint32_t tsc = (uint32_t)block->tsc;

	for (size_t at = TRACECORE_HEADER_WORDS; at < end; at++) {
		const enum tracecore_kind kind = tracecore_record_kind(words[at]);
		const uint32_t id = tracecore_record_id(words[at]);

		assert_true((int32_t)((uint32_t)words[at] - tsc) >= 0);
		tsc = (uint32_t)words[at];
		if (kind == TRACECORE_EXTENDED) {
			at += tracecore_extended_words(words[at]);
		} else if (id & SHORT_CALL) {
			/* Its enter lasts only among a block's last words. */
			assert_true(kind == TRACECORE_EXIT || at + SHORT_DEPTH >= end);
		} else {
			const int64_t number = 2 * (int64_t)id + (kind == TRACECORE_EXIT);

			assert_true(previous < 0 || number == previous + 1);
			previous = number;
		}
	}
	return previous;
}

/* Fails on a hole, or a torn or invented call. Returns the number of the last long event. */
static int64_t check(const struct tc_snapshot *snapshot)
{
	int64_t last = -1;

	for (size_t i = 0; i < tc_snapshot_nr_blocks(snapshot); i++) {
		const struct tracecore_block *block = tc_snapshot_block(snapshot, i);

		assert_int_equal(block->seq, tc_snapshot_block(snapshot, 0)->seq + i);
		last = check_block(block, last);
	}
	return last;
}

static void test_a_still_ring_is_copied_whole(void **state)
{
	const struct tc_clock clock = { .hz = 1000000000 };
	struct tc_snapshot snapshot;

	(void)state;
	for (uint64_t head = 0; head < 3ull * NR_BLOCKS; head++) {
		fill_until(head);
		while (head && (step(), rig.short_events % (2 * SHORT_DEPTH) != 1))
			;
		take(&snapshot, 0);
		assert_int_equal(tc_snapshot_nr_blocks(&snapshot),
				 head < NR_BLOCKS ? head : NR_BLOCKS);
		assert_int_equal(check(&snapshot) + 1, rig.long_events);
		assert_int_equal(tc_snapshot_end_ns(&snapshot, &clock), rig.tsc);
		tc_snapshot_free(&snapshot);
	}
}

static void test_blocks_that_ended_too_early_are_left_out(void **state)
{
	struct tc_snapshot snapshot;

	(void)state;
	fill_until(6);
	take(&snapshot, rig.slots[3]->mono_ns + 1);
	assert_int_equal(tc_snapshot_nr_blocks(&snapshot), 3);
	assert_int_equal(tc_snapshot_block(&snapshot, 0)->seq, 4);
	tc_snapshot_free(&snapshot);
}

static void test_a_wrap_during_the_copy_takes_the_oldest(void **state)
{
	struct tc_snapshot snapshot;

	(void)state;
	fill_until(20);
	assert_int_equal(tc_snapshot_begin(&snapshot, &rig.ring, sizeof(rig.ring)), 0);
	fill_until(23);
	assert_int_equal(tc_snapshot_complete(&snapshot, 0), 0);
	assert_int_equal(tc_snapshot_nr_blocks(&snapshot), NR_BLOCKS - 3);
	assert_int_equal(snapshot.open->seq, 20);
	check(&snapshot);
	tc_snapshot_free(&snapshot);
}

static void test_a_damaged_block_costs_only_itself(void **state)
{
	struct tc_snapshot snapshot;

	(void)state;
	fill_until(6);
	rig.slots[2]->state |= 0xffff;
	rig.slots[5]->magic = 0;
	take(&snapshot, 0);
	assert_int_equal(tc_snapshot_nr_blocks(&snapshot), 4);
	assert_int_equal(tc_snapshot_block(&snapshot, 1)->seq, 2);
	assert_int_equal(tc_snapshot_block(&snapshot, 2)->seq, 4);
	assert_int_equal(tc_snapshot_block(&snapshot, 3)->flags, TRACECORE_BLOCK_CUT);
	tc_snapshot_free(&snapshot);
}

static void check_headers(const struct tc_snapshot *snapshot)
{
	for (size_t i = 0; i < tc_snapshot_nr_blocks(snapshot); i++) {
		const struct tracecore_block *block = tc_snapshot_block(snapshot, i);

		assert_int_equal(block->magic, TRACECORE_BLOCK_MAGIC);
		assert_in_range(tracecore_state_words(block->state), TRACECORE_HEADER_WORDS,
				snapshot->header.block_size / 8);
		assert_true(!i || block->seq > tc_snapshot_block(snapshot, i - 1)->seq);
	}
}

static void test_scribbled_headers_give_sound_blocks_or_none(void **state)
{
	unsigned int seed = 1, refused = 0;

	for (int round = 0; round < 1000; round++) {
		struct tc_snapshot snapshot;

		reset(state);
		fill_until(1 + round % (NR_BLOCKS + 2));
		for (int i = 0; i < 6; i++) {
			const size_t page = rand_r(&seed) % (1 + NR_BLOCKS);

			((char *)&rig.ring)[page * TC_BLOCK_SIZE + rand_r(&seed) % 32] =
				(char)rand_r(&seed);
		}
		refused += tc_snapshot_begin(&snapshot, &rig.ring, sizeof(rig.ring)) == -EBADMSG;
		assert_int_equal(tc_snapshot_complete(&snapshot, 0), 0);
		check_headers(&snapshot);
		tc_snapshot_free(&snapshot);
	}
	assert_in_range(refused, 1, 999);
}

static void step_on_trap(int signal)
{
	(void)signal;
	for (int n = rig.steps_per_trap + rand_r(&rig.seed) % 16; n >= 16; n -= 16)
		step();
}

static __attribute__((noinline)) void set_single_step(bool on)
{
	__writeeflags(on ? __readeflags() | TRAP_FLAG : __readeflags() & ~TRAP_FLAG);
}

/* The trap flag lets the writer run between any two of the reader's instructions, on any CPU. */
static void test_a_writer_between_instructions_tears_nothing(void **state)
{
	const struct sigaction action = { .sa_handler = step_on_trap };
	unsigned int cut = 0, whole = 0;

	assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
	for (int round = 0; round < 72; round++) {
		struct tc_snapshot snapshot;
		int64_t before;
		int result;

		/* A trap is slow, so the block to copy is short. */
		reset(state);
		rig.seed = round;
		while (rig.long_events < 20)
			step();
		before = rig.long_events;
		rig.steps_per_trap = round % 12;
		set_single_step(true);
		result = tc_snapshot_begin(&snapshot, &rig.ring, sizeof(rig.ring));
		set_single_step(false);
		assert_int_equal(result ?: tc_snapshot_complete(&snapshot, 0), 0);
		/* All but a trailing enter of what was written before is there. */
		assert_true(check(&snapshot) + 2 >= before);
		if (tc_snapshot_block(&snapshot, tc_snapshot_nr_blocks(&snapshot) - 1)->flags)
			cut++;
		else
			whole++;
		tc_snapshot_free(&snapshot);
	}
	assert_true(cut && whole);
}

static void *write_until_stopped(void *unused)
{
	while (!__atomic_load_n(&rig.stop, __ATOMIC_RELAXED))
		step();
	return unused;
}

static void test_a_writer_in_another_thread_tears_nothing(void **state)
{
	uint64_t head = 0;
	pthread_t writer;

	(void)state;
	assert_int_equal(pthread_create(&writer, NULL, write_until_stopped, NULL), 0);
	for (int round = 0; round < 3000 || head < 3000; round++) {
		struct tc_snapshot snapshot;

		take(&snapshot, 0);
		check(&snapshot);
		head = snapshot.header.head;
		tc_snapshot_free(&snapshot);
	}
	__atomic_store_n(&rig.stop, true, __ATOMIC_RELAXED);
	pthread_join(writer, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_a_still_ring_is_copied_whole, reset),
		cmocka_unit_test_setup(test_blocks_that_ended_too_early_are_left_out, reset),
		cmocka_unit_test_setup(test_a_wrap_during_the_copy_takes_the_oldest, reset),
		cmocka_unit_test_setup(test_a_damaged_block_costs_only_itself, reset),
		cmocka_unit_test(test_scribbled_headers_give_sound_blocks_or_none),
		cmocka_unit_test_setup(test_a_writer_between_instructions_tears_nothing, reset),
		cmocka_unit_test_setup(test_a_writer_in_another_thread_tears_nothing, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
