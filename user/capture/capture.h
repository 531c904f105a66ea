/* SPDX-License-Identifier: MIT */
/* A whole capture: one kernel source and the programs, in one trace and on one clock. */
#ifndef TC_CAPTURE_CAPTURE_H
#define TC_CAPTURE_CAPTURE_H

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
/* Tells the same of the end of the command that it was started for. */
void tc_capture_command_ended(struct tc_source *source, uint32_t pid, int wait_status);

#endif /* TC_CAPTURE_CAPTURE_H */
