// SPDX-License-Identifier: MIT
/* uapi/ring.h describes the protocol. x86 keeps stores in order, which makes each a release. */
#include "runtime/ring.h"

#define RECORD_WORDS(payload_bytes) (1 + ((payload_bytes) + 7) / 8 + 1)
/* Far fewer calls than this fit between two time records, so the count cannot wrap. */
#define REWOUND_PER_BLOCK_MAX (1u << 31)
#define DEPTH_ONE (1ull << TC_DEPTH_SHIFT)
#define DEPTH_MASK ((uint64_t)TC_DEPTH_MAX << TC_DEPTH_SHIFT)
/* Only a debugger's single steps abort a sequence this often in a row. */
#define ABORTS_MAX 4

struct tc_store {
	void *to;
	uint64_t value;
};

/* All stores but the last, then the copy, then the last store, which alone makes them count. */
struct tc_commit {
	struct tracecore_block *block;
	uint64_t state;
	const void *data;
	void *data_to;
	size_t data_size;
	const struct tc_store *stores;
	size_t nr_stores;
};

_Static_assert(offsetof(struct tracecore_block, state) == TC_BLOCK_STATE, "layout.h");
_Static_assert(offsetof(struct tc_commit, data) == TC_COMMIT_DATA, "layout.h");
_Static_assert(offsetof(struct tc_commit, nr_stores) == TC_COMMIT_NR_STORES, "layout.h");

__attribute__((visibility("hidden"))) int tc_commit_rseq(struct tc_thread *thread,
							 const struct tc_commit *commit);

#define COMMIT_OF(view, array)                       \
	((struct tc_commit){ .block = (view)->block, \
			     .state = (view)->state, \
			     .stores = (array),      \
			     .nr_stores = sizeof(array) / sizeof((array)[0]) })

/* Where there is no rseq, handlers see busy_at and drop their events. */
static bool commit_plainly(struct tc_thread *thread, const struct tc_commit *commit)
{
	const struct tc_store *store = commit->stores, *last = store + commit->nr_stores - 1;
	bool holds;

	TC_WRITE_ONCE(thread->busy_at, (uintptr_t)commit);
	tc_barrier();
	holds = thread->block == commit->block && commit->block->state == commit->state;
	if (holds) {
		for (; store < last; store++)
			*(volatile uint64_t *)store->to = store->value;
		tc_copy(commit->data_to, commit->data, commit->data_size);
		*(volatile uint64_t *)last->to = last->value;
	}
	tc_barrier();
	TC_WRITE_ONCE(thread->busy_at, 0);
	return holds;
}

static bool try_commit(struct tc_thread *thread, const struct tc_commit *commit)
{
	for (int i = 0; thread->has_rseq && i < ABORTS_MAX; i++) {
		const int result = tc_commit_rseq(thread, commit);

		if (result != TC_COMMIT_ABORTED)
			return result == TC_COMMIT_DONE;
	}
	TC_WRITE_ONCE(thread->armed, 0);
	return commit_plainly(thread, commit);
}

bool tc_ring_is_busy(struct tc_thread *thread)
{
	const uint64_t busy_at = TC_READ_ONCE(thread->busy_at);
	stack_t signal_stack = { 0 };

	if (!busy_at)
		return false;
	if ((uintptr_t)&signal_stack < busy_at)
		return true;
	tc_syscall(sigaltstack, NULL, &signal_stack);
	if (signal_stack.ss_flags & SS_ONSTACK)
		return true;
	/* A handler has jumped out of that commit. */
	TC_WRITE_ONCE(thread->busy_at, 0);
	return false;
}

static struct tracecore_block *slot_of(const struct tc_thread *thread, uint64_t seq)
{
	uint64_t *first = (uint64_t *)((char *)thread->ring + TC_PAGE_SIZE);

	return (struct tracecore_block *)(first +
					  (seq - 1) % thread->nr_blocks * thread->block_words);
}

void tc_ring_init(struct tc_thread *thread, uint32_t block_size, uint32_t nr_blocks)
{
	thread->block_words = block_size / sizeof(uint64_t);
	thread->nr_blocks = nr_blocks;
	thread->ring->ring = (struct tracecore_ring){ .magic = TRACECORE_RING_MAGIC,
						      .version = TRACECORE_FORMAT_VERSION,
						      .block_size = block_size,
						      .nr_blocks = nr_blocks,
						      .first_block = TC_PAGE_SIZE };
}

