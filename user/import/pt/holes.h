/* SPDX-License-Identifier: MIT */
/* Finds where threads ran before their CPU's packets begin, or after the packets end. */
#ifndef TC_IMPORT_PT_HOLES_H
#define TC_IMPORT_PT_HOLES_H

#include "import/pt/cut.h"

struct tc_pt_hole {
	uint64_t tsc;
	uint32_t thread; /* an index */
	uint32_t cpu;	 /* TC_PT_NONE in a per-thread capture */
	/* Otherwise it lacks packets only if its thread had some before. */
	bool expected;
};

typedef TC_ARRAY(struct tc_pt_hole) tc_pt_holes;

/* Fills @holes, in time order, from each block's span. Returns 0 or -ENOMEM. */
int tc_pt_holes_find(tc_pt_holes *holes, const struct tc_pt_capture *capture,
		     const struct tc_pt_span *spans);

#endif /* TC_IMPORT_PT_HOLES_H */
