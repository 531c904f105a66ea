/* SPDX-License-Identifier: MIT */
/* Joins the pieces in which perf copied out its AUX areas into a capture's buffers. */
#ifndef TC_IMPORT_PT_PERF_AUX_H
#define TC_IMPORT_PT_PERF_AUX_H

#include "import/pt/reader.h"

/* A place in all that a CPU, or else a thread, has written. */
struct tc_pt_aux_place {
	uint32_t cpu, thread;
	uint64_t position;
};

struct tc_pt_aux_piece {
	struct tc_pt_aux_place place;
	uint64_t offset, size; /* in the file */
};

/* Starts zeroed. */
struct tc_pt_aux {
	TC_ARRAY(struct tc_pt_aux_piece) pieces;
	TC_ARRAY(struct tc_pt_aux_place) losses; /* where the area was full, so tracing stopped */
	bool snapshots; /* pieces may overlap, and positions mean nothing */
};

int tc_pt_aux_join(struct tc_pt_reader *reader, struct tc_pt_aux *aux);

#endif /* TC_IMPORT_PT_PERF_AUX_H */
