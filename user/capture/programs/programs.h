/* SPDX-License-Identifier: MIT */
/* The instrumented programs of a capture: the keeper's side of runtime/protocol.h. */
#ifndef TC_CAPTURE_PROGRAMS_PROGRAMS_H
#define TC_CAPTURE_PROGRAMS_PROGRAMS_H

#include "capture/loop.h"
#include "capture/source.h"

struct tc_programs;
struct tc_stream_queue;

/* Where programs find a keeper. */
struct tc_programs_address {
	char path[108]; /* absolute; empty if there is none that fits */
	char name[48];	/* abstract, without its leading NUL */
};

/* Makes up a name, and a path in @directory. */
int tc_programs_address_init(struct tc_programs_address *address, const char *directory,
			     struct tc_error *error);

/* Checks and copies the options. Nothing is served yet. */
int tc_programs_new(struct tc_programs **result, const struct tc_capture_options *options,
		    struct tc_loop *loop, struct tc_error *error);

/*
 * Listens, and joins the programs that are running. @kernel describes the capture's source,
 * whose clock and budget they share.
 */
int tc_programs_start(struct tc_programs *programs, const struct tc_programs_address *address,
		      const struct tc_capture_status *kernel, struct tc_error *error);

/* Takes in what programs have sent so far. Comes before a dump. */
void tc_programs_drain(struct tc_programs *programs);

/* Releases every program, and keeps the history. May be called again. */
void tc_programs_stop(struct tc_programs *programs);

/* Adds the programs' part to @status. */
void tc_programs_status(const struct tc_programs *programs, struct tc_capture_status *status);

/* Passes on what the programs' capture has gone without so far. */
void tc_programs_review(struct tc_programs *programs,
			void (*warn)(void *context, const char *message), void *context);

/*
 * Passes firings to @fire, from within the loop or a drain. Unless @waiter is -1, the thread waits
 * a short while for that socket to be closed, so that its ring can be copied before it wraps.
 */
void tc_programs_on_firing(struct tc_programs *programs,
			   void (*fire)(void *context, const struct tc_firing *firing, int waiter),
			   void *context);
/* The firings that programs have only counted. */
uint64_t tc_programs_held_back(const struct tc_programs *programs);
/* Whether process @pid has been recording. */
bool tc_programs_include(struct tc_programs *programs, uint32_t pid);

/* A dump, in three steps. It may run in a child process, which must then free nothing. */

/* When a stopped capture's last event happened, or 0. */
uint64_t tc_programs_end_ns(const struct tc_programs *programs);
/* Copies the rings that are still being written, as far as that is cheap in memory. */
void tc_programs_freeze(struct tc_programs *programs);
void tc_programs_freeze_thread(struct tc_programs *programs, uint32_t tid);
/* Drops those copies, in a keeper that has left the writing to a child. */
void tc_programs_thaw(struct tc_programs *programs);
/* Leaves out the blocks that ended before @from_ns. */
int tc_programs_write(struct tc_programs *programs, struct tc_trace_writer *writer,
		      uint64_t from_ns, struct tc_error *error);

/* For --stream, from before the start. NULL ends it, for good. */
void tc_programs_set_stream(struct tc_programs *programs, struct tc_stream_queue *queue);
void tc_programs_feed(struct tc_programs *programs, struct tc_round *round);

/* Stops first. */
void tc_programs_free(struct tc_programs *programs);

#endif /* TC_CAPTURE_PROGRAMS_PROGRAMS_H */