void tc_ring_start(struct tc_thread *thread)
{
	struct tracecore_block *block = slot_of(thread, 1);

	thread->cpu = tc_thread_cpu(thread);
	block->magic = TRACECORE_BLOCK_MAGIC;
	block->version = TRACECORE_FORMAT_VERSION;
	block->state = TRACECORE_HEADER_WORDS;
	block->tsc = __builtin_ia32_rdtsc();
	block->owner = thread->ring->tid;
	block->cpu = thread->cpu;
	thread->tsc_high = block->tsc >> 32;
	thread->block = block;
	/* These pair with the reader's loads of seq and of head. */
	__atomic_store_n(&block->seq, 1, __ATOMIC_RELEASE);
	__atomic_store_n(&thread->ring->ring.head, 1, __ATOMIC_RELEASE);
}

struct totals {
	uint64_t written, dropped;
};

/* Counting as events are written would take a second store, which could not be atomic. */
static struct totals count_events(const struct tc_thread *thread, const struct tc_view *view)
{
	const uint64_t *words = (const uint64_t *)view->block;
	uint32_t end = tracecore_state_words(view->state);
	struct totals totals = { view->block->written_before, view->block->dropped_before };

	if (end < TRACECORE_HEADER_WORDS || end > thread->block_words)
		end = TRACECORE_HEADER_WORDS;
	if (thread->mixed_seq != view->block->seq) {
		totals.written += end - TRACECORE_HEADER_WORDS;
		return totals;
	}
	for (uint32_t i = TRACECORE_HEADER_WORDS; i < end; i++) {
		const uint64_t word = words[i];

		if (tracecore_record_kind(word) != TRACECORE_EXTENDED) {
			totals.written += tracecore_record_kind(word) != TRACECORE_PAD;
			continue;
		}
		totals.written += tracecore_extended_type(word) >= TRACECORE_FIRST_EVENT;
		if (tracecore_extended_type(word) == TRACECORE_LOST && i + 1 < end)
			totals.dropped += words[i + 1];
		i += tracecore_extended_words(word);
	}
	return totals;
}

static void open_block(struct tc_thread *thread, const struct tc_view *view)
{
	const struct totals totals = count_events(thread, view);
	/* A keeper that is short of memory may have blanked the open block. */
	const uint64_t seq = (view->block->seq ?: thread->ring->ring.head) + 1;
	struct tracecore_block *block = slot_of(thread, seq);
	const struct tc_store stores[] = {
		{ &block->seq, 0 },
		{ &block->magic, (uint64_t)TRACECORE_FORMAT_VERSION << 32 | TRACECORE_BLOCK_MAGIC },
		{ &block->state, (view->state & DEPTH_MASK) | TRACECORE_HEADER_WORDS },
		{ &block->tsc, view->tsc },
		{ &block->owner, (uint64_t)thread->cpu << 32 | thread->ring->tid },
		{ &block->written_before, totals.written },
		{ &block->rewound_before,
		  view->block->rewound_before + 2ull * tracecore_state_rewound(view->state) },
		{ &block->dropped_before, totals.dropped },
		{ &block->seq, seq },
		{ &thread->block, (uintptr_t)block },
	};
	uint64_t head;

	if (!try_commit(thread, &COMMIT_OF(view, stores)))
		return;
	/* A handler may move on to yet another block between the load and the store. */
	do {
		head = TC_READ_ONCE(thread->block)->seq;
		__atomic_store_n(&thread->ring->ring.head, head, __ATOMIC_RELEASE);
		tc_barrier();
	} while (head != TC_READ_ONCE(thread->block)->seq);
}

static uint64_t *position_of(const struct tc_view *view)
{
	return (uint64_t *)view->block + tracecore_state_words(view->state);
}

bool tc_ring_put(struct tc_thread *thread, const struct tc_view *view,
		 const struct tc_extended *record)
{
	const uint32_t payload = record->has_head + (record->data_size + 7) / 8;
	uint64_t *words = position_of(view);
	/* Padding always follows, so that no payload is taken for an enter. */
	const struct tc_store stores[] = {
		{ &thread->mixed_seq, view->block->seq },
		{ &words[payload], 0 },
		{ &words[0], tracecore_extended(record->type, payload, record->arg, view->tsc) },
		{ &words[1], record->head },
		{ &words[payload + 1], 0 },
		{ &view->block->state, view->state + 1 + payload + (payload != 0) },
	};
	struct tc_commit commit = COMMIT_OF(view, stores);

	commit.data = record->data;
	commit.data_to = &words[1 + record->has_head];
	commit.data_size = record->data_size;
	return try_commit(thread, &commit);
}

/*
 * The thread's copies of the CPU and the time change after the commit. A handler that
 * comes in between finds them stale, and merely repeats the record.
 */
static void put_time(struct tc_thread *thread, const struct tc_view *view)
{
	const struct tracecore_time time = { .tsc = view->tsc };
	const struct tc_extended record = {
		.type = TRACECORE_TIME,
		.arg = view->tsc >> 32 < thread->tsc_high ? TRACECORE_TIME_BACKWARD : 0,
		.data = &time,
		.data_size = sizeof(time),
	};

	if (tc_ring_put(thread, view, &record))
		TC_WRITE_ONCE(thread->tsc_high, view->tsc >> 32);
}

