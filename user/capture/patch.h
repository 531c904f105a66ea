/* SPDX-License-Identifier: MIT */
/* Turns a running program's hook sites on and off, from outside. runtime/protocol.h has the rules. */
#ifndef TC_CAPTURE_PATCH_H
#define TC_CAPTURE_PATCH_H

#include <stdbool.h>

#include "base/error.h"
#include "runtime/protocol.h"
#include "symbols/sites.h"

/* What one function is to become. */
struct tc_patch_wish {
	uint32_t entry_cell, exit_cell;
	bool entry_on, exits_on;
};

struct tc_patch_target {
	int memory;		 /* the program's /proc/PID/mem */
	struct tc_module module; /* a copy of the program's */
	const struct tc_sites *sites;
	const struct tc_patch_wish *wishes; /* one for each function; NULL turns all off */
	/* Out: 0, or -ESRCH if the program is gone, or why its memory could not be written. */
	int result;
	/* Out: functions left off because their bytes were not ours, as under a breakpoint. */
	size_t nr_skipped;
};

/*
 * Brings each target's sites and cells to its wishes, from whatever state they are in.
 * Cells are written before sites go on, and a function's exits go on before its entry and
 * off after it. Unless @unstarted says that no thread can be running the code, it takes
 * the steps that cross-modifying code needs, once for all targets.
 */
void tc_patch_apply(struct tc_patch_target *targets, size_t count, bool unstarted);

#endif /* TC_CAPTURE_PATCH_H */
