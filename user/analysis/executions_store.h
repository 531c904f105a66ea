/* SPDX-License-Identifier: MIT */
/* Each thread's scheduling totals, and its intervals gathered through a temporary file. */
#ifndef TC_ANALYSIS_EXECUTIONS_STORE_H
#define TC_ANALYSIS_EXECUTIONS_STORE_H

#include "analysis/executions.h"
#include "analysis/filter.h"
#include "decode/spill.h"

struct tc_thread_times {
	uint64_t ns[TC_NR_STATES]; /* within the filter's times */
	uint64_t intervals, executions;
	uint64_t voluntary, involuntary; /* switches away from the thread */
	uint64_t migrations;
	uint32_t last_cpu;
	struct tc_spill_stack kept;
};

enum tc_history_detail {
	TC_HISTORY_TOTALS,
	TC_HISTORY_EXECUTIONS,
	TC_HISTORY_INTERVALS,
};

/* Starts zeroed but for the first three fields, and is released even after a failure. */
struct tc_histories {
	const struct tc_filter *filter; /* only its times apply */
	enum tc_history_detail detail;	/* what to keep for a replay */
	struct tc_error *error;
	const struct tc_decoder *decoder;
	TC_ARRAY(struct tc_thread_times) threads; /* by index, for all the decoder's threads */
	struct tc_spill_file file;
};

int tc_histories_collect(struct tc_histories *histories, const struct tc_trace *trace,
			 struct tc_decoder *decoder);
/* Visits @thread's kept intervals in order, and forgets them. */
int tc_histories_replay(struct tc_histories *histories, const struct tc_thread *thread,
			tc_interval_visitor *visit, void *context);
void tc_histories_release(struct tc_histories *histories);

#endif /* TC_ANALYSIS_EXECUTIONS_STORE_H */
