/* SPDX-License-Identifier: MIT */
/* A capture, whatever records it: one table of operations for each source. */
#ifndef TC_CAPTURE_SOURCE_H
#define TC_CAPTURE_SOURCE_H

#include "capture/options.h"
#include "trace/writer.h"
#include "uapi/ring.h"

enum tc_capture_state {
	TC_CAPTURE_EMPTY,
	TC_CAPTURE_RECORDING,
	TC_CAPTURE_STOPPED,
};

#define TC_WARNINGS_SIZE 2048

struct tc_stream_status {
	char path[512]; /* empty if there is no stream */
	uint64_t nr_parts, nr_deleted;
	uint64_t lost_events;	 /* overwritten before the stream had them */
	bool behind;		 /* blocks are waiting for the output */
	struct tc_error problem; /* why it ended early, or an empty message */
};

struct tc_firing_status {
	bool armed; /* there is an output to save them beside */
	uint32_t fired, saved;
	uint64_t held_back;
	char stem[1024];
};

struct tc_capture_status {
	enum tc_capture_state state;
	enum tc_source_kind source;
	uint32_t starter_pid; /* the process that started it, which may have gone; 0 if unknown */
	uint32_t events;
	uint32_t nr_functions; /* without the fault handler */
	bool needs_keeper;     /* the capture or its history would suffer if the keeper left */
	uint64_t threshold_ns;
	uint64_t ring_bytes;
	uint64_t started_ns; /* CLOCK_MONOTONIC */
	struct tc_clock clock;

	/* These are known only to a keeper. */
	uint32_t nr_programs; /* that it has joined */
	uint32_t nr_uprobes;
	uint64_t nr_branch_samples; /* of --branches */
	uint64_t uprobe_bytes;	    /* of all their rings */
	uint64_t lost_threads;
	struct tc_stream_status stream;
	struct tc_firing_status firings;
	char warnings[TC_WARNINGS_SIZE]; /* lines on what a stopped capture went without */
};

/* A source that can see its caller ignores who the mark says it is from. */
struct tc_source_mark {
	uint32_t pid, cpu;
	char comm[TRACECORE_COMM_SIZE];
	uint32_t length;
	char text[TRACECORE_DATA_MAX];
};

struct tc_dump_request;
struct tc_loop;
struct tc_round;

/* The first member of each source's own state. */
struct tc_source {
	const struct tc_source_ops *ops;
};

struct tc_source_ops {
	int (*status)(struct tc_source *source, struct tc_capture_status *status,
		      struct tc_error *error);
	/* These two fail with -ENODATA unless it is recording. */
	int (*stop)(struct tc_source *source, struct tc_error *error);
	int (*mark)(struct tc_source *source, const struct tc_source_mark *mark,
		    struct tc_error *error);
	/* May be NULL. Comes just before the fork of a child that will dump. */
	void (*prepare_fork)(struct tc_source *source);
	/* May run in a child process, so nothing that it changes need last. */
	int (*dump)(struct tc_source *source, struct tc_trace_writer *writer,
		    const struct tc_dump_request *request, struct tc_error *error);
	/* Offers every ring to --stream, through capture/stream_tap.h. Also called after stop. */
	void (*stream)(struct tc_source *source, struct tc_round *round);
	/*
	 * Both NULL if it fires no triggers. The descriptor stays the source's, and is readable
	 * while a firing waits. Until that is taken, the source only counts later ones. Taking
	 * never blocks, gives TC_FIRING_NONE if none waits, and also works after a stop.
	 */
	int (*firing_fd)(struct tc_source *source);
	int (*take_firing)(struct tc_source *source, struct tc_firing *firing,
			   struct tc_error *error);
	/* May be NULL. After a stop, lets go of whatever the history does not need. */
	void (*retire)(struct tc_source *source);
	/* Lets go of the capture without stopping it. */
	void (*release)(struct tc_source *source);
};

/*
 * Starts the kernel source that the options name, or else the best that can be had. A failure
 * leaves any earlier history as it was.
 */
int tc_source_start(struct tc_source **source, const struct tc_capture_options *options,
		    struct tc_loop *loop, struct tc_error *error);

/* Writes a whole trace to @fd, which errors call @name. */
int tc_source_dump(struct tc_source *source, int fd, const char *name, uint64_t last_ns,
		   struct tc_error *error);

int tc_source_fail_busy(struct tc_error *error);
int tc_source_fail_idle(struct tc_error *error);

int tc_none_start(struct tc_source **source, const struct tc_capture_options *options,
		  struct tc_error *error);
/* For a source that has one of tc_none_start() hold its marks. */
int tc_none_write_marks(struct tc_source *source, struct tc_trace_writer *writer, uint64_t from_ns,
			struct tc_error *error);
/* Fails with -EACCES or -ENODEV if BPF cannot be had. */
int tc_bpf_start(struct tc_source **source, const struct tc_capture_options *options,
		 struct tc_loop *loop, struct tc_error *error);
int tc_module_start(struct tc_source **source, const struct tc_capture_options *options,
		    struct tc_error *error);
/* Takes up whatever the module holds. Fails with -ENODEV if it is not loaded. */
int tc_module_attach(struct tc_source **source, struct tc_error *error);

#endif /* TC_CAPTURE_SOURCE_H */
