/* SPDX-License-Identifier: MIT */
/*
 * One pass over a trace. merge.c picks the ring whose turn it is, events.c acts on
 * its records, and continuity.c judges what may have been missed in between.
 */
#ifndef TC_DECODE_RUN_H
#define TC_DECODE_RUN_H

#include "decode/threads.h"

/* What a ring, or any of several, is known to lack as far as the merge has come. */
struct tc_losses {
	uint64_t until; /* the end of the latest hole, or 0 */
	uint64_t from;	/* everything after this, or TC_NEVER */
	enum tc_gap_cause until_cause, from_cause;
};

/* A ring that is being merged. */
struct tc_source {
	struct tc_stream stream;
	struct tc_image *image;
	struct tc_task *task; /* whose records these are */
	uint32_t migrations;  /* as the last task record gave them */
	struct tc_losses losses;
	uint64_t holes;
	uint64_t steps, stepped_at; /* of its TSC, backward */
	bool waited;		    /* the next record has given way to another ring already */
};

struct tc_run {
	struct tc_output out;
	const struct tc_trace_meta *meta;
	struct tc_functions *functions;
	struct tc_threads *threads;
	struct tc_losses cpu_losses, probe_losses; /* of the kernel's rings, and of uprobes' */
	bool has_cpu_rings, has_probe_rings;
	uint64_t first, last; /* the times of the first record and the last */
};

static inline bool tc_source_is_cpu(const struct tc_source *source)
{
	return source->stream.ring->kind == TC_RING_CPU;
}

/* A per-CPU ring of user-side calls, which share a stack with those of the thread's own ring. */
static inline bool tc_source_is_probe(const struct tc_source *source)
{
	return tc_source_is_cpu(source) && source->stream.ring->image != TC_IMAGE_KERNEL;
}

static inline bool tc_source_is_kernel(const struct tc_source *source)
{
	return tc_source_is_cpu(source) && !tc_source_is_probe(source);
}

static inline struct tc_stack *tc_source_stack(const struct tc_source *source)
{
	struct tc_calls *calls = &source->task->calls;

	return tc_source_is_kernel(source) ? &calls->kernel : &calls->user;
}

/* Those that return an int return 0, an error or the sink's result. */
int tc_merge(struct tc_run *run);

/* Acts on a source's next record, and on those after it that are not after @limit. */
int tc_events_run(struct tc_run *run, struct tc_source *source, uint64_t limit);

/* After each seek: takes note of a hole, or of the ring's end. */
int tc_continuity_after_seek(struct tc_run *run, struct tc_source *source);
/* Before each record that is not on the fast path: the source's task shows up at @time. */
int tc_continuity_arrive(struct tc_run *run, struct tc_source *source, uint64_t time);
/* Returns the time up to which a task record must wait for another ring, or 0. */
uint64_t tc_continuity_wait(const struct tc_run *run, const struct tc_source *source,
			    const struct tracecore_task *record);
/* Delivers a gap on the source's side of its task, from the task's last event to @end. */
int tc_continuity_gap(struct tc_run *run, const struct tc_source *source,
		      const struct tc_hole *hole, uint64_t end);

#endif /* TC_DECODE_RUN_H */
