/* SPDX-License-Identifier: MIT */
/* Follows one thread's steps with a model of its stack, which yields its enters and exits. */
#ifndef TC_IMPORT_PT_STACK_H
#define TC_IMPORT_PT_STACK_H

#include "import/pt/flow.h"
#include "import/pt/functions.h"
#include "import/pt/timing.h"

/* One more frame is a gap. */
#define TC_PT_DEPTH_MAX (1u << 19)
/* In a longer chain of tail calls, each further one ends the one before. */
#define TC_PT_CHAIN_MAX 4096

/* Returns 0 or -ENOMEM. */
typedef int tc_pt_finder(void *context, uint64_t address, struct tc_pt_function *result);

struct tc_pt_frame;

/* Starts zeroed but for the first three. Free frames.items at the end. */
struct tc_pt_stack {
	tc_pt_finder *find;
	void *context;
	struct tc_pt_timing *timing; /* takes the events, and notes any lack of memory */

	TC_ARRAY(struct tc_pt_frame) frames;
	struct tc_pt_function here; /* where the last step began */
	uint64_t next;		    /* the address after that step */
	uint32_t nr_entries;	    /* frames that are syscalls or interrupts */
	uint8_t leaving;	    /* that step's kind: only the next one shows where it led */
	uint8_t gap;		    /* its cause, if it was a gap */
	int64_t credit;		    /* frames that long searches may yet look at */
	bool binding;		    /* the PLT is on its way to the dynamic linker */
};

void tc_pt_stack_follow(struct tc_pt_stack *stack, const struct tc_pt_step *steps, size_t count);
/* The thread's steps end, and its calls stay open. */
void tc_pt_stack_finish(struct tc_pt_stack *stack);

#endif /* TC_IMPORT_PT_STACK_H */
