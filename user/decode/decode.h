/* SPDX-License-Identifier: MIT */
/*
 * The streaming decoder: a trace's records in, each thread's calls, marks, gaps
 * and scheduling out, with the rewinding rules applied. Times are nanoseconds of
 * the traced machine's CLOCK_MONOTONIC.
 */
#ifndef TC_DECODE_DECODE_H
#define TC_DECODE_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "trace/reader.h"

/* One for each layer and name, whatever the ids and images. It lives as long as the decoder. */
struct tc_function {
	uint32_t index; /* dense, for analyses' own tables */
	enum tc_layer layer;
	const char *name;
	const char *file; /* or NULL */
	uint32_t line;
};

/* Each CPU's idle task is a thread of its own, as is each use of a tid. Lives likewise. */
struct tc_thread {
	uint32_t index; /* dense */
	uint32_t pid, tid;
	char comm[TRACECORE_COMM_SIZE + 1]; /* the latest so far */
};

/* What text for people calls a thread with this comm. */
static inline const char *tc_thread_name(const char *comm)
{
	return comm[0] ? comm : "[unnamed]";
}

enum tc_call_end {
	TC_END_RETURN,
	TC_END_TAIL,
	TC_END_TAIL_OUT,
	TC_END_UNWOUND,
	TC_END_OPEN,
};

/* A call with any of these shows only the span that was seen, and is never erased. */
#define TC_CALL_START_UNKNOWN (1u << 0)
#define TC_CALL_END_UNKNOWN (1u << 1) /* TC_END_OPEN, or unwound by a caller's exit */
#define TC_CALL_SPANS_GAP (1u << 2)
#define TC_CALL_BAD_CLOCK (1u << 3) /* the TSC jumped, or disagrees between its CPUs */

struct tc_call {
	const struct tc_function *function;
	const struct tc_thread *thread;
	uint64_t start_ns, dur_ns;
	uint64_t self_ns; /* less the kept calls directly inside */
	/* How many of the thread's calls, marks, snapshots and gaps just before lie inside. */
	uint64_t nr_inside;
	uint64_t arg;
	/* For tc_call_timing(), which a replay does not allow. */
	uint64_t *tally;
	uint64_t tally_at_start;
	uint32_t cpu; /* at its start */
	uint32_t flags;
	enum tc_call_end end;
	bool has_arg;
};

/* What a call adds to its function's figures. */
struct tc_timing {
	uint64_t dur_ns, self_ns;
	uint64_t nested_ns; /* in the same function's calls inside, of those that were timed */
	uint32_t function;  /* its index */
};

/* Call it once at most, from the sink. The tally is the function's time on the thread's stack. */
static inline struct tc_timing tc_call_timing(const struct tc_call *call)
{
	const uint64_t nested_ns = *call->tally - call->tally_at_start;

	*call->tally = call->tally_at_start + call->dur_ns;
	return (struct tc_timing){ call->dur_ns, call->self_ns, nested_ns, call->function->index };
}

struct tc_mark {
	const struct tc_thread *thread;
	uint64_t ts_ns;
	uint32_t cpu;
	bool kernel_side;
	bool typed;
	uint32_t type;	  /* if typed */
	const char *data; /* the text, or a typed event's bytes; not terminated */
	size_t size;
};

/* A snapshot of the last branches. It keeps calls, and counts inside them, as a mark does. */
struct tc_branches {
	const struct tc_thread *thread;
	uint64_t ts_ns;
	uint32_t cpu;
	bool kernel_side;
	uint16_t flags; /* TRACECORE_BRANCHES_* */
	enum tracecore_occasion occasion;
	const struct tracecore_branch *entries; /* newest first */
	const uint64_t *frames;			/* innermost first */
	uint32_t nr_entries, nr_frames;
};

enum tc_gap_cause {
	TC_GAP_OVERWRITTEN,
	TC_GAP_DROPPED,
	TC_GAP_DAMAGED,
	TC_GAP_IN_FLIGHT, /* being written while the rings were copied */
	TC_GAP_CLOCK,
	/* In a processor trace: */
	TC_GAP_OVERFLOW,
	TC_GAP_NO_BINARY,
	TC_GAP_NO_SWITCH,
	TC_GAP_ENDLESS,
};

struct tc_gap {
	const struct tc_thread *thread; /* NULL for a whole CPU's, such as its overwritten past */
	uint64_t start_ns, end_ns;
	uint64_t events; /* 0 if unknown */
	uint32_t cpu;
	enum tc_gap_cause cause;
	bool kernel_side;
};

