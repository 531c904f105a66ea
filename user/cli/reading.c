// SPDX-License-Identifier: MIT
#include "cli/reading.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/progress.h"

static bool wants_thread(const void *filter, uint32_t pid, uint32_t tid, const char *comm)
{
	struct tc_thread thread = { .pid = pid, .tid = tid };

	snprintf(thread.comm, sizeof(thread.comm), "%s", comm);
	return tc_filter_thread(filter, &thread);
}

void tc_select_threads(struct tc_import_options *import, const struct tc_filter *filter)
{
	import->wants_thread = wants_thread;
	import->selection = filter;
}

static int note_unnamed(struct tc_trace_name *name, void *context)
{
	(void)context;
	tc_cli_note(
		"functions such as %s had no symbol; --binary with the unstripped build names them",
		name->name);
	return 1;
}

int tc_read_trace(struct tc_trace *trace, tc_reading *work, const void *options)
{
	struct tc_decoder *decoder;
	struct tc_error error;
	int ret = tc_decoder_open(&decoder, trace, &error);

	if (!ret) {
		tc_cli_progress_begin();
		ret = work(trace, decoder, options, &error);
		tc_cli_progress_end();
		tc_decoder_close(decoder);
	}
	for (size_t i = 0; i < tc_trace_nr_problems(trace); i++)
		tc_cli_warn("%s", tc_trace_problem(trace, i));
	tc_trace_each_unnamed(trace, note_unnamed, NULL);
	if (tc_trace_meta(trace)->tsc_unstable)
		tc_cli_warn("the traced machine's TSC was unstable, so times may be wrong");
	return ret ? tc_cli_fail(&error) : TC_EXIT_DONE;
}

int tc_read_file(const char *path, const struct tc_import_options *import, tc_reading *work,
		 const void *options)
{
	struct tc_trace *trace;
	struct tc_error error;
	int status;

	tc_cli_progress_begin();
	if (tc_import_open(&trace, strcmp(path, "-") ? path : "/dev/stdin", import, &error))
		return tc_cli_fail(&error);
	status = tc_read_trace(trace, work, options);
	tc_trace_close(trace);
	return status;
}

bool tc_would_replace(const char *output, const char *input)
{
	struct stat out, in;

	if (!output || !strcmp(output, "-") || stat(output, &out))
		return false;
	if (strcmp(input, "-") ? stat(input, &in) : fstat(STDIN_FILENO, &in))
		return false;
	return S_ISREG(in.st_mode) && out.st_dev == in.st_dev && out.st_ino == in.st_ino;
}

void tc_warn_of_losses(const struct tc_decoder *decoder)
{
	const struct tc_decode_totals *totals = tc_decoder_totals(decoder);

	if (totals->overwritten)
		tc_cli_note("%s older events were overwritten; a larger --buffer keeps more",
			    tc_count_text(totals->overwritten).text);
	if (totals->dropped)
		tc_cli_warn("%s events were dropped while recording, so calls may be missing",
			    tc_count_text(totals->dropped).text);
}

void tc_note_estimates(const struct tc_trace *trace)
{
	if (tc_trace_meta(trace)->estimated)
		tc_cli_note("calls' times are estimates between the capture's timing packets");
	if (tc_trace_meta(trace)->uncalibrated)
		tc_cli_note("the capture does not give its TSC's rate, so a tick is shown as 1ns");
}

static bool any_thread_matches(const struct tc_decoder *decoder, const struct tc_filter *filter)
{
	for (uint32_t i = 0; i < tc_decoder_nr_threads(decoder); i++)
		if (tc_filter_thread(filter, tc_decoder_thread(decoder, i)))
			return true;
	return false;
}

void tc_note_unknown_name(const struct tc_nearest *nearest)
{
	if (nearest->best)
		tc_cli_note("no call matches '%s'; did you mean '%s'?", nearest->typed,
			    nearest->best);
	else
		tc_cli_note("no call matches '%s'; 'tracectl report FILE' lists the names",
			    nearest->typed);
}

/* Returns false, and says nothing, if the trace knows such a name. */
static bool explain_unknown_name(const struct tc_decoder *decoder, const char *pattern)
{
	struct tc_nearest nearest = { .typed = pattern };

	for (uint32_t i = 0; i < tc_decoder_nr_functions(decoder); i++) {
		const struct tc_function *function = tc_decoder_function(decoder, i);

		if (tc_name_matches(pattern, function))
			return false;
		tc_nearest_offer(&nearest, function->name);
	}
	tc_note_unknown_name(&nearest);
	return true;
}

void tc_explain_no_match(const struct tc_decoder *decoder, const struct tc_filter *filter)
{
	const struct tc_decode_totals *totals = tc_decoder_totals(decoder);
	bool explained = false;

	if (!totals->calls && totals->rewound) {
		tc_cli_note("no call lasted %s or more; lower --threshold",
			    tc_duration_text(totals->threshold_ns).text);
		return;
	}
	if (!totals->calls) {
		tc_cli_note("the trace holds no calls");
		return;
	}
	if (!any_thread_matches(decoder, filter)) {
		tc_cli_note("no thread matches; 'tracectl info FILE' lists the threads");
		return;
	}
	for (size_t i = 0; i < filter->names.count; i++)
		explained |= explain_unknown_name(decoder, filter->names.items[i]);
	if (!explained)
		tc_cli_note("no call matches the filters; the trace holds %s in %s",
			    tc_count_text(totals->calls).text,
			    tc_duration_text(totals->last_ns - totals->first_ns).text);
}

void tc_add_event_counts(struct tc_json *json, const struct tc_decode_totals *totals)
{
	struct json_object *events = tc_json_object(json, tc_json_root(json), "events");

	tc_json_number(json, events, "kept", totals->kept);
	tc_json_number(json, events, "rewound", totals->rewound);
	tc_json_number(json, events, "overwritten", totals->overwritten);
	tc_json_number(json, events, "dropped", totals->dropped);
	tc_json_number(json, json->root, "threshold_ns", totals->threshold_ns);
}
