/* SPDX-License-Identifier: MIT */
/* A whole capture: one kernel source and the programs, in one trace and on one clock. */
#ifndef TC_CAPTURE_CAPTURE_H
#define TC_CAPTURE_CAPTURE_H

#include "capture/branches/sampler.h"
#include "capture/programs/programs.h"

/*
 * The result is a source like any other, which @loop serves and outlives. A failure of the
 * kernel source leaves any earlier history as it was.
 */
int tc_capture_start(struct tc_source **result, const struct tc_capture_options *options,
		     struct tc_loop *loop, const struct tc_programs_address *address,
		     struct tc_error *error);

/* @source is a result of tc_capture_start(). */
struct tc_programs *tc_capture_programs(struct tc_source *source);
struct tc_sampler *tc_capture_sampler(struct tc_source *source);
/* Tells the same of the end of the command that it was started for. */
void tc_capture_command_ended(struct tc_source *source, uint32_t pid, int wait_status);

/* Dumps the kernel source @held. If that is NULL, dumps what is left of the one that @last describes. */
int tc_capture_dump_kernel(struct tc_source *held, const struct tc_capture_status *last,
			   const char *command, struct tc_trace_writer *writer,
			   const struct tc_dump_request *request, struct tc_error *error);

/* As tc_source_start(), with the hooks of --uprobe beside the kernel source. */
int tc_uprobes_start(struct tc_source **source, const struct tc_capture_options *options,
		     struct tc_loop *loop, struct tc_error *error);

#endif /* TC_CAPTURE_CAPTURE_H */
