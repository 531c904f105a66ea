/* SPDX-License-Identifier: MIT */
/*
 * Follows one ring for a stream: what a source's stream() operation calls. All of it runs in
 * the keeper's loop, and waits for the output only in the last round.
 */
#ifndef TC_CAPTURE_STREAM_TAP_H
#define TC_CAPTURE_STREAM_TAP_H

#include "capture/snapshot.h"

struct tc_stream_image;
struct tc_stream_queue;
struct tc_stream_track;

enum tc_round_kind {
	TC_ROUND_SEALED, /* takes the sealed blocks */
	TC_ROUND_FLUSH,	 /* and what no rewind can change of the open ones */
	TC_ROUND_LAST,	 /* takes everything */
};

/* One visit to every ring. */
struct tc_round {
	struct tc_stream_queue *queue;
	enum tc_round_kind kind;
	uint64_t hz;
	double fullness; /* the greatest share of a ring that was waiting */
	bool behind;	 /* the queue had no room for some of it */
};

/* Starts zeroed, but for the first three members. */
struct tc_tap {
	struct tc_trace_ring description;
	/*
	 * If not NULL, sees each @copy of a block first, and returns the block to store, which
	 * may be @copy, or NULL to leave it out. An open block comes again as it grows, and
	 * must then give the same words as before, and more.
	 */
	struct tracecore_block *(*prepare)(void *context, struct tracecore_block *copy);
	void *context;

	struct tc_stream_image *image; /* the names of a program's ring */
	struct tc_stream_track *track; /* NULL until it has queued a block */
	uint64_t seq;		       /* the ring's blocks up to this one are dealt with */
	uint32_t words, rewound;       /* and so much of the next */
	uint64_t stored_seq;	       /* parts of an open block each get a number of their own */
	bool hole;
};

/* Takes what is new in the ring in the @size bytes at @ring, as far as the queue has room. */
void tc_tap_ring(struct tc_tap *tap, struct tc_round *round, const void *ring, size_t size);
/* The same for a snapshot that has begun. */
void tc_tap_live(struct tc_tap *tap, struct tc_round *round, const struct tc_snapshot *snapshot);
/* For the complete copy of a ring that has ended. Returns whether all of it is taken. */
bool tc_tap_ended(struct tc_tap *tap, struct tc_round *round, const struct tc_snapshot *copy);

/* Whether there may be anything to take from a ring whose open block is @head. */
bool tc_tap_is_due(const struct tc_tap *tap, const struct tc_round *round, uint64_t head);
/* Accounts for the rest of a ring as lost. @totals is an empty block that follows its last. */
void tc_tap_skip_to(struct tc_tap *tap, struct tc_stream_queue *queue,
		    const struct tracecore_block *totals);
/* Says that no more will come. A tap that lasts as long as its stream needs no closing. */
void tc_tap_close(struct tc_tap *tap, struct tc_stream_queue *queue);

/* Stores @block as a ring of its own that lost @lost events before it. False if there is no room. */
bool tc_tap_lone_block(struct tc_round *round, const struct tc_trace_ring *description,
		       const struct tracecore_block *block, uint64_t lost);

#endif /* TC_CAPTURE_STREAM_TAP_H */
