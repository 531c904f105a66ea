/* SPDX-License-Identifier: MIT */
/* A simulated machine. Its threads act at random, and the module's own writer records them. */
#ifndef TC_TESTS_MACHINE_H
#define TC_TESTS_MACHINE_H

#include "base/array.h"
#include "decode/decode.h"

#define MACHINE_CPUS 3
#define MACHINE_THREADS 5
#define MACHINE_FIRST_TID 100

struct machine_setup {
	unsigned int seed; /* alone decides what the threads do */
	uint64_t threshold_ns;
	bool wraps;	   /* rings are small, and some blocks go missing */
	bool jumps;	   /* the TSC leaps by minutes, both ways */
	bool garbage;	   /* words of the blocks are overwritten at random */
	bool tsc_unstable; /* the trace says so */
	uint64_t skew_ns;  /* each CPU's TSC is this far behind the one before */
};

/* A call or a mark. */
struct item {
	bool is_mark, kernel_side;
	uint64_t start_ns, end_ns;
	uint64_t self_ns, nr_inside;
	char name[24];
	uint32_t cpu, flags;
	enum tc_call_end end;
};

/* Each thread's items, in the order in which they end. */
struct history {
	TC_ARRAY(struct item) threads[MACHINE_THREADS];
	uint64_t events;
};

/* Returns the trace, and what really happened, without self_ns and nr_inside. */
struct tc_trace *machine_run(const struct machine_setup *setup, struct history *truth);
void history_release(struct history *history);

#endif /* TC_TESTS_MACHINE_H */
