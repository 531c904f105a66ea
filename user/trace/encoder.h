/* SPDX-License-Identifier: MIT */
/*
 * Builds one ring's blocks from timed events, for importers and test fixtures. It adds the
 * headers, the counters and the time, CPU and task records. It never rewinds.
 *
 * An event's error is held back for tc_encoder_finish(), and later events are ignored.
 */
#ifndef TC_TRACE_ENCODER_H
#define TC_TRACE_ENCODER_H

#include "trace/writer.h"

struct tc_encoder;

/*
 * Declares @ring in @writer. @block_size is in bytes; a block grows if one record needs it.
 * @writer and @error, which receives any later message too, outlive the encoder.
 */
int tc_encoder_open(struct tc_encoder **result, struct tc_trace_writer *writer,
		    const struct tc_trace_ring *ring, uint32_t block_size, struct tc_error *error);
/* Writes the last block and frees the encoder. Returns the first error. */
int tc_encoder_finish(struct tc_encoder *encoder);
/* The first error so far, for a caller that would rather stop early. */
int tc_encoder_status(const struct tc_encoder *encoder);

/* Where a thread ring's next events happen. */
void tc_encoder_set_cpu(struct tc_encoder *encoder, uint32_t cpu);
/* Whose a CPU ring's next events are. */
void tc_encoder_set_task(struct tc_encoder *encoder, const struct tracecore_task *task);

/* An enter, or one of the exits. */
void tc_encoder_call(struct tc_encoder *encoder, uint64_t tsc, enum tracecore_kind kind,
		     uint32_t id);
/* Any extended record. The payload is padded with NULs to whole words. */
void tc_encoder_extended(struct tc_encoder *encoder, uint64_t tsc, enum tracecore_type type,
			 uint32_t arg, const void *payload, size_t size);
/* These two keep the first TRACECORE_DATA_MAX bytes. @side is TRACECORE_SIDE_*. */
void tc_encoder_mark(struct tc_encoder *encoder, uint64_t tsc, uint32_t side, const char *text,
		     size_t size);
void tc_encoder_typed(struct tc_encoder *encoder, uint64_t tsc, uint32_t side, uint32_t type,
		      const void *data, size_t size);
/* Keeps the newest TRACECORE_BRANCHES_MAX entries and the innermost TRACECORE_FRAMES_MAX frames. */
void tc_encoder_branches(struct tc_encoder *encoder, uint64_t tsc, uint32_t side,
			 const struct tracecore_branches *header,
			 const struct tracecore_branch *entries, const uint64_t *frames);
/* @events is 0 if unknown. */
void tc_encoder_lost(struct tc_encoder *encoder, uint64_t tsc, enum tracecore_loss cause,
		     uint64_t events);

/* Ends the open block, if there is one. */
void tc_encoder_seal(struct tc_encoder *encoder);
/* Ends the open block without storing it, as if the ring had overwritten it. */
void tc_encoder_discard(struct tc_encoder *encoder);

#endif /* TC_TRACE_ENCODER_H */
