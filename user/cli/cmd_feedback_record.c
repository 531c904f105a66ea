// SPDX-License-Identifier: MIT
#include <string.h>
#include <sys/wait.h>

#include "cli/feedback.h"
#include "cli/python.h"
#include "cli/running.h"

static int add_part(struct tc_feedback_builder *sum, const char *path, struct tc_error *error)
{
	struct tracecore_feedback_profile *profile;
	int ret = tc_feedback_open(&profile, path, error);

	if (ret)
		return ret;
	ret = tc_feedback_add_profile(sum, profile);
	tracecore_feedback_unload(profile);
	return ret ? tc_fail(error, ret, "cannot add %s: %s", path, strerror(-ret)) : 0;
}

static int sum_parts(const glob_t *parts, struct tc_outfile *out, const char *name,
		     struct tc_error *error)
{
	struct tc_feedback_builder *sum = tc_feedback_builder_new();
	int ret = sum ? 0 : tc_fail_memory(error);

	for (size_t i = 0; !ret && i < parts->gl_pathc; i++)
		ret = add_part(sum, parts->gl_pathv[i], error);
	ret = ret ?: tc_feedback_commit(sum, out, name, error);
	if (sum)
		tc_feedback_builder_free(sum);
	return ret;
}

/* Removes @spool, unless it holds what could not be written. */
static int collect(const struct tc_feedback_spool *spool, struct tc_outfile *out, const char *name,
		   const char *program, bool killed)
{
	struct tc_error error;
	glob_t parts;
	int ret = tc_feedback_spool_list(spool, &parts, &error);
	const size_t count = parts.gl_pathc;

	if (!ret && count)
		ret = sum_parts(&parts, out, name, &error);
	globfree(&parts);
	if (ret) {
		tc_cli_fail(&error);
		return tc_cli_error(
			"what was recorded is kept; to save it: tracectl feedback merge "
			"--keep-going -o FILE %s/*.feedback",
			spool->directory);
	}
	tc_feedback_spool_remove(spool);
	if (count)
		return TC_EXIT_DONE;
	if (killed)
		return tc_cli_error(
			"nothing was recorded, so %s was not written: a signal ended %s before its first save",
			name, program);
	return tc_cli_error(
		"nothing was recorded, so %s was not written: %s saved no type "
		"feedback. A runtime reports it through <tracecore/feedback.h>. " TC_PYTHON_HINT,
		name, program);
}

/* The command's own failure comes before ours. */
static int record_command(struct tc_outfile *out, const char *name, char *const *command)
{
	struct tc_feedback_spool spool;
	struct tc_record record;
	struct tc_error error;
	int status, ours;

	if (tc_feedback_spool_open(&spool, &error))
		return tc_cli_fail(&error);
	ours = tc_record_run_uncaptured(&record, command, &error);
	status = ours ? tc_cli_fail(&error) : tc_cli_command_status(&record, command[0]);
	if (ours || record.exec_error)
		tc_feedback_spool_remove(&spool);
	else
		ours = collect(&spool, out, name, command[0], WIFSIGNALED(record.wait_status));
	tc_record_free(&record);
	return status ?: ours;
}

static const struct tc_option option_table[] = {
	{ "output", 'o', "FILE", "The profile to write", tc_option_one_path, 0 },
	{ 0 },
};

static int run(int argc, char **argv)
{
	const char *path = NULL;
	char **command = tc_cli_parse(argc, argv, (void *)&path);
	struct tc_outfile out;
	int status;

	tc_cli_fill_standard_descriptors();
	status = tc_cli_feedback_create(&out, path);
	if (status)
		return status;
	status = tc_cli_python_prepare(TC_PYTHON_FEEDBACK | TC_PYTHON_OPTIONAL, command);
	status = status ?: record_command(&out, path, command);
	tc_outfile_abort(&out);
	return status;
}

const struct tc_command tc_command_feedback_record = {
	.name = "feedback record",
	.summary = "Run a command, and write its profile",
	.operands = "-o FILE [--] COMMAND [ARGUMENT]...",
	.description =
		"Run a command, and write one profile of the type feedback that it and its "
		"children report: CPython 3.11, or any runtime that uses libtracecore. Exits "
		"with the command's status, or with 1 if the command succeeded and there is "
		"no profile.",
	.example = "tracectl feedback record -o app.feedback -- python3 app.py",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.runs_command = true,
	.groups = { { "Options", option_table, 0 } },
	.run = run,
};
