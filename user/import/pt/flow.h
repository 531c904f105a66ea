/* SPDX-License-Identifier: MIT */
/* Turns a capture's packets into the instructions that each thread ran, as straight runs. */
#ifndef TC_IMPORT_PT_FLOW_H
#define TC_IMPORT_PT_FLOW_H

#include "import/pt/capture.h"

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
	TC_PT_GAP_NO_BINARY,
	TC_PT_GAP_NO_SWITCH,
	TC_PT_GAP_DAMAGED,
	TC_PT_GAP_ENDLESS, /* a loop that needs no packets */
	TC_PT_GAP_LOST,	   /* the capture lacks these packets */
};

/* The instructions from @first to @last, which lie end to end. The next step shows the target. */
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
};

struct tc_pt_flow_totals {
	uint64_t instructions, gaps;
	uint64_t decoded_blocks;
};

/* Decodes the blocks that the threads and times in @import's options need, in parallel. */
int tc_pt_flow_run(const struct tc_pt_capture *capture, struct tc_import *import,
		   const struct tc_pt_flow_sink *sink, struct tc_pt_flow_totals *totals,
		   struct tc_error *error);

#endif /* TC_IMPORT_PT_FLOW_H */
