/* SPDX-License-Identifier: MIT */
/*
 * Carries a stream's blocks and names from the keeper's loop to the thread that writes them.
 * Its lock is never held across a write, so the output can hold up only that thread.
 */
#ifndef TC_CAPTURE_STREAM_QUEUE_H
#define TC_CAPTURE_STREAM_QUEUE_H

#include <pthread.h>
#include <sys/queue.h>

#include "base/array.h"
#include "trace/trace.h"

/* How long the end of a stream waits for an output that takes nothing. */
#define TC_STREAM_PATIENCE_SECONDS 5

/* In events. */
struct tc_stream_counts {
	uint64_t written, rewound, dropped;
};

/* Each name's strings are one allocation, which starts with its name. */
struct tc_stream_names {
	TC_ARRAY(struct tc_trace_name) list;
	TC_ARRAY(struct tc_trace_muted) muted;
	size_t bytes; /* no less than they take in a file */
};

/* The loop makes these two, zeroed. From their first item on they are the writer's. */
struct tc_stream_image {
	LIST_ENTRY(tc_stream_image) link;
	bool known;
	uint32_t number;
	struct tc_stream_names names;
	uint64_t part; /* the last that has them */
};

struct tc_stream_track {
	LIST_ENTRY(tc_stream_track) link;
	size_t queued_bytes; /* under the queue's lock */
	bool known;
	struct tc_trace_ring description;
	uint64_t part;		     /* the last that has the ring */
	uint32_t index;		     /* in that part */
	struct tracecore_block last; /* the header of its last block */
	struct tc_stream_counts end; /* after that block */
	uint64_t base_seq;	     /* these two are what earlier parts account for */
	struct tc_stream_counts base;
};

enum tc_item_type {
	TC_ITEM_BLOCK,
	TC_ITEM_NAMES,
	TC_ITEM_TRACK_END,
	TC_ITEM_IMAGE_END,
	TC_ITEM_FLUSH,
};

struct tc_stream_item {
	STAILQ_ENTRY(tc_stream_item) link;
	enum tc_item_type type;
	size_t size;
	struct tc_stream_track *track;
	struct tc_stream_image *image; /* NULL for a kernel source's ring */
	struct tc_trace_ring description;
	struct tc_stream_names names;
	uint64_t complete_ns; /* a flush's: if nonzero, no earlier event is yet to come */
	__u64 words[];	      /* a block */
};

struct tc_stream_queue {
	pthread_mutex_t lock;
	pthread_cond_t filled, emptied;
	STAILQ_HEAD(, tc_stream_item) items;
	size_t bytes; /* the item that is being written included */
	bool closed, finished;

	/* Only the loop changes these. */
	bool unflushed;
	bool out_of_memory, abandoned; /* either ends the stream */
};

void tc_queue_init(struct tc_stream_queue *queue);

/*
 * Whether a block of @track, which may be NULL, is welcome. With @wait, false only if the output
 * is stuck. Other items need no room: their number is bounded by that of the blocks.
 */
bool tc_queue_has_room(struct tc_stream_queue *queue, const struct tc_stream_track *track,
		       bool wait);
/* These two note a lack of memory in @queue. */
void *tc_queue_allocate(struct tc_stream_queue *queue, size_t size);
struct tc_stream_item *tc_queue_new_item(struct tc_stream_queue *queue, enum tc_item_type type,
					 size_t words);
void tc_queue_push(struct tc_stream_queue *queue, struct tc_stream_item *item);
/* Ends the queue, and waits for the writer to finish. False if the output is stuck. */
bool tc_queue_close(struct tc_stream_queue *queue);

/* The writer's side. Waits for an item, and returns NULL after the last. */
struct tc_stream_item *tc_queue_pop(struct tc_stream_queue *queue);
/* Frees @item. */
void tc_queue_done(struct tc_stream_queue *queue, struct tc_stream_item *item);
/* After the last: whether it has carried all that it should have. */
bool tc_queue_is_whole(struct tc_stream_queue *queue);
void tc_queue_finish(struct tc_stream_queue *queue);

/* Copies @name. These two return 0 or -ENOMEM. */
int tc_stream_names_add(struct tc_stream_names *names, const struct tc_trace_name *name);
int tc_stream_names_move(struct tc_stream_names *to, struct tc_stream_names *from);
void tc_stream_names_free(struct tc_stream_names *names);

#endif /* TC_CAPTURE_STREAM_QUEUE_H */
