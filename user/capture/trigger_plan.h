/* SPDX-License-Identifier: MIT */
/* Settles which layers each trigger is on, and refuses those that could never fire. */
#ifndef TC_CAPTURE_TRIGGER_PLAN_H
#define TC_CAPTURE_TRIGGER_PLAN_H

#include "capture/source.h"

/* Comes before a capture starts. Adds to the options' globs what the triggers need traced. */
int tc_triggers_plan(struct tc_capture_options *options, struct tc_error *error);

/* Fails if the source that has started records less than a trigger needs. */
int tc_triggers_check_source(const tc_trigger_list *triggers,
			     const struct tc_capture_status *status, struct tc_error *error);

#endif /* TC_CAPTURE_TRIGGER_PLAN_H */
