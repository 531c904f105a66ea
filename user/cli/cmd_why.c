// SPDX-License-Identifier: MIT
#include "base/units.h"
#include "cli/commands.h"
#include "cli/muted.h"
#include "cli/reading.h"
#include "cli/why.h"

struct options {
	struct tc_filter filter;
	struct tc_import_options import;
	uint64_t nth; /* 0 if not given */
	bool json;
};

static int print(const struct tc_trace *trace, const struct tc_decoder *decoder,
		 const struct tc_why *why, bool as_json, struct tc_error *error)
{
	const struct tc_decode_totals *totals = tc_decoder_totals(decoder);
	struct tc_json json = { 0 };

	tc_muted_note(trace);
	if (!as_json)
		return tc_why_print(stdout, why, totals->first_ns) ? tc_fail_memory(error) : 0;
	tc_why_add_json(&json, tc_json_root(&json), why);
	tc_add_event_counts(&json, totals);
	return tc_json_print(&json, stdout, error);
}

static int choose(struct tc_explainer *explainer, const struct options *options, struct tc_why *why,
		  struct tc_error *error)
{
	int ret;

	if (options->filter.names.count || options->nth)
		return tc_why_nth_slowest(explainer, options->nth ?: 1, why, error);
	ret = tc_why_fired(explainer, why, error);
	return ret == -ENOENT ? tc_why_most_unusual(explainer, why, error) : ret;
}

static int explain(const struct tc_trace *trace, struct tc_decoder *decoder, const void *context,
		   struct tc_error *error)
{
	const struct options *options = context;
	struct tc_explainer *explainer;
	struct tc_why why;
	int ret = tc_explainer_open(&explainer, trace, decoder, &options->filter, error);

	if (ret)
		return ret;
	ret = choose(explainer, options, &why, error);
	tc_explainer_close(explainer);
	if (ret == -ENOENT)
		tc_explain_no_match(decoder, &options->filter);
	if (ret)
		return ret;
	ret = print(trace, decoder, &why, options->json, error);
	tc_why_release(&why);
	return ret;
}

static int parse_at(void *field, const char *text, struct tc_error *error)
{
	struct tc_filter *filter = field;
	struct tc_moment moment = { .given = true, .absolute = text[0] == '@' };
	const int ret = tc_duration_parse(text + moment.absolute, &moment.ns, error);

	filter->from = filter->to = moment;
	return ret;
}

static int parse_nth(void *field, const char *text, struct tc_error *error)
{
	return tc_count_parse(text, TC_WHY_NTH_MAX, field, error) ?:
		       tc_option_positive(field, text, error);
}

static const struct tc_option choice_table[] = {
	{ "nth", 0, "N", "The Nth slowest call", parse_nth, offsetof(struct options, nth) },
	{ "at", 0, "TIME", "A call that was in progress at TIME, written as for --from", parse_at,
	  offsetof(struct options, filter) },
	{ 0 },
};

static const struct tc_option printing_table[] = {
	{ "json", 0, NULL, "Print JSON", tc_option_flag, offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };
	char **operands = tc_cli_parse(argc, argv, &options);
	int status;

	if (operands[1] && tc_array_push(&options.filter.names, operands[1]))
		status = tc_cli_error("out of memory");
	else
		status = tc_read_file(operands[0], &options.import, explain, &options);
	tc_filter_release(&options.filter);
	return status;
}

const struct tc_command tc_command_why = {
	.name = "why",
	.summary = "Explain why a call was slow",
	.operands = "FILE [NAME]",
	.description = "Explain the slowest call of NAME, which may be a glob or layer:name: which "
		       "part of its time grew against the median call, in which callee, and whom "
		       "it waited for. Without NAME, explain the call that fired the trigger or "
		       "was open when it fired, or else the most unusual one.",
	.example = "tracectl why slow.1.trace handle\n"
		   "tracectl why run.trace syscall:fsync --nth 2",
	.min_operands = 1,
	.max_operands = 2,
	.groups = {
		{ "Choosing the call", choice_table, 0 },
		{ NULL, tc_filter_option_table, offsetof(struct options, filter) },
		{ "Printing", printing_table, 0 },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
