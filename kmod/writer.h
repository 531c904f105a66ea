/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The writer of one per-CPU ring: appending, rewinding and moving between blocks.
 *
 * It reads no clock and knows no tasks, so the unit tests compile this very code.
 * Callers serialise all calls on one writer. To record something, try the inline
 * fast path, and if it declines call tc_writer_prepare() and then a _put function.
 */
#ifndef TRACECORE_WRITER_H
#define TRACECORE_WRITER_H

#include <asm/barrier.h>
#include <linux/compiler.h>
#include <linux/types.h>

#include "uapi/ring.h"

#define TC_BLOCK_SIZE 4096u
#define TC_BLOCK_WORDS (TC_BLOCK_SIZE / 8)

struct tc_writer {
	struct tracecore_block *block; /* the open one; NULL before the first record */
	__u32 tsc_high, tsc_low;       /* the latest time seen */
	__u64 threshold;	       /* ticks */

	struct tracecore_ring *ring;
	struct tracecore_block *const *slots;
	__u32 next_slot;
	__u32 cpu;
	__u32 context_words; /* words of the open block that are no event's first */
	__u64 dropped;	     /* the sum of the loss records so far */
};

/* The moment and the task that tc_writer_prepare() makes room for. */
struct tc_writer_context {
	__u64 tsc;
	__u64 (*mono_ns)(void); /* called only for a new block or a time record */
	const struct tracecore_task *task;
	bool switched; /* the last record was not this task's, or it has left the CPU since */
};

/* @ring and the @nr_blocks @slots are zeroed, and outlive the writer. */
void tc_writer_init(struct tc_writer *w, struct tracecore_ring *ring,
		    struct tracecore_block *const *slots, __u32 nr_blocks, __u32 cpu,
		    __u64 threshold);

/* Writes the block header, time and task records that a record of @payload_bytes needs first. */
void tc_writer_prepare(struct tc_writer *w, const struct tc_writer_context *context,
		       __u32 payload_bytes);

/* After tc_writer_prepare(): an enter or an exit. */
void tc_writer_put_call(struct tc_writer *w, enum tracecore_kind kind, __u32 id);

/* An extended record, whose payload is @head (whole words) and then @data. */
struct tc_record {
	enum tracecore_type type;
	__u32 arg;
	const void *head, *data;
	__u32 head_size, data_size;
};

/* After tc_writer_prepare(). */
void tc_writer_put(struct tc_writer *w, const struct tc_record *record);

/* After tc_writer_prepare() for 8 bytes: notes that @events were dropped here. */
void tc_writer_put_loss(struct tc_writer *w, enum tracecore_loss cause, __u64 events);

/*
 * Records an enter or an exit for the task that wrote the last record, or rewinds
 * its call. Returns false, having done nothing, if tc_writer_prepare() is needed.
 */
static __always_inline bool tc_writer_try_call(struct tc_writer *w, enum tracecore_kind kind,
					       __u32 id, __u32 tsc_high, __u32 tsc_low)
{
	struct tracecore_block *block = w->block;
	__u64 *words = (__u64 *)block;
	const __u64 state = block->state;
	const __u64 position = tracecore_state_words(state);
	const __u64 enter = tracecore_record(TRACECORE_ENTER, id, tsc_low);

	if (unlikely(tsc_high != w->tsc_high || tsc_low < w->tsc_low))
		return false;
	w->tsc_low = tsc_low;

	/* One comparison says: the last word is an enter, of this function, and recent. */
	if (kind != TRACECORE_ENTER && enter - words[position - 1] < w->threshold &&
	    likely((__u32)words[position - 1] <= tsc_low)) {
		WRITE_ONCE(block->state, state + TRACECORE_STATE_REWOUND_ONE - 1);
		/* Before the word is reused. Pairs with the reader's second load of state. */
		smp_wmb();
		return true;
	}
	if (unlikely(position >= TC_BLOCK_WORDS))
		return false;
	WRITE_ONCE(words[position], enter + ((__u64)(kind - TRACECORE_ENTER) << 61));
	/* Pairs with the reader's first load of state. */
	smp_store_release(&block->state, state + 1);
	return true;
}

#endif /* TRACECORE_WRITER_H */