enum tc_sched_kind {
	TC_SCHED_SWITCH, /* to other; detail: TRACECORE_OUT_* */
	TC_SCHED_WAKEUP, /* of other; detail: enum tracecore_context */
	TC_SCHED_FORK,	 /* of other */
	TC_SCHED_EXEC,
	TC_SCHED_EXIT,
	/* The halves of a switch, in a trace that has no wake-ups. */
	TC_SCHED_OUT, /* detail: TRACECORE_OUT_* */
	TC_SCHED_IN,
};

struct tc_sched {
	enum tc_sched_kind kind;
	const struct tc_thread *thread; /* who was on the CPU */
	const struct tc_thread *other;	/* or NULL */
	uint64_t ts_ns;
	uint32_t cpu;
	uint32_t detail;
};

/*
 * Any callback may be NULL. A nonzero result ends the run, which returns it. Within
 * a thread, items come in time order, and a call comes when it ends. Scheduling
 * comes in time order across all threads.
 */
struct tc_sink {
	void *context;
	int (*call)(void *context, const struct tc_call *call);
	int (*mark)(void *context, const struct tc_mark *mark);
	int (*gap)(void *context, const struct tc_gap *gap);
	int (*sched)(void *context, const struct tc_sched *sched);
	int (*branches)(void *context, const struct tc_branches *branches);
	/* If set, most calls without flags come here and not to call(): faster, but late. */
	int (*timings)(void *context, const struct tc_timing *timings, size_t count);
};

/* kept + rewound + overwritten + dropped is every event that the writers saw. */
struct tc_decode_totals {
	uint64_t kept;
	uint64_t rewound; /* by the writers or by this run */
	uint64_t overwritten;
	uint64_t dropped;
	uint64_t calls, flagged_calls, marks, sched, gaps; /* delivered */
	uint64_t snapshots;
	uint32_t snapshot_flags; /* the TRACECORE_BRANCHES_* that any of them has */
	uint64_t first_ns, last_ns;
	uint64_t threshold_ns; /* the greater of the file's and the run's */
};

/* Open calls on one side of a thread. One more ends them all, flagged, and is a problem. */
#define TC_DECODE_DEPTH_MAX (1u << 20)

/* Past these a run fails with -E2BIG: a few bytes of a file could otherwise claim any memory. */
#define TC_DECODE_THREADS_MAX (1u << 20)
#define TC_DECODE_FUNCTIONS_MAX (1u << 20) /* that occur */
#define TC_DECODE_FRAMES_MAX (1u << 22)	   /* room for open calls, past each stack's first few */
/*
 * A capture may hold any number of threads, but their times do not compress. So those two limits
 * grow with the stored bytes, faster than a real capture's need does.
 */
#define TC_DECODE_BYTES_PER_THREAD 4
#define TC_DECODE_FRAMES_PER_BYTE 4

struct tc_decoder;

/* @trace outlives the decoder. */
int tc_decoder_open(struct tc_decoder **decoder, struct tc_trace *trace, struct tc_error *error);
void tc_decoder_close(struct tc_decoder *decoder);

/*
 * Decodes the whole trace. It may be run again, and then gives the same functions and
 * threads. What it cannot read is added to the trace's problems.
 */
int tc_decoder_run(struct tc_decoder *decoder, uint64_t threshold_ns, const struct tc_sink *sink,
		   struct tc_error *error);

struct tc_open_call {
	const struct tc_function *function;
	uint64_t start_ns;
};

/*
 * For a sink's callbacks: the calls that a thread has entered and not left, counted from the
 * outermost. The call being delivered is not among them. They may yet be erased.
 */
uint32_t tc_thread_depth(const struct tc_thread *thread);
struct tc_open_call tc_decoder_open_call(const struct tc_decoder *decoder,
					 const struct tc_thread *thread, uint32_t depth);

/* These describe the last run. */
const struct tc_decode_totals *tc_decoder_totals(const struct tc_decoder *decoder);
uint32_t tc_decoder_nr_threads(const struct tc_decoder *decoder);
const struct tc_thread *tc_decoder_thread(const struct tc_decoder *decoder, uint32_t index);
uint32_t tc_decoder_nr_functions(const struct tc_decoder *decoder);
const struct tc_function *tc_decoder_function(const struct tc_decoder *decoder, uint32_t index);

/* The names that users see: "tail-out", "overwritten" and so on. */
const char *tc_call_end_name(enum tc_call_end end);
const char *tc_call_flag_name(uint32_t flag); /* one of TC_CALL_* */
const char *tc_occasion_name(enum tracecore_occasion occasion);
const char *tc_gap_cause_name(enum tc_gap_cause cause);

#endif /* TC_DECODE_DECODE_H */
