// SPDX-License-Identifier: MIT
#include "cli/firings.h"

#include <string.h>

#include "base/units.h"
#include "capture/lbr.h"
#include "capture/trigger_files.h"
#include "capture/trigger_plan.h"
#include "cli/cli.h"

int tc_cli_plan_triggers(struct tc_capture_options *options)
{
	struct tc_error error;

	if (tc_lbr_check_options(options, &error))
		return tc_cli_usage("%s", error.message);
	if ((options->triggers.count || (options->output && !options->program)) &&
	    !tc_firing_files_possible(options->output))
		return tc_cli_usage(
			"triggers need -o STEM.trace, to name the files that they save: "
			"STEM.1.trace, STEM.2.trace and so on");
	return tc_triggers_plan(options, &error) ? tc_cli_fail(&error) : TC_EXIT_DONE;
}

struct tc_error tc_cli_firing_text(const struct tc_trace_trigger *trigger)
{
	const char *name = trigger->name ?: "";
	struct tc_error text;

	if (!strcmp(trigger->kind, "call"))
		tc_error_set(&text, "%s took %s in thread %u (%s)", name,
			     tc_duration_text(trigger->dur_ns).text, trigger->tid,
			     trigger->text ?: "a trigger");
	else if (!strcmp(trigger->kind, "signal"))
		tc_error_set(&text, "%s killed process %u", name, trigger->pid);
	else if (!strcmp(trigger->kind, "request"))
		tc_error_set(&text, "tracecore_trigger(\"%s\") in thread %u", name, trigger->tid);
	else
		tc_error_set(&text, "%s \"%s\" in thread %u", trigger->kind, name, trigger->tid);
	return text;
}

void tc_cli_firing_saved(const char *path, const struct tc_trace_trigger *trigger)
{
	tc_cli_note("saved %s: %s", path, tc_cli_firing_text(trigger).message);
}

void tc_cli_firings_held_back(const struct tc_firing_status *status)
{
	if (status->held_back)
		tc_cli_warn("%s firing%s held back; %s", tc_count_text(status->held_back).text,
			    status->held_back > 1 ? "s" : "",
			    status->armed ? "--trigger-interval and --max-firings set the limits" :
					    "tracecore_trigger() needs -o STEM.trace");
}
