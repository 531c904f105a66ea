/* SPDX-License-Identifier: MIT */
/* Turns a capture's packets into the instructions that each thread ran, as straight runs. */
#ifndef TC_IMPORT_PT_FLOW_H
#define TC_IMPORT_PT_FLOW_H

#include "import/pt/capture.h"

/* Code that needs no packets becomes a gap once it comes round, or after this many instructions. */
#define TC_PT_LOOP_LIMIT 500000
/* The rest of a block that has more steps than this becomes a gap. */
#define TC_PT_BLOCK_STEPS_LIMIT (1U << 24)

/* How a run ends, or what stands between two runs. */
enum tc_pt_step_kind {
	TC_PT_STEP_STRAIGHT, /* no branch was taken */
	TC_PT_STEP_JUMP,     /* direct, indirect, or conditional and taken */
	TC_PT_STEP_CALL,
	TC_PT_STEP_RETURN,
	TC_PT_STEP_FAR_CALL,   /* such as a syscall */
	TC_PT_STEP_FAR_RETURN, /* such as sysret and iret */
	/* These hold no instructions. */
	TC_PT_STEP_INTERRUPT, /* before the instruction at @first */
	TC_PT_STEP_PAUSE,     /* tracing was off from here, as for a kernel that is filtered out */
	TC_PT_STEP_GAP,
};

enum tc_pt_gap {
	TC_PT_GAP_OVERFLOW,
	TC_PT_GAP_NO_BINARY, /* for the code at the step's @first, unless that is 0 */
	TC_PT_GAP_NO_SWITCH,
	TC_PT_GAP_DAMAGED,
	TC_PT_GAP_ENDLESS, /* a loop that needs no packets */
	TC_PT_GAP_LOST,	   /* the capture lacks these packets */
};

/*
 * The instructions from @first to @last, which lie end to end: any branch before @last was not
 * taken. The next step shows the target.
 */
struct tc_pt_step {
	uint64_t first, last;
	uint64_t tsc; /* that of the latest timing packet; it never falls within a thread */
	uint32_t nr_instructions;
	uint8_t last_size; /* bytes */
	uint8_t kind;	   /* enum tc_pt_step_kind */
	uint8_t gap;	   /* enum tc_pt_gap */
};

/* Called on the caller's thread, with each thread's steps in order. Nonzero ends the run. */
struct tc_pt_flow_sink {
	void *context;
	/* @thread is an index. @cpu is TC_PT_NONE if unknown. */
	int (*steps)(void *context, uint32_t thread, uint32_t cpu, const struct tc_pt_step *steps,
		     size_t count);
	/* Blocks that lie wholly outside these times are left out. A @to of 0 sets no limit. */
	uint64_t from, to;
	/* Takes each buffer's first block whoever ran, so that the first time is always the same. */
	bool with_starts;
};

struct tc_pt_flow_totals {
	uint64_t instructions, gaps;
	uint64_t decoded_blocks;
};

/* Decodes the blocks that @import's chosen threads and @sink's times need, in parallel. */
int tc_pt_flow_run(const struct tc_pt_capture *capture, struct tc_import *import,
		   const struct tc_pt_flow_sink *sink, struct tc_pt_flow_totals *totals,
		   struct tc_error *error);

/* Counts of blocks. */
struct tc_pt_attribution {
	uint64_t attributed, unattributed;
	uint64_t split;	 /* attributed, to several executions */
	uint64_t partly; /* attributed, but for a piece */
};

/* Needs no binaries. */
int tc_pt_flow_attribute(const struct tc_pt_capture *capture, struct tc_pt_attribution *result,
			 struct tc_error *error);

#endif /* TC_IMPORT_PT_FLOW_H */
