/* SPDX-License-Identifier: MIT */
/* Triggers in terms of the ids in per-CPU rings, for every kernel source. */
#ifndef TC_CAPTURE_TRIGGER_KERNEL_H
#define TC_CAPTURE_TRIGGER_KERNEL_H

#include "capture/note.h"

typedef TC_ARRAY(struct tracecore_watch) tc_watch_list;

/* Lists the syscalls and functions of @note, whose clock is set, that triggers are on. */
int tc_triggers_kernel_watches(const tc_trigger_list *triggers, const struct tc_note *note,
			       tc_watch_list *watches, struct tc_error *error);

void tc_firing_from_kernel(struct tc_firing *firing, const struct tracecore_firing *taken,
			   const struct tc_note *note);

#endif /* TC_CAPTURE_TRIGGER_KERNEL_H */
