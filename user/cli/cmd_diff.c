// SPDX-License-Identifier: MIT
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/diff.h"
#include "cli/reading.h"

struct gate {
	struct tc_diff_limit limit;
	bool given;
};

struct options {
	struct tc_filter filter;
	struct tc_import_options import;
	struct gate gate;
	int vs; /* the index of the word after --vs, or 0 */
	uint64_t top;
	bool json;
};

static void warn_of_run(const struct tc_diff *diff, size_t index, const char *path)
{
	const struct tc_diff_run *run = &diff->runs[index];
	const struct tc_trace_meta *meta = tc_trace_meta(run->trace);

	for (size_t i = 0; i < tc_trace_nr_problems(run->trace); i++)
		tc_cli_warn("%s: %s", path, tc_trace_problem(run->trace, i));
	if (run->damaged)
		tc_cli_warn("%s is incomplete, so only costs are compared, not counts; "
			    "'tracectl info FILE' says what it lacks",
			    path);
	else if (run->lossy)
		tc_cli_warn("%s lost events, so only costs are compared, not counts; record with a "
			    "larger --buffer, or with --stream",
			    path);
	if (meta->estimated)
		tc_cli_note("%s: calls' times are estimates between timing packets", path);
	if (meta->tsc_unstable)
		tc_cli_warn("%s: the traced machine's TSC was unstable, so times may be wrong",
			    path);
	if (meta->events != tc_trace_meta(diff->runs[0].trace)->events)
		tc_cli_warn("%s holds other kinds of events than the first trace, which moves time "
			    "between layers; record both with the same --source and --events",
			    path);
	if (meta->threshold_ns < diff->threshold_ns &&
	    diff->filter->threshold_ns < diff->threshold_ns)
		tc_cli_warn("%s has a lower threshold than another trace; all are compared at %s",
			    path, tc_duration_text(diff->threshold_ns).text);
}

/* Returns false, and says nothing, if some run knows such a name. */
static bool explain_unknown_name(const struct tc_diff *diff, const char *pattern)
{
	struct tc_nearest nearest = { .typed = pattern };

	for (size_t i = 0; i < diff->functions.count; i++) {
		if (tc_name_matches(pattern, tc_diff_function(diff, i)))
			return false;
		tc_nearest_offer(&nearest, tc_diff_function(diff, i)->name);
	}
	tc_note_unknown_name(&nearest);
	return true;
}

static void warn_of_limits(const struct tc_diff *diff, const struct tc_diff_limit *limit)
{
	bool explained = false;

	for (size_t i = 0; i < diff->filter->names.count; i++)
		explained |= explain_unknown_name(diff, diff->filter->names.items[i]);
	if (diff->nr_folded)
		tc_cli_note("functions that were muted or last about as long as the threshold (%s) "
			    "count as their callers' time; --threshold 0 records them all",
			    tc_count_text(diff->nr_folded).text);
	if (!diff->nr_compared && !explained)
		tc_cli_warn("no %sfunction has a whole call on both sides; 'tracectl report FILE' "
			    "lists the names",
			    diff->filter->names.count ? "selected " : "");
	if (limit && !diff->drift.real &&
	    tc_diff_exceeds(limit, diff->drift.share, diff->drift.delta_ns))
		tc_cli_warn("most functions are %.0f%% slower, which the verdict puts down to the "
			    "machine; three or more runs a side can tell",
			    100 * diff->drift.share);
}

static int compare(struct tc_diff *diff, char **paths, const struct options *options)
{
	static const int statuses[] = {
		[TC_DIFF_PASS] = TC_EXIT_DONE,
		[TC_DIFF_FAIL] = TC_EXIT_FAILED,
		[TC_DIFF_INCONCLUSIVE] = TC_EXIT_INCONCLUSIVE,
	};
	const struct tc_diff_limit *limit = options->gate.given ? &options->gate.limit : NULL;
	struct tc_error error;

	for (size_t i = 0; i < diff->nr_runs; i++)
		if (tc_import_open(&diff->runs[i].trace,
				   strcmp(paths[i], "-") ? paths[i] : "/dev/stdin",
				   &options->import, &error))
			return tc_cli_fail(&error);
	if (tc_diff_compare(diff, &error))
		return tc_cli_fail(&error);
	for (size_t i = 0; i < diff->nr_runs; i++)
		warn_of_run(diff, i, paths[i]);
	warn_of_limits(diff, limit);
	if (!options->json)
		tc_diff_print_text(diff, limit, options->top);
	else if (tc_diff_print_json(diff, limit, options->top, &error))
		return tc_cli_fail(&error);
	return limit ? statuses[tc_diff_judge(diff, limit)] : TC_EXIT_DONE;
}

