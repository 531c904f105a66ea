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

/* Starts zeroed. */
struct tc_sample {
	TC_ARRAY(struct tc_heat) functions;
	struct tc_map places; /* from an id to its index, plus one */
	uint64_t events;
	uint64_t enters[TC_SAMPLE_DEPTH]; /* of the open calls */
	size_t depth;
};

/*
 * Adds the records from word @from on. @block is a copy with a sound header, and any records.
 * Unless it @follows the block before, the open calls are forgotten. Returns 0 or -ENOMEM.
 */
int tc_sample_add(struct tc_sample *sample, const struct tracecore_block *block, uint32_t from,
		  bool follows);
void tc_sample_free(struct tc_sample *sample);

#endif /* TC_CAPTURE_OVERHEAD_SAMPLE_H */
