/* SPDX-License-Identifier: MIT */
/*
 * What gives a capture's records their meaning. The module keeps it with the rings, so that
 * they can be read whatever becomes of the process that started them.
 */
#ifndef TC_CAPTURE_NOTE_H
#define TC_CAPTURE_NOTE_H

#include "capture/functions.h"
#include "trace/writer.h"

#define TC_NOTE_MAGIC 0x314e4354u /* "TCN1" */
#define TC_NOTE_NO_FAULTS UINT32_MAX

struct tc_note {
	uint32_t magic;
	uint32_t size; /* with the strings */
	struct tc_clock clock;
	uint64_t threshold_ns;
	uint64_t ring_bytes;
	uint32_t events;
	uint32_t keeper_pid;
	uint32_t nr_functions;
	uint32_t fault_function; /* its index, or TC_NOTE_NO_FAULTS */
	char strings[];		 /* the command, then each function's name; each ends in a NUL */
};

/* Describes the chosen @functions, and leaves the clock and ring_bytes zero. NULL if no memory. */
struct tc_note *tc_note_new(const struct tc_capture_options *options,
			    const struct tc_functions *functions);

/* The module takes any bytes as a note, from any program. */
bool tc_note_is_sound(const struct tc_note *note, size_t size);

struct tc_capture_status;

void tc_note_describe(const struct tc_note *note, bool recording, struct tc_capture_status *status);

int tc_note_write_names(const struct tc_note *note, struct tc_trace_writer *writer,
			struct tc_error *error);

#endif /* TC_CAPTURE_NOTE_H */