/* @words is the command line as typed: parsing moves the operands to its end, in order. */
static int assign_sides(struct tc_diff *diff, char **paths, char **words, int vs)
{
	size_t nr_before = vs ? 0 : 1;

	for (int i = 0; i < vs; i++)
		nr_before += words[i] == paths[nr_before];
	while (paths[diff->nr_runs]) {
		diff->runs[diff->nr_runs].side = diff->nr_runs < nr_before ? TC_BEFORE : TC_AFTER;
		diff->nr_runs++;
	}
	if (!vs && diff->nr_runs > 2)
		return tc_cli_usage("more than two traces; put --vs between the two sides");
	if (!nr_before || nr_before == diff->nr_runs)
		return tc_cli_usage("--vs needs a trace on each side: A... --vs B...");
	return 0;
}

static int parse_vs(void *field, const char *text, struct tc_error *error)
{
	(void)text;
	if (*(int *)field)
		return tc_fail(error, -EINVAL, "there are only two sides; give it once");
	*(int *)field = optind;
	return 0;
}

static int parse_gate(void *field, const char *text, struct tc_error *error)
{
	struct gate *gate = field;
	uint64_t ns;

	gate->given = true;
	gate->limit.is_share = strchr(text, '%');
	if (gate->limit.is_share)
		return tc_percentage_parse(text, &gate->limit.value, error);
	if (tc_duration_parse(text, &ns, error))
		return tc_fail(
			error, -EINVAL,
			"'%s' is not a limit; write a share such as 10%%, or a time such as 5ms",
			text);
	gate->limit.value = (double)ns;
	return 0;
}

static const struct tc_option option_table[] = {
	{ "vs", 0, NULL, "Stands between the sides, when there are several runs", parse_vs,
	  offsetof(struct options, vs) },
	{ "fail-above", 0, "LIMIT",
	  "Exit with 1 if a function's cost or count grew by more than a share (10%), or if that "
	  "adds more than a time (5ms) to a run; with 3 if the traces cannot tell",
	  parse_gate, offsetof(struct options, gate) },
	{ "name", 'n', "GLOB", "Only functions with this name; may be repeated", tc_option_strings,
	  offsetof(struct options, filter.names) },
	{ "threshold", 0, "DURATION", "Count shorter calls as their callers' time",
	  tc_option_duration, offsetof(struct options, filter.threshold_ns) },
	{ "top", 0, "N", "Print only the first N changes", tc_option_positive,
	  offsetof(struct options, top) },
	{ "json", 0, NULL, "Print JSON", tc_option_flag, offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { .top = UINT64_MAX };
	struct tc_diff diff = { .filter = &options.filter };
	char **words = (char **)calloc(argc, sizeof(*words)), **paths;
	int status;

	diff.runs = calloc(argc, sizeof(*diff.runs));
	if (words && diff.runs) {
		memcpy((void *)words, (void *)argv, argc * sizeof(*words));
		paths = tc_cli_parse(argc, argv, &options);
		status = assign_sides(&diff, paths, words, options.vs) ?:
				 compare(&diff, paths, &options);
	} else {
		status = tc_cli_error("out of memory");
	}
	tc_diff_release(&diff);
	for (int i = 0; diff.runs && i < argc && diff.runs[i].trace; i++)
		tc_trace_close(diff.runs[i].trace);
	free(diff.runs);
	free((void *)words);
	tc_filter_release(&options.filter);
	return status;
}

const struct tc_command tc_command_diff = {
	.name = "diff",
	.summary = "Say what got slower or faster between runs",
	.operands = "A... [--vs] B...",
	.description = "List the functions that are slower, faster, more or less frequent, new or "
		       "gone in B, by the time that each explains. Noise, and drift that all "
		       "functions share, are discounted.",
	.example = "tracectl diff base.trace run.trace\n"
		   "tracectl diff base.*.trace --vs run.*.trace --fail-above 10%",
	.min_operands = 2,
	.max_operands = INT_MAX,
	.groups = {
		{ "Options", option_table, 0 },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
