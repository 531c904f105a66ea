/* SPDX-License-Identifier: MIT */
/* The thread that compresses a stream's queue into parts that each read alone. */
#ifndef TC_CAPTURE_STREAM_WRITER_H
#define TC_CAPTURE_STREAM_WRITER_H

#include "base/map.h"
#include "capture/mappings.h"
#include "capture/stream_parts.h"
#include "capture/stream_queue.h"
#include "trace/reader.h"
#include "trace/writer.h"

LIST_HEAD(tc_track_list, tc_stream_track);

/* Starts zeroed. The loop sets the first four, and then leaves all but the queue to the thread. */
struct tc_stream_writer {
	struct tc_stream_queue queue;
	struct tc_parts parts;
	struct tc_trace *head;	      /* has the meta, and the kernel source's names */
	struct tc_mappings *mappings; /* or NULL */

	struct tc_trace_writer *file;
	struct tc_namer *namer; /* of @file, if there are mappings */
	struct tc_map named;	/* the images of @head whose names this part has */
	size_t nr_rings, nr_blocks;
	uint64_t pending_bytes; /* no less than a flush would write */
	uint64_t complete_ns;
	struct tc_track_list cpus, threads;
	LIST_HEAD(, tc_stream_image) images;

	/* For any thread to read, atomically. @error holds once @failed is set. */
	uint64_t nr_parts, nr_deleted, lost_events;
	bool failed;
	struct tc_error error;
};

/* For pthread_create(), with the writer. After a failure it empties the queue, and writes nothing. */
void *tc_stream_writer_run(void *context);
void tc_stream_writer_free(struct tc_stream_writer *writer);

#endif /* TC_CAPTURE_STREAM_WRITER_H */