static void put_cpu(struct tc_thread *thread, const struct tc_view *view, uint32_t cpu)
{
	const struct tc_extended record = { .type = TRACECORE_CPU, .arg = cpu & TRACECORE_ARG_MAX };

	if (tc_ring_put(thread, view, &record))
		TC_WRITE_ONCE(thread->cpu, cpu);
}

static void put_loss(struct tc_thread *thread, const struct tc_view *view,
		     enum tracecore_loss cause)
{
	const struct tc_extended record = {
		.type = TRACECORE_LOST,
		.arg = cause,
		.has_head = true,
		.head = __atomic_exchange_n(&thread->dropped[cause], 0, __ATOMIC_RELAXED),
	};

	if (record.head && !tc_ring_put(thread, view, &record))
		__atomic_add_fetch(&thread->dropped[cause], record.head, __ATOMIC_RELAXED);
}

void tc_ring_peek(const struct tc_thread *thread, struct tc_view *view)
{
	view->block = TC_READ_ONCE(thread->block);
	view->state = TC_READ_ONCE(view->block->state);
	tc_barrier();
	view->depth = (view->state & DEPTH_MASK) >> TC_DEPTH_SHIFT;
	view->top = thread->frames[view->depth];
	tc_barrier();
}

static bool has_room(const struct tc_thread *thread, const struct tc_view *view, uint32_t bytes)
{
	const uint32_t position = tracecore_state_words(view->state);

	/* With room for a time record too, whatever is asked. */
	return position >= TRACECORE_HEADER_WORDS &&
	       position + RECORD_WORDS(bytes + sizeof(struct tracecore_time)) <=
		       thread->block_words &&
	       tracecore_state_rewound(view->state) < REWOUND_PER_BLOCK_MAX;
}

void tc_ring_view(struct tc_thread *thread, struct tc_view *view, uint32_t payload_bytes)
{
	for (;;) {
		const uint32_t cpu = tc_thread_cpu(thread);

		tc_ring_peek(thread, view);
		view->tsc = __builtin_ia32_rdtsc();
		if (!has_room(thread, view, payload_bytes))
			open_block(thread, view);
		else if (view->tsc >> 32 != TC_READ_ONCE(thread->tsc_high))
			put_time(thread, view);
		else if (thread->dropped[TRACECORE_LOSS_NESTED])
			put_loss(thread, view, TRACECORE_LOSS_NESTED);
		else if (thread->dropped[TRACECORE_LOSS_STACK])
			put_loss(thread, view, TRACECORE_LOSS_STACK);
		else if (cpu != TC_READ_ONCE(thread->cpu))
			put_cpu(thread, view, cpu);
		else
			return;
	}
}

static uint64_t enter_record(struct tc_frame frame, uint64_t tsc)
{
	return frame.word >> 32 << 32 | (uint32_t)tsc;
}

bool tc_ring_push(struct tc_thread *thread, const struct tc_view *view, struct tc_frame frame)
{
	struct tc_frame *slot = &thread->frames[view->depth + 1];
	const struct tc_store stores[] = {
		{ position_of(view), enter_record(frame, view->tsc) },
		{ &slot->key, frame.key },
		{ &slot->word, frame.word },
		{ &thread->starts[view->depth + 1], view->tsc },
		{ &view->block->state, view->state + DEPTH_ONE + 1 },
	};

	return try_commit(thread, &COMMIT_OF(view, stores));
}

static bool put_word(struct tc_thread *thread, const struct tc_view *view, uint64_t word,
		     uint64_t state)
{
	const struct tc_store stores[] = { { position_of(view), word },
					   { &view->block->state, state } };

	return try_commit(thread, &COMMIT_OF(view, stores));
}

bool tc_ring_top_is_last(const struct tc_view *view)
{
	return position_of(view)[-1] >> 32 == view->top.word >> 32;
}

bool tc_ring_pop(struct tc_thread *thread, const struct tc_view *view, enum tracecore_kind kind,
		 uint64_t threshold)
{
	const uint64_t exit = tracecore_record(kind, tracecore_record_id(view->top.word),
					       view->tsc);
	const bool rewind = enter_record(view->top, view->tsc) - position_of(view)[-1] < threshold;

	return put_word(thread, view, exit,
			view->state - DEPTH_ONE + (rewind ? TRACECORE_STATE_REWOUND_ONE - 1 : 1));
}

bool tc_ring_put_exit(struct tc_thread *thread, const struct tc_view *view,
		      enum tracecore_kind kind, uint32_t id)
{
	return put_word(thread, view, tracecore_record(kind, id, view->tsc), view->state + 1);
}
