/* SPDX-License-Identifier: MIT */
/* What the commands say about triggers. */
#ifndef TC_CLI_FIRINGS_H
#define TC_CLI_FIRINGS_H

#include "capture/source.h"

/* Prepares the options' triggers. Returns an exit status, and has printed any error. */
int tc_cli_plan_triggers(struct tc_capture_options *options);

/* Such as "handle took 4.10 ms in thread 12 (handle>2ms)". It holds users' text. */
struct tc_error tc_cli_firing_text(const struct tc_trace_trigger *trigger);
void tc_cli_firing_saved(const char *path, const struct tc_trace_trigger *trigger);
void tc_cli_firings_held_back(const struct tc_firing_status *status);

#endif /* TC_CLI_FIRINGS_H */
