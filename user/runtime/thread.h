/* SPDX-License-Identifier: MIT */
/* A thread's ring and its stack of open calls. Only the thread and its signal handlers write. */
#ifndef TC_RUNTIME_THREAD_H
#define TC_RUNTIME_THREAD_H

#include "runtime/layout.h"
#include "runtime/protocol.h"
#include "runtime/system.h"

#pragma GCC visibility push(hidden)

/* In a frame's word. A frame with any of them has an odd key, so that no fast path matches it. */
#define TC_FRAME_SPAN (1u << 0)
#define TC_FRAME_ENDED (1u << 1)   /* a span that ends as soon as it is on top */
#define TC_FRAME_JUMPED (1u << 2)  /* has made a tail call into traced code */
#define TC_FRAME_CHAINED (1u << 3) /* was entered by that tail call of the frame below */
#define TC_FRAME_WATCHED (1u << 4)
#define TC_FRAME_WATCH_SHIFT 8 /* of its index in watch_ticks */

struct tc_frame {
	/* The address of the call's return address, less 1 if flagged. A span has its parent's. */
	uint64_t key;
	uint64_t word; /* the call's enter record, with flags in place of the time */
};

struct tc_thread {
	/*
	 * fork zeroes this page, however it is called, so a child makes a ring of its own. The
	 * rest stays valid for a slow path whose signal handler has forked.
	 */
	uint32_t armed;	    /* the session, while the fast paths may run; else 0 */
	uint32_t session;   /* that the ring is for; 0 without one */
	uint32_t owner_tid; /* while a child shares this memory and thread pointer; else 0 */
	bool shared_for_good;
	struct tc_thread **self; /* the thread-local variable that points here */
	/* An xsave area, used once, while zero as xrstor needs. The stack may have no room. */
	char vectors[2688] __attribute__((aligned(64)));

	struct tracecore_block *block __attribute__((aligned(TC_PAGE_SIZE))); /* the open one */
	uint32_t cpu, tsc_high; /* as the ring last said */
	uint32_t block_words;
	uint32_t nr_blocks;
	struct tc_thread_ring *ring;
	void *mapping; /* the range that this ring and earlier ones have had */
	size_t mapping_size;
	bool has_rseq;
	uint64_t mixed_seq;  /* the latest block that holds more than enters and exits */
	uint64_t busy_at;    /* without rseq: the stack address of a commit under way, or 0 */
	uint64_t dropped[2]; /* events that the ring does not show yet, by enum tracecore_loss */

	uint64_t highest_unwound; /* a key */
	/* While a handler runs on a signal stack that lies above the frames that it interrupted. */
	uint64_t signal_stack_low, signal_stack_size;
	uint32_t signal_stack_depth;
	uint32_t nr_ended_spans;
	uint32_t spans_skipped; /* begun at the greatest depth */

	/* The depth is in the open block's state. frames[0] lies above every stack. */
	struct tc_frame frames[TC_DEPTH_MAX + 1] __attribute__((aligned(64)));
	uint64_t starts[TC_DEPTH_MAX + 1]; /* the full TSC, of frames that the slow path pushed */
};

/* The offset of this thread's struct rseq from its thread pointer. */
extern ptrdiff_t tc_rseq_offset;

void tc_threads_init(void);

/* Returns the calling thread, with a ring for the running session, or NULL not to record. */
struct tc_thread *tc_thread_get(void);
/* Lets the fast paths run again, unless something is left that they would miss. */
void tc_thread_put(struct tc_thread *thread);

uint32_t tc_thread_cpu(const struct tc_thread *thread);
/* Stores the calling thread's current name in its ring, if it has one. */
void tc_thread_note_name(void);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_THREAD_H */
