/* SPDX-License-Identifier: MIT */
/*
 * Turns the CPUs' switch records into each thread's history: its executions, and its waits
 * between them. It streams, and its memory follows the number of threads and CPUs.
 */
#ifndef TC_ANALYSIS_EXECUTIONS_H
#define TC_ANALYSIS_EXECUTIONS_H

#include "decode/decode.h"

enum tc_thread_state {
	TC_STATE_RUNNING,
	TC_STATE_RUNNABLE,
	TC_STATE_BLOCKED,
	TC_STATE_UNKNOWN,
	TC_NR_STATES
};

enum tc_execution_kind {
	TC_EXECUTION_NONE, /* the interval is off the CPUs */
	TC_EXECUTION_COMPLETE,
	TC_EXECUTION_HINTED_START, /* the switch to the thread is missing */
	TC_EXECUTION_HINTED_END,   /* the switch from it is missing */
	TC_EXECUTION_ONLY_START,   /* the CPU's history ends in it */
	TC_EXECUTION_ONLY_END,	   /* the CPU's history begins in it */
};

/* Beside TRACECORE_OUT_*: no record says why the thread left its CPU. */
#define TC_OUT_UNKNOWN TRACECORE_OUT_MASK

/*
 * A thread's intervals come in order and never overlap; each comes when it ends. An idle
 * thread has executions only. An execution is TC_STATE_RUNNING, or TC_STATE_UNKNOWN where
 * records contradict each other and so merely bound it.
 */
struct tc_interval {
	const struct tc_thread *thread;
	/* For a blocked interval: who was on the waking CPU, or NULL if the history ends first. */
	const struct tc_thread *waker;
	uint64_t start_ns, end_ns;
	enum tc_thread_state state;
	enum tc_execution_kind kind;
	uint32_t cpu;	       /* of an execution */
	uint16_t reason;       /* TRACECORE_OUT_*: what ended an execution, or began a wait */
	uint16_t wake_context; /* enum tracecore_context; outside a task, @waker did not do it */
};

/* A nonzero result ends the work, which returns it. */
typedef int tc_interval_visitor(void *context, const struct tc_interval *interval);

/*
 * Visits every interval of a trace, in a run of @decoder. The first_ns of its
 * totals is final by the first visit.
 */
int tc_executions_run(const struct tc_trace *trace, struct tc_decoder *decoder,
		      tc_interval_visitor *visit, void *context, struct tc_error *error);

/*
 * The rest is for other sources of records, which must come in time order. Any may be missing.
 * Each CPU needs an idle thread of its own.
 */
struct tc_executions;

/* The history begins at @first_ns. Every later failure is described in @error. */
int tc_executions_open(struct tc_executions **executions, uint64_t first_ns,
		       tc_interval_visitor *visit, void *context, struct tc_error *error);
void tc_executions_close(struct tc_executions *all);

int tc_executions_in(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		     uint64_t ns);
/* The same for a source without wake-ups: a thread that slept was blocked until now. */
int tc_executions_resume(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
			 uint64_t ns);
int tc_executions_out(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		      uint64_t ns, uint16_t reason);
int tc_executions_wake(struct tc_executions *all, const struct tc_sched *wakeup);
/* Any other sign that @thread was on a CPU. It is all there is of a CPU that never switches. */
int tc_executions_seen(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		       uint64_t ns);
/* Comes at its start. An empty gap lasts until the CPU's next switch, if there is one. */
int tc_executions_gap(struct tc_executions *all, uint32_t cpu_id, uint64_t start_ns,
		      uint64_t end_ns);
/* Ends what is still open, at @last_ns. */
int tc_executions_finish(struct tc_executions *all, uint64_t last_ns);

/* The names that users see: "runnable", "hinted-end" and so on. */
const char *tc_thread_state_name(enum tc_thread_state state);
const char *tc_execution_kind_name(enum tc_execution_kind kind);

#endif /* TC_ANALYSIS_EXECUTIONS_H */
