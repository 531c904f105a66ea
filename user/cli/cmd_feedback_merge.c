// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "cli/feedback.h"

struct options {
	const char *output;
	bool keep_going, json;
};

struct inputs {
	TC_ARRAY(struct tracecore_feedback_profile *) profiles;
	tc_string_list skipped;
	tc_stale_list stale;
};

static int read_inputs(struct inputs *inputs, char **paths, bool keep_going)
{
	for (; *paths; paths++) {
		struct tracecore_feedback_profile *profile;
		struct tc_error error;

		if (tc_cli_feedback_open(&profile, NULL, *paths, &error)) {
			tc_cli_note("%s%s", keep_going ? "skipped: " : "", error.message);
			if (tc_array_push(&inputs->skipped, *paths))
				return tc_cli_error("out of memory");
		} else if (tc_array_push(&inputs->profiles, profile)) {
			tracecore_feedback_unload(profile);
			return tc_cli_error("out of memory");
		}
	}
	if (!inputs->profiles.count)
		return tc_cli_error("no input could be read, so nothing was written");
	if (inputs->skipped.count && !keep_going)
		return tc_cli_error(
			"nothing was written; --keep-going skips such inputs and merges "
			"the rest");
	return TC_EXIT_DONE;
}

static int write_sum(struct inputs *inputs, struct tc_outfile *out, const char *name,
		     struct tc_error *error)
{
	struct tc_feedback_builder *sum = tc_feedback_builder_new();
	int ret;

	if (!sum)
		return tc_fail_memory(error);
	ret = tc_stale_find(&inputs->stale, inputs->profiles.items, inputs->profiles.count);
	for (size_t i = 0; !ret && i < inputs->profiles.count; i++)
		ret = tc_feedback_add_profile(sum, inputs->profiles.items[i]);
	ret = ret ? tc_fail(error, ret, "cannot merge: %s", strerror(-ret)) :
		    tc_feedback_commit(sum, out, name, error);
	tc_feedback_builder_free(sum);
	return ret;
}

static int print_json(const struct inputs *inputs, struct tc_error *error)
{
	struct tc_json json = { 0 };
	struct json_object *skipped = tc_json_array(&json, tc_json_root(&json), "skipped");

	for (size_t i = 0; i < inputs->skipped.count; i++)
		tc_json_text(&json, skipped, NULL, inputs->skipped.items[i]);
	tc_json_number(&json, tc_json_root(&json), "merged", inputs->profiles.count);
	tc_stale_add_json(&json, &inputs->stale);
	return tc_json_print(&json, stdout, error);
}

static int merge(struct inputs *inputs, char **paths, struct tc_outfile *out,
		 const struct options *options)
{
	struct tc_error error;

	if (read_inputs(inputs, paths, options->keep_going))
		return TC_EXIT_FAILED;
	if (write_sum(inputs, out, options->output, &error))
		return tc_cli_fail(&error);
	if (options->json)
		return print_json(inputs, &error) ? tc_cli_fail(&error) : TC_EXIT_DONE;
	tc_stale_warn(&inputs->stale, "its versions are kept apart");
	return TC_EXIT_DONE;
}

static const struct tc_option option_table[] = {
	{ "output", 'o', "FILE", "The profile to write, which may be one of the inputs",
	  tc_option_one_path, offsetof(struct options, output) },
	{ "keep-going", 'k', NULL, "Skip the inputs that cannot be read", tc_option_flag,
	  offsetof(struct options, keep_going) },
	{ "json", 0, NULL, "Print what was skipped and what is stale as JSON", tc_option_flag,
	  offsetof(struct options, json) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };
	char **paths = tc_cli_parse(argc, argv, &options);
	struct inputs inputs = { 0 };
	struct tc_outfile out;
	int status;

	if (options.json && options.output && !strcmp(options.output, "-"))
		return tc_cli_usage(
			"--json and -o - both write to standard output; give -o a file");
	status = tc_cli_feedback_create(&out, options.output);
	if (status)
		return status;
	status = merge(&inputs, paths, &out, &options);
	tc_outfile_abort(&out);
	for (size_t i = 0; i < inputs.profiles.count; i++)
		tracecore_feedback_unload(inputs.profiles.items[i]);
	free((void *)inputs.profiles.items);
	free((void *)inputs.skipped.items);
	free((void *)inputs.stale.items);
	return status;
}

const struct tc_command tc_command_feedback_merge = {
	.name = "feedback merge",
	.summary = "Sum several profiles",
	.operands = "PROFILE... -o FILE",
	.description = "Sum profiles. Their order and grouping change no byte of the result. A "
		       "function whose code differs between them is reported as stale, and its "
		       "versions are kept apart.",
	.example = "tracectl feedback merge shard-*.feedback -o all.feedback",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.groups = { { "Options", option_table, 0 } },
	.run = run,
};
