/* SPDX-License-Identifier: MIT */
/*
 * Gives one thread's events their times and writes them. An event waits for the next timing
 * packet, and then takes its share of the interval by the instructions before it.
 */
#ifndef TC_IMPORT_PT_TIMING_H
#define TC_IMPORT_PT_TIMING_H

#include "base/array.h"
#include "trace/encoder.h"

/* With this many events waiting, they are given the earliest times that are plausible. */
#define TC_PT_WAITING_MAX (1u << 16)

enum tc_pt_event_kind {
	/* Below these, an enum tracecore_kind with a function's id. */
	TC_PT_EVENT_SEEN = TRACECORE_EXTENDED + 1, /* see TRACECORE_SEEN */
	TC_PT_EVENT_INSIDE,			   /* see TRACECORE_INSIDE */
	TC_PT_EVENT_INSIDE_AT_GAP,
	TC_PT_EVENT_LOST, /* with an enum tracecore_loss */
};

struct tc_pt_event {
	uint64_t position; /* in instructions */
	uint32_t kind, value;
};

/* Starts zeroed but for @encoder. Free waiting.items at the end. */
struct tc_pt_timing {
	struct tc_encoder *encoder;
	uint64_t ns;	   /* where the waiting events' interval starts */
	uint64_t position; /* instructions since then, which the caller counts */
	double pace;	   /* ns for each instruction, in the last whole interval; or 0 */
	bool stopped;	   /* the interval ends in a stretch without instructions */
	bool failed;	   /* for lack of memory */
	TC_ARRAY(struct tc_pt_event) waiting;
};

/* Adds an event at the current position. */
void tc_pt_timing_add(struct tc_pt_timing *timing, uint32_t kind, uint32_t value);
/* Writes the waiting events, none of them after @limit_ns. The next interval is from @next_ns. */
void tc_pt_timing_settle(struct tc_pt_timing *timing, uint64_t limit_ns, uint64_t next_ns);

#endif /* TC_IMPORT_PT_TIMING_H */
