/* SPDX-License-Identifier: MIT */
/* Decodes one PSB block, up to the instruction at which the next begins. */
#ifndef TC_IMPORT_PT_WALK_H
#define TC_IMPORT_PT_WALK_H

#include "import/pt/cut.h"
#include "import/pt/memory.h"

/* The steps of one piece. */
struct tc_pt_part {
	uint32_t thread, execution; /* as the piece's */
	uint64_t tsc;
	size_t first, count;
};

/* Why a gap arose. */
struct tc_pt_fault {
	enum tc_pt_gap gap;
	uint32_t thread;
	uint32_t mapping; /* the unreadable one, or TC_PT_NONE */
	uint64_t ip;
};

struct tc_pt_decoded {
	TC_ARRAY(struct tc_pt_step) steps;
	TC_ARRAY(struct tc_pt_part) parts;
	TC_ARRAY(struct tc_pt_fault) faults;
};

/* What one decoding thread keeps from block to block. It starts zeroed, but for @capture. */
struct tc_pt_walker {
	const struct tc_pt_capture *capture;
	struct tc_pt_memory *memory;
	struct tc_pt_cut cut;
	TC_ARRAY(uint8_t) copy;
};

/* Replaces what @result holds. Returns 0 or -ENOMEM: faults in the packets become gaps. */
int tc_pt_walk(struct tc_pt_walker *walker, const struct tc_pt_span *span,
	       struct tc_pt_decoded *result);
void tc_pt_walker_release(struct tc_pt_walker *walker);
void tc_pt_decoded_release(struct tc_pt_decoded *decoded);

#endif /* TC_IMPORT_PT_WALK_H */
