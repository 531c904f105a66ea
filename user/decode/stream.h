/* SPDX-License-Identifier: MIT */
/* One ring as a stream of sound records on the timeline, with its holes and its counts. */
#ifndef TC_DECODE_STREAM_H
#define TC_DECODE_STREAM_H

#include "decode/clock.h"
#include "decode/decode.h"
#include "decode/records.h"

/* Records are missing between the stream's time and its next record, or its end. */
struct tc_hole {
	bool open;
	enum tc_gap_cause cause;
	uint64_t events;
};

struct tc_stream {
	struct tc_trace *trace;
	struct tc_timeline *line;
	const struct tc_trace_ring *ring;
	uint32_t index;
	struct tc_trace_cursor *cursor; /* NULL before the first seek and after the end */
	bool ended;

	const struct tracecore_block *block;
	const __u64 *next, *end;
	uint64_t seq;
	uint32_t cpu;
	bool has_task; /* this block has said whose records these are */

	struct tc_domain domain;
	uint64_t base;	  /* a record's reading is this plus its low half */
	uint64_t reading; /* the last record's */
	uint64_t now;	  /* never goes back, so it waits for a reading that did */
	uint64_t due;	  /* the time of the next record */

	/* Seeking sets these, and whoever acts on them clears them. */
	struct tc_hole hole;
	bool went_back;

	/* In events, since the ring began. */
	uint64_t written, rewound, dropped;
	uint64_t missing; /* written, but not in the trace */
};

/* Reads no block, and leaves in @stream->due a time that is not after the first record's. */
void tc_stream_init(struct tc_stream *stream, struct tc_trace *trace, uint32_t index,
		    struct tc_timeline *line);
/* Moves on to a sound record that is not padding or a time record, or to the end. */
int tc_stream_seek(struct tc_stream *stream, struct tc_error *error);
/* Steps over the record that the last seek found, which happened at @now. */
void tc_stream_consume(struct tc_stream *stream, uint64_t now);
void tc_stream_close(struct tc_stream *stream);

static inline uint64_t tc_stream_reading(const struct tc_stream *stream, __u64 record)
{
	/* Only a record from before its own stamp can fall off the timeline's start. */
	const int64_t reading = (int64_t)(stream->base + (uint32_t)record);

	return reading < 0 ? 0 : (uint64_t)reading;
}

#endif /* TC_DECODE_STREAM_H */
