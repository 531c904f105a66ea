/* SPDX-License-Identifier: MIT */
/* Which thread a tid stands for, as threads are born, exec and die. */
#ifndef TC_DECODE_THREADS_H
#define TC_DECODE_THREADS_H

#include "decode/calls.h"

struct tc_source;

/* A source as a thread last saw it, to tell later what has happened to it since. */
struct tc_visit {
	const struct tc_source *source; /* NULL before the first */
	uint64_t holes, steps;
	uint32_t cpu;
};

/* A thread, and what the decoder knows of it so far. */
struct tc_task {
	struct tc_thread thread;
	struct tc_calls calls;
	struct tc_visit user, kernel, probe;
	uint64_t probed_at; /* the time of its last record in a uprobe ring */
	uint32_t probe_migrations;
	uint64_t clock_offset; /* of the domain of its last event */
	uint32_t migrations;
	bool seen; /* it has written a record */
	bool in_user;
	bool in_return_hook;
	bool skewed; /* its records were merged out of order once */
	bool dead;
};

/* Starts zeroed. */
struct tc_threads {
	TC_ARRAY(struct tc_task *) all; /* kept from run to run, so that pointers stay good */
	uint32_t count;			/* in this run */
	struct tc_map by_tid;
};

/* How a record names a thread. */
struct tc_identity {
	uint32_t tid, pid;
	uint32_t cpu;	  /* tells the idle tasks apart */
	const char *comm; /* TRACECORE_COMM_SIZE bytes, or NULL */
};

/* The latest thread with that tid, dead or alive, or NULL. */
struct tc_task *tc_threads_find(const struct tc_threads *threads, uint32_t tid, uint32_t cpu);

/* The living thread @who, which is new if there is none or if @newborn. */
int tc_threads_get(struct tc_threads *threads, struct tc_output *out, const struct tc_identity *who,
		   bool newborn, struct tc_task **task);

/* @task takes over @tid, whose holder is dead. */
int tc_threads_renumber(struct tc_threads *threads, struct tc_output *out, struct tc_task *task,
			uint32_t tid);

/* Ends its open calls, and frees their memory. */
int tc_task_finish(struct tc_task *task, struct tc_output *out);

/* Forgets the last run. */
void tc_threads_reset(struct tc_threads *threads);
void tc_threads_release(struct tc_threads *threads);

#endif /* TC_DECODE_THREADS_H */
