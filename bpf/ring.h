/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Appending to a CPU's ring, by the protocol of uapi/ring.h. Only the ring's owner calls these.
 *
 * x86 keeps stores in order, so a compiler barrier makes a release. No payload written here can
 * end in a word that reads as an enter, so none needs padding.
 */
#ifndef TC_BPF_RING_H
#define TC_BPF_RING_H

#include "kernel.h"
#include "state.h"

/* A time, a task and a loss record, the task record again, and the largest event. */
#define TC_EVENT_WORDS_MAX (3 + 5 + 2 + 5 + 1 + TC_BPF_PAYLOAD_WORDS)
/* Far fewer calls than this fit between two time records, so the count cannot wrap. */
#define TC_REWOUND_PER_BLOCK_MAX (1u << 31)

union tc_page {
	struct tracecore_ring ring;
	struct tracecore_block block;
	__u64 words[TC_BPF_BLOCK_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(union tc_page));
} tc_pages SEC(".maps");

static __always_inline union tc_page *tc_page(__u32 index)
{
	return bpf_map_lookup_elem(&tc_pages, &index);
}

/* Appends an enter or an exit, or rewinds its call. Returns false if the block is full. */
static __always_inline bool tc_ring_put_call(const struct tc_bpf_cpu *cpu, union tc_page *page,
					     __u64 record)
{
	const __u64 state = page->block.state;
	const enum tracecore_kind kind = tracecore_record_kind(record);
	__u64 last = tracecore_state_words(state) - 1ull;

	barrier_var(last); /* or the verifier sees the bound on a copy */
	if (last >= TC_BPF_BLOCK_WORDS - 1)
		return false;
	if (kind != TRACECORE_ENTER) {
		const __u64 enter = record - ((__u64)(kind - TRACECORE_ENTER) << 61);

		/* One comparison says: the last word is an enter, of this function, and recent. */
		if (enter - page->words[last] < cpu->threshold_ns &&
		    (__u32)page->words[last] <= (__u32)record) {
			WRITE_ONCE(page->block.state, state + TRACECORE_STATE_REWOUND_ONE - 1);
			/* Before the word is reused. Pairs with the reader's second load of state. */
			barrier();
			return true;
		}
	}
	page->words[last + 1] = record;
	barrier(); /* pairs with the reader's first load of state */
	WRITE_ONCE(page->block.state, state + 1);
	return true;
}

/* Copies @room words of @payload, which is a constant; the record says how many of them count. */
static __always_inline void tc_ring_put(struct tc_bpf_cpu *cpu, union tc_page *page, __u64 record,
					const void *payload, __u32 room)
{
	const __u64 state = page->block.state;
	const __u32 length = 1 + tracecore_extended_words(record);
	__u64 position = tracecore_state_words(state);

	barrier_var(position);
	if (position >= TC_BPF_BLOCK_WORDS - room)
		return;
	page->words[position] = record | (__u32)cpu->last_ns;
	__builtin_memcpy(&page->words[position + 1], (const __u64 *)payload, 8ul * room);
	cpu->context_words += length - (tracecore_extended_type(record) >= TRACECORE_FIRST_EVENT);
	barrier(); /* pairs with the reader's first load of state */
	WRITE_ONCE(page->block.state, state + length);
}

static __always_inline union tc_page *tc_ring_advance(struct tc_bpf_cpu *cpu,
						      const struct tracecore_block *last)
{
	union tc_page *header = tc_page(cpu->ring_page), *page;
	struct tracecore_block *block;
	__u64 seq;
	__u32 index;

	if (!header)
		return NULL;
	seq = header->ring.head + 1;
	index = cpu->ring_page + 1 + (seq - 1) % cpu->nr_blocks;
	page = tc_page(index);
	if (!page)
		return NULL;
	block = &page->block;

	WRITE_ONCE(block->seq, 0);
	barrier(); /* before the slot changes; pairs with the reader's second load of seq */
	block->magic = TRACECORE_BLOCK_MAGIC;
	block->version = TRACECORE_FORMAT_VERSION;
	block->state = TRACECORE_HEADER_WORDS;
	block->tsc = block->mono_ns = cpu->last_ns;
	block->owner = block->cpu = bpf_get_smp_processor_id();
	block->dropped_before = cpu->dropped;
	if (seq > 1) {
		block->written_before = last->written_before + tracecore_state_words(last->state) -
					cpu->context_words;
		block->rewound_before = last->rewound_before +
					2ull * tracecore_state_rewound(last->state);
	}
	barrier(); /* these pair with the reader's first load of seq, and with its load of head */
	WRITE_ONCE(block->seq, seq);
	WRITE_ONCE(header->ring.head, seq);

	cpu->open_page = index;
	cpu->context_words = TRACECORE_HEADER_WORDS;
	cpu->last_task = 0;
	return page;
}

/* Moves the ring on to @ns, and returns a block with room for any event. */
static __always_inline union tc_page *tc_ring_prepare(struct tc_bpf_cpu *cpu, __u64 ns)
{
	union tc_page *page = tc_page(cpu->open_page);
	const __u64 last_ns = cpu->last_ns;

	if (!page)
		return NULL;
	/* The lockless clock can step back a few nanoseconds while its rate is being changed. */
	if (ns < last_ns)
		ns = last_ns;
	cpu->last_ns = ns;
	if (!cpu->open_page ||
	    tracecore_state_words(page->block.state) > TC_BPF_BLOCK_WORDS - TC_EVENT_WORDS_MAX ||
	    tracecore_state_rewound(page->block.state) >= TC_REWOUND_PER_BLOCK_MAX)
		return tc_ring_advance(cpu, &page->block);
	if ((ns ^ last_ns) >> 32) {
		const struct tracecore_time time = { ns, ns };

		tc_ring_put(cpu, page, tracecore_extended(TRACECORE_TIME, 2, 0, 0), &time, 2);
	}
	return page;
}

static __always_inline void tc_ring_put_task(struct tc_bpf_cpu *cpu, union tc_page *page,
					     const struct tc_bpf_event *event)
{
	tc_ring_put(cpu, page, tracecore_extended(TRACECORE_TASK, 4, 0, 0), &event->task, 4);
	cpu->last_task = event->task_key;
}

/* Writes @event, after all that must precede it. */
static __always_inline void tc_ring_put_event(struct tc_bpf_cpu *cpu,
					      const struct tc_bpf_event *event)
{
	union tc_page *page = tc_ring_prepare(cpu, event->ns);
	const __u64 record = event->record;

	if (!page)
		return;
	if (cpu->last_task != event->task_key)
		tc_ring_put_task(cpu, page, event);
	if (event->overflowed) {
		tc_ring_put(cpu, page,
			    tracecore_extended(TRACECORE_LOST, 1, TRACECORE_LOSS_OVERFLOW, 0),
			    &event->overflowed, 1);
		cpu->dropped += event->overflowed;
		/* A switch may be among the lost. */
		tc_ring_put_task(cpu, page, event);
	}
	if (tracecore_record_kind(record) != TRACECORE_EXTENDED) {
		if (record)
			tc_ring_put_call(cpu, page, record | (__u32)cpu->last_ns);
		return;
	}
	tc_ring_put(cpu, page, record, event->payload, TC_BPF_PAYLOAD_WORDS);
	if (tracecore_extended_type(record) == TRACECORE_LOST)
		cpu->dropped += event->payload[0];
	else if (tracecore_extended_type(record) == TRACECORE_SWITCH)
		cpu->last_task = 0;
}

#endif /* TC_BPF_RING_H */
