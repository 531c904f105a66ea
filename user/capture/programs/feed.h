/* SPDX-License-Identifier: MIT */
/* What --stream keeps of programs. Each of these starts zeroed. */
#ifndef TC_CAPTURE_PROGRAMS_FEED_H
#define TC_CAPTURE_PROGRAMS_FEED_H

#include "base/array.h"
#include "base/map.h"
#include "capture/stream_tap.h"

struct tc_programs;
struct tc_image;
struct tc_ring;

struct tc_feed {
	struct tc_stream_queue *queue; /* NULL unless there is a stream */
	struct tc_ring *owed;	       /* the stream has all of the retired rings before this */
	/* Rings that the budget dropped before the stream had any of them. */
	struct tc_trace_ring missed_description; /* of the last */
	struct tracecore_block missed;
};

/* Which of an image's names the stream has. */
struct tc_image_feed {
	struct tc_stream_image *image;
	TC_ARRAY(uint8_t) functions; /* a bit for each */
	struct tc_map spans;
	size_t nr_muted;
};

/* @ring has just become the last of the retired rings. */
void tc_feed_retire(struct tc_programs *programs, struct tc_ring *ring);
/* These come before a retired ring or an image is freed. */
void tc_feed_forget_ring(struct tc_programs *programs, struct tc_ring *ring);
void tc_feed_forget_image(struct tc_programs *programs, struct tc_image *image);

#endif /* TC_CAPTURE_PROGRAMS_FEED_H */
