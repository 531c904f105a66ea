/* SPDX-License-Identifier: MIT */
/* The samples of a capture, within a budget, and the mappings that give them their meaning. */
#ifndef TC_CAPTURE_BRANCHES_HISTORY_H
#define TC_CAPTURE_BRANCHES_HISTORY_H

#include <sys/queue.h>

#include "base/array.h"
#include "capture/branches/ahead.h"
#include "trace/writer.h"

struct tc_history_sample;

struct tc_history_thread {
	struct tc_trace_ring ring;
	uint64_t nr_overwritten;
	STAILQ_HEAD(, tc_history_sample) samples; /* oldest first */
};

struct tc_history {
	uint64_t budget_bytes, bytes;
	STAILQ_HEAD(, tc_history_sample) samples; /* of all threads, oldest first */
	TC_ARRAY(struct tc_history_thread *) threads;
	TC_ARRAY(struct tc_trace_mapping) mappings;
};

void tc_history_init(struct tc_history *history, uint64_t budget_bytes);
void tc_history_free(struct tc_history *history);

/* The result is the history's. NULL if memory is short. */
struct tc_history_thread *tc_history_add_thread(struct tc_history *history, uint32_t pid,
						uint32_t tid);
/* These two copy what they are given, and return 0 or -ENOMEM. */
int tc_history_add_mapping(struct tc_history *history, const struct tc_trace_mapping *mapping);
int tc_history_add_sample(struct tc_history *history, struct tc_history_thread *thread,
			  uint32_t cpu, const struct tc_ahead_result *stack);

int tc_history_write(const struct tc_history *history, struct tc_trace_writer *writer,
		     struct tc_error *error);

#endif /* TC_CAPTURE_BRANCHES_HISTORY_H */
