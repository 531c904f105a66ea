// SPDX-License-Identifier: MIT
/* Finds the command after `tracectl feedback`, and holds the options that those share. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/feedback.h"
#include "decode/feedback.h"

static int parse_kind(void *field, const char *text, struct tc_error *error)
{
	const int index = tc_option_choose(tc_feedback_kind_names, text, error);

	if (index < 0)
		return index;
	*(uint32_t *)field |= 1u << (TRACECORE_FEEDBACK_OPERANDS + index);
	return 0;
}

const struct tc_option tc_site_filter_option_table[] = {
	{ "name", 'n', "GLOB", "Only functions with this name; may be repeated", tc_option_strings,
	  offsetof(struct tc_site_filter, names) },
	{ "file", 0, "GLOB", "Only source files whose path ends like this; may be repeated",
	  tc_option_strings, offsetof(struct tc_site_filter, files) },
	{ "kind", 0, "KIND", "Only operands, call, define, create, load or store; may be repeated",
	  parse_kind, offsetof(struct tc_site_filter, kinds) },
	{ "min-count", 0, "N", "Only sites that ran at least N times", tc_option_count,
	  offsetof(struct tc_site_filter, min_count) },
	{ 0 },
};

int tc_cli_feedback_open(struct tracecore_feedback_profile **profile, struct tc_sources *sources,
			 const char *path, struct tc_error *error)
{
	struct stat status;

	path = strcmp(path, "-") ? path : "/dev/stdin";
	if (sources && !stat(path, &status))
		sources->recorded = status.st_mtim;
	return tc_feedback_open(profile, path, error);
}

int tc_cli_feedback_create(struct tc_outfile *out, const char *path)
{
	struct tc_error error;

	if (!path)
		return tc_cli_usage("the profile needs a name; add -o FILE");
	if (strcmp(path, "-") != 0 && tc_feedback_is_other_file(path))
		return tc_cli_error(
			"%s exists and is not a profile; remove it, or give -o another name", path);
	if (tc_outfile_open(out, strcmp(path, "-") ? path : "/dev/stdout", 0600, &error))
		return tc_cli_fail(&error);
	if (!isatty(out->fd))
		return TC_EXIT_DONE;
	tc_outfile_abort(out);
	return tc_cli_error(
		"a profile is not text; give -o a file, for 'tracectl feedback report'");
}

static const struct tc_command *const commands[] = {
	&tc_command_feedback_record,
	&tc_command_feedback_merge,
	&tc_command_feedback_report,
	&tc_command_feedback_diff,
	NULL,
};

static int run(int argc, char **argv)
{
	struct tc_nearest nearest = { .typed = argv[1] };

	if (argc < 2 || argv[1][0] == '-')
		return tc_cli_usage("unexpected '--' before '%s'", *tc_cli_parse(argc, argv, NULL));
	for (size_t i = 0; commands[i]; i++) {
		const char *name = commands[i]->name + strlen("feedback ");

		if (!strcmp(argv[1], name)) {
			tc_cli_command = commands[i];
			return tc_cli_command->run(argc - 1, argv + 1);
		}
		tc_nearest_offer(&nearest, name);
	}
	if (nearest.best)
		return tc_cli_usage("unknown command 'feedback %s'; did you mean 'feedback %s'?",
				    argv[1], nearest.best);
	return tc_cli_usage("unknown command 'feedback %s'; use record, merge, report or diff",
			    argv[1]);
}

const struct tc_command tc_command_feedback = {
	.name = "feedback",
	.summary = "Find where a language runtime sees many types",
	.operands = "record|merge|report|diff ...",
	.description = "Work with type-feedback profiles, which say what types, shapes and call "
		       "targets each site of an interpreted program saw. Each command has its "
		       "own --help.",
	.example = "tracectl feedback record -o app.feedback -- python3 app.py\n"
		   "tracectl feedback report app.feedback",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.runs_command = true,
	.subcommands = commands,
	.run = run,
};
