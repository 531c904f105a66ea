/* SPDX-License-Identifier: MIT */
/*
 * --stream: a timer in the keeper's loop copies new blocks into a bounded queue, and a thread
 * writes them. While the queue is full, blocks stay in their rings, and count as overwritten
 * if those wrap.
 */
#ifndef TC_CAPTURE_STREAM_H
#define TC_CAPTURE_STREAM_H

#include "capture/mappings.h"
#include "capture/programs/programs.h"

struct tc_streamer;

/* Checks the options and the file, and replaces nothing. Gives NULL if they ask for no stream. */
int tc_streamer_open(struct tc_streamer **result, const struct tc_capture_options *options,
		     struct tc_error *error);

/*
 * @kernel has started, and @programs have not. All must last until the stream's end.
 * @mappings is NULL unless there will be branch snapshots.
 */
int tc_streamer_start(struct tc_streamer *streamer, struct tc_source *kernel,
		      struct tc_programs *programs, struct tc_mappings *mappings,
		      struct tc_loop *loop, struct tc_error *error);

/* The rest take NULL too. */

/*
 * Writes all that is left. It waits for as long as the output makes progress, so the programs
 * must have been stopped. May be called again.
 */
void tc_streamer_end(struct tc_streamer *streamer);

void tc_streamer_status(const struct tc_streamer *streamer, struct tc_stream_status *status);

/* Not for a child process, which lacks the thread. Returns false if that is still running. */
bool tc_streamer_free(struct tc_streamer *streamer);

#endif /* TC_CAPTURE_STREAM_H */
