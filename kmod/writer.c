// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ring writer's slow paths. uapi/ring.h describes the protocol. */
#include <linux/string.h>

#include "writer.h"

/* A record's first word, its payload, and the padding that may follow. */
#define RECORD_WORDS(payload_bytes) (1 + ((payload_bytes) + 7) / 8 + 1)
#define CONTEXT_WORDS \
	(RECORD_WORDS(sizeof(struct tracecore_time)) + RECORD_WORDS(sizeof(struct tracecore_task)))

/* Far fewer calls than this fit between two time records, so the count cannot wrap. */
#define REWOUND_PER_BLOCK_MAX (1u << 31)

void tc_writer_init(struct tc_writer *w, struct tracecore_ring *ring,
		    struct tracecore_block *const *slots, __u32 nr_blocks, __u32 cpu,
		    __u64 threshold)
{
	*ring = (struct tracecore_ring){
		.magic = TRACECORE_RING_MAGIC,
		.version = TRACECORE_FORMAT_VERSION,
		.block_size = TC_BLOCK_SIZE,
		.nr_blocks = nr_blocks,
		.first_block = TC_BLOCK_SIZE,
	};
	*w = (struct tc_writer){
		/* The fast path's subtraction must not reach into the id. */
		.threshold = threshold >> 32 ? 1ull << 32 : threshold,
		.ring = ring,
		.slots = slots,
		.cpu = cpu,
	};
}

static void open_block(struct tc_writer *w, const struct tc_writer_context *context)
{
	const struct tracecore_block *last = w->block;
	struct tracecore_block *block = w->slots[w->next_slot];
	const __u64 seq = w->ring->head + 1;

	WRITE_ONCE(block->seq, 0);
	/* Before the slot changes. Pairs with the reader's second load of seq. */
	smp_wmb();
	block->magic = TRACECORE_BLOCK_MAGIC;
	block->version = TRACECORE_FORMAT_VERSION;
	block->state = TRACECORE_HEADER_WORDS;
	block->tsc = context->tsc;
	block->mono_ns = context->mono_ns();
	block->owner = w->cpu;
	block->cpu = w->cpu;
	block->dropped_before = w->dropped;
	if (last) {
		block->written_before = last->written_before + tracecore_state_words(last->state) -
					w->context_words;
		block->rewound_before = last->rewound_before +
					2ull * tracecore_state_rewound(last->state);
	}
	/* These pair with the reader's first load of seq, and with its load of head. */
	smp_store_release(&block->seq, seq);
	smp_store_release(&w->ring->head, seq);

	w->block = block;
	w->context_words = TRACECORE_HEADER_WORDS;
	if (++w->next_slot == w->ring->nr_blocks)
		w->next_slot = 0;
}

void tc_writer_put(struct tc_writer *w, const struct tc_record *record)
{
	const __u32 payload = (record->head_size + record->data_size + 7) / 8;
	const __u64 state = w->block->state;
	__u64 *words = (__u64 *)w->block + tracecore_state_words(state);
	__u32 length = 1 + payload;

	words[payload] = 0;
	words[0] = tracecore_extended(record->type, payload, record->arg, w->tsc_low);
	if (record->head_size)
		memcpy(&words[1], record->head, record->head_size);
	if (record->data_size)
		memcpy(&words[1 + record->head_size / 8], record->data, record->data_size);
	if (tracecore_record_kind(words[payload]) == TRACECORE_ENTER)
		words[length++] = 0;

	w->context_words += length - (record->type >= TRACECORE_FIRST_EVENT);
	/* Pairs with the reader's first load of state. */
	smp_store_release(&w->block->state, state + length);
}

static void put_context(struct tc_writer *w, enum tracecore_type type, __u32 arg,
			const void *payload, __u32 size)
{
	const struct tc_record record = {
		.type = type, .arg = arg, .head = payload, .head_size = size
	};

	tc_writer_put(w, &record);
}

static bool has_room(const struct tc_writer *w, __u32 words)
{
	return w->block && tracecore_state_words(w->block->state) + words <= TC_BLOCK_WORDS &&
	       tracecore_state_rewound(w->block->state) < REWOUND_PER_BLOCK_MAX;
}

void tc_writer_prepare(struct tc_writer *w, const struct tc_writer_context *context,
		       __u32 payload_bytes)
{
	const bool backward = context->tsc < ((__u64)w->tsc_high << 32 | w->tsc_low);
	const bool carried = context->tsc >> 32 != w->tsc_high;
	const bool fresh = !has_room(w, CONTEXT_WORDS + RECORD_WORDS(payload_bytes));

	w->tsc_high = context->tsc >> 32;
	w->tsc_low = (__u32)context->tsc;
	if (fresh)
		open_block(w, context);
	if (backward || (carried && !fresh)) {
		const struct tracecore_time time = { context->tsc, context->mono_ns() };

		put_context(w, TRACECORE_TIME, backward ? TRACECORE_TIME_BACKWARD : 0, &time,
			    sizeof(time));
	}
	if (fresh || context->switched)
		put_context(w, TRACECORE_TASK, 0, context->task, sizeof(*context->task));
}

void tc_writer_put_call(struct tc_writer *w, enum tracecore_kind kind, __u32 id)
{
	tc_writer_try_call(w, kind, id, w->tsc_high, w->tsc_low);
}

void tc_writer_put_loss(struct tc_writer *w, enum tracecore_loss cause, __u64 events)
{
	put_context(w, TRACECORE_LOST, cause, &events, sizeof(events));
	w->dropped += events;
}
