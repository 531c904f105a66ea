/* SPDX-License-Identifier: MIT */
/*
 * The slow path's writes to a thread's ring.
 *
 * A signal handler may record between any two instructions, and may never return. So
 * nothing is locked. A writer takes a view, works out a change, and commits it only if
 * the view still holds. When one of the functions that take a view returns, whether or
 * not it made its change, the view is spent.
 */
#ifndef TC_RUNTIME_RING_H
#define TC_RUNTIME_RING_H

#include "runtime/thread.h"

#pragma GCC visibility push(hidden)

struct tc_view {
	struct tracecore_block *block;
	uint64_t state;
	uint64_t tsc;
	uint32_t depth;
	struct tc_frame top;
};

/* An extended record. Its payload is @head, if @has_head, and then @data. */
struct tc_extended {
	enum tracecore_type type;
	uint32_t arg;
	bool has_head;
	uint64_t head;
	const void *data;
	uint32_t data_size;
};

/* Lays out the header of thread->ring; then opens its first block. */
void tc_ring_init(struct tc_thread *thread, uint32_t block_size, uint32_t nr_blocks);
void tc_ring_start(struct tc_thread *thread);

/* Is this a signal handler that has interrupted a commit without rseq? Then it cannot write. */
bool tc_ring_is_busy(struct tc_thread *thread);

/* Takes a view in which one record with @payload_bytes can be written. */
void tc_ring_view(struct tc_thread *thread, struct tc_view *view, uint32_t payload_bytes);

/* A cheaper look at the frames, with no time, that is good for no write. */
void tc_ring_peek(const struct tc_thread *thread, struct tc_view *view);
/* Is the top frame's enter the last record? */
bool tc_ring_top_is_last(const struct tc_view *view);

/* Each returns false if the view no longer held. */
bool tc_ring_push(struct tc_thread *thread, const struct tc_view *view, struct tc_frame frame);
/* Ends the top frame's call, or rewinds it if it was shorter than @threshold. */
bool tc_ring_pop(struct tc_thread *thread, const struct tc_view *view, enum tracecore_kind kind,
		 uint64_t threshold);
/* Records the end of a call that has no frame. */
bool tc_ring_put_exit(struct tc_thread *thread, const struct tc_view *view,
		      enum tracecore_kind kind, uint32_t id);
bool tc_ring_put(struct tc_thread *thread, const struct tc_view *view,
		 const struct tc_extended *record);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_RING_H */
