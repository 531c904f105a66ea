/* SPDX-License-Identifier: MIT */
/*
 * Remembers which files the machine's processes have had mapped as code, so that the addresses
 * in LBR snapshots keep their meaning after a process has gone. perf's side band reports them.
 */
#ifndef TC_CAPTURE_MAPPINGS_H
#define TC_CAPTURE_MAPPINGS_H

#include "capture/loop.h"
#include "import/namer.h"

struct tc_mappings;

int tc_mappings_start(struct tc_mappings **result, struct tc_loop *loop, struct tc_error *error);

/* The rest take NULL too. All but tc_mappings_name() are for the loop's thread. */

/* Takes in what the kernel has reported. A child process cannot, so do it before a fork. */
void tc_mappings_drain(struct tc_mappings *mappings);
/* Stops listening. Returns whether any reports were lost. */
bool tc_mappings_stop(struct tc_mappings *mappings);
void tc_mappings_free(struct tc_mappings *mappings);

/* Gives @namer the mappings that it needs, from /proc where none are known, and finishes it. */
int tc_mappings_name(struct tc_mappings *mappings, struct tc_namer *namer, struct tc_error *error);

#endif /* TC_CAPTURE_MAPPINGS_H */
