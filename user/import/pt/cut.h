/* SPDX-License-Identifier: MIT */
/* Cuts PSB blocks into pieces where the CPU switched threads. It needs no binaries. */
#ifndef TC_IMPORT_PT_CUT_H
#define TC_IMPORT_PT_CUT_H

#include "import/pt/capture.h"

/* How far the packets' times and the switch records' may disagree. */
#define TC_PT_SLACK_NS 50000

/* What is known of a block before its packets are read. */
struct tc_pt_span {
	uint32_t block;	      /* an index */
	uint32_t first, last; /* the executions that may own a part of it; TC_PT_NONE if none */
	uint64_t from, to;    /* its time and the next block's, which is UINT64_MAX if none */
	uint64_t order;	      /* no piece of it comes before this time */
	bool bad_time;	      /* its own time contradicts its neighbours' */
	bool covered;	      /* so does the one before, whose gaps stand for both */
};

enum tc_pt_mark_kind {
	TC_PT_MARK_START,
	TC_PT_MARK_TIME,
	TC_PT_MARK_BRANCH,
	TC_PT_MARK_ENABLE,
	TC_PT_MARK_DISABLE,
	TC_PT_MARK_PAGING,
};

/* A point among a block's packets. Offsets count from the block's start. */
struct tc_pt_mark {
	uint64_t at, after; /* where libipt stood before and after it */
	uint64_t tsc;
	uint64_t ip;			    /* where execution goes on, or 0 */
	uint32_t next_enable, next_disable; /* indexes; the number of marks if there is none */
	enum tc_pt_mark_kind kind;
	enum pt_exec_mode mode; /* of the code at @ip */
};

/* It lasts from its mark to the next piece's. */
struct tc_pt_piece {
	struct tc_pt_mark mark;
	uint32_t execution; /* TC_PT_NONE in a per-thread capture */
	uint32_t thread;    /* TC_PT_NONE if unattributed */
};

/* Starts zeroed, and serves one block after another. */
struct tc_pt_cut {
	TC_ARRAY(struct tc_pt_mark) marks; /* empty until tc_pt_cut_scan() */
	TC_ARRAY(struct tc_pt_piece) pieces;
	size_t searched; /* marks looked at for switches; after too many, the rest is nobody's */
	bool damaged;	 /* the marks end before the block does */
};

/* Returns one span for each block, for the caller to free, or NULL when out of memory. */
struct tc_pt_span *tc_pt_spans(const struct tc_pt_capture *capture);

/* Each returns 0 or -ENOMEM. A block has at least one piece. */
int tc_pt_cut_block(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		    const struct tc_pt_span *span);
int tc_pt_cut_scan(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		   const struct tc_pt_span *span);
void tc_pt_cut_release(struct tc_pt_cut *cut);

/* Whether lost switch records leave it open which of two threads ran during @execution. */
bool tc_pt_execution_is_contested(const struct tc_pt_capture *capture, uint32_t execution);

/* A configuration for libipt that covers @block alone. */
struct pt_config tc_pt_block_config(const struct tc_pt_capture *capture, uint32_t block);
/* Lets the kernel take back the pages of @block, and of what lies shortly before it. */
void tc_pt_block_drop(const struct tc_pt_capture *capture, uint32_t block);

#endif /* TC_IMPORT_PT_CUT_H */
