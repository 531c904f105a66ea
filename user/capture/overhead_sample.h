/* SPDX-License-Identifier: MIT */
/* Finds the hot functions in blocks that were written with no threshold. */
#ifndef TC_CAPTURE_OVERHEAD_SAMPLE_H
#define TC_CAPTURE_OVERHEAD_SAMPLE_H

#include "base/array.h"
#include "base/map.h"
#include "capture/overhead_choice.h"
#include "uapi/ring.h"

/* Calls nested deeper than this are counted, but not timed. */
#define TC_SAMPLE_DEPTH 256

/* A longer pause between events counts as this long, since the thread may have been asleep. */
#define TC_SAMPLE_PAUSE_TICKS 50000u

/* Starts zeroed. */
struct tc_sample {
	TC_ARRAY(struct tc_heat) functions;
	struct tc_map places; /* from an id to its index, plus one */
	uint64_t events, busy_ticks;
	uint64_t last;			  /* the record before, or 0 */
	uint64_t enters[TC_SAMPLE_DEPTH]; /* of the open calls */
	size_t depth;
};

/*
 * Adds the records from word @from on. @block is a copy with a sound header, and any records.
 * Unless it @follows the block before, the open calls are forgotten. Returns 0 or -ENOMEM.
 */
int tc_sample_add(struct tc_sample *sample, const struct tracecore_block *block, uint32_t from,
		  bool follows);
/*
 * The load to choose by: the @measured one, unless the sample is much calmer. Then the program
 * has moved on, and the functions in the sample are not those that cost so much.
 */
struct tc_load tc_sample_load(const struct tc_sample *sample, const struct tc_load *measured);
void tc_sample_free(struct tc_sample *sample);

#endif /* TC_CAPTURE_OVERHEAD_SAMPLE_H */
