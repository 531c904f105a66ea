/* SPDX-License-Identifier: MIT */
/* The way out to the sink, and the count of what became of each event. */
#ifndef TC_DECODE_OUTPUT_H
#define TC_DECODE_OUTPUT_H

#include "decode/clock.h"
#include "decode/decode.h"

/* A moment in a thread, with running sums that tell what lies between two moments. */
struct tc_point {
	uint64_t time;
	uint64_t items;	     /* calls, marks and gaps delivered */
	uint64_t covered_ns; /* by the outermost kept calls that have ended */
};

struct tc_output {
	struct tc_sink sink;
	struct tc_trace *trace;
	struct tc_error *error;
	struct tc_timeline line;
	uint64_t threshold; /* ticks */
	uint64_t from_ns;
	uint64_t sched_ns;  /* of the last scheduling event */
	uint64_t nr_frames; /* counted against TC_DECODE_FRAMES_MAX */
	struct tc_decode_totals totals;
	size_t nr_timings;
	struct tc_timing timings[256]; /* on their way to the sink */
};

/* Each returns the sink's result. @at is the thread's present, or NULL for a whole CPU's gap. */
int tc_output_mark(struct tc_output *out, struct tc_point *at, const struct tc_mark *mark);
int tc_output_branches(struct tc_output *out, struct tc_point *at,
		       const struct tc_branches *branches);
int tc_output_gap(struct tc_output *out, struct tc_point *at, const struct tc_gap *gap);
int tc_output_sched(struct tc_output *out, struct tc_sched *sched);
int tc_output_timings(struct tc_output *out);

/* Counts @events that ended at @end_ns. Returns false if they were not asked for. */
static inline bool tc_output_admit(struct tc_output *out, uint64_t end_ns, unsigned int events)
{
	if (__builtin_expect(end_ns < out->from_ns, 0)) {
		out->totals.overwritten += events;
		return false;
	}
	out->totals.kept += events;
	return true;
}

#endif /* TC_DECODE_OUTPUT_H */
