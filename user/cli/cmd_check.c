// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/outfile.h"
#include "cli/check.h"
#include "cli/commands.h"
#include "cli/reading.h"

struct options {
	struct tc_import_options import;
	tc_string_list files;
	tc_verdicts_writer *writer;
	const char *output;
};

struct job {
	const struct options *options;
	const char *path;
	struct tc_rule_set set;
	int *status; /* of a trace that could be read */
};

static void warn_of(const struct tc_rule *rule, const struct tc_outcome *outcome)
{
	if (outcome->tail_out)
		tc_cli_warn("%s: %s leaves by a tail call, which ends its call early; build it "
			    "with -fno-optimize-sibling-calls",
			    rule->text, outcome->tail_out->name);
	if (outcome->verdict != TC_VERDICT_PASS)
		return;
	if (outcome->scope_is_idle || (!outcome->calls && rule->figure != TC_FIGURE_COUNT))
		tc_cli_warn("%s: passes with no call to judge; a rule such as 'count(%s) > 0' "
			    "requires one",
			    rule->text,
			    outcome->scope_is_idle ? rule->scope.pattern : rule->subject.pattern);
}

static int save(const struct options *options, const struct tc_verdicts *verdicts,
		struct tc_error *error)
{
	struct tc_outfile file;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int ret;

	if (!out)
		return tc_fail_memory(error);
	ret = options->writer(out, verdicts, error);
	if (ferror(out) | fclose(out))
		ret = tc_fail_memory(error);
	ret = ret ?: tc_outfile_open(&file, options->output, 0666, error);
	if (!ret && dprintf(file.fd, "%s", text) < 0) {
		ret = tc_fail_errno(error, "cannot write %s", options->output);
		tc_outfile_abort(&file);
	}
	free(text);
	return ret ?: tc_outfile_commit(&file, error);
}

static int report(const struct job *job, const struct tc_trace *trace,
		  const struct tc_decoder *decoder, const struct tc_outcome *outcomes,
		  struct tc_error *error)
{
	static const int statuses[] = { TC_EXIT_DONE, TC_EXIT_FAILED, TC_EXIT_INCONCLUSIVE };
	const struct options *options = job->options;
	struct tc_verdicts verdicts = {
		.path = job->path,
		.estimated = tc_trace_meta(trace)->estimated,
		.totals = tc_decoder_totals(decoder),
		.rules = job->set.rules.items,
		.outcomes = outcomes,
		.count = job->set.rules.count,
	};

	for (size_t i = 0; i < verdicts.count; i++) {
		warn_of(&verdicts.rules[i], &outcomes[i]);
		verdicts.tally[outcomes[i].verdict]++;
		if (outcomes[i].verdict != TC_VERDICT_PASS && verdicts.overall != TC_VERDICT_FAIL)
			verdicts.overall = outcomes[i].verdict;
	}
	*job->status = statuses[verdicts.overall];
	if (!options->output || !strcmp(options->output, "-"))
		return options->writer(stdout, &verdicts, error);
	tc_cli_note("%zu passed, %zu failed, %zu inconclusive", verdicts.tally[TC_VERDICT_PASS],
		    verdicts.tally[TC_VERDICT_FAIL], verdicts.tally[TC_VERDICT_INCONCLUSIVE]);
	return save(options, &verdicts, error);
}

static int check(const struct tc_trace *trace, struct tc_decoder *decoder, const void *context,
		 struct tc_error *error)
{
	const struct job *job = context;
	const size_t count = job->set.rules.count;
	struct tc_outcome *outcomes = calloc(count, sizeof(*outcomes));
	struct tc_unknown_name unknown = { 0 };
	int ret;

	if (!outcomes)
		return tc_fail_memory(error);
	ret = tc_check(trace, decoder, job->set.rules.items, count, outcomes, &unknown, error);
	if (!ret) {
		ret = report(job, trace, decoder, outcomes, error);
		if (job->options->writer != tc_verdicts_json)
			tc_note_estimates(trace);
		for (size_t i = 0; i < count; i++)
			tc_outcome_release(&outcomes[i]);
	} else if (ret == -ENOENT && unknown.name) {
		*job->status = tc_rule_blame(&job->set.origins.items[unknown.rule],
					     unknown.name->offset, error);
		ret = 0;
	}
	free(outcomes);
	return ret;
}

static int refuse_overwriting(const char *output, const char *input)
{
	if (!tc_would_replace(output, input))
		return TC_EXIT_DONE;
	return tc_cli_usage("-o would overwrite %s; name another file", output);
}

static int refuse_file_as_rule(const char *text)
{
	/* Every rule has a parenthesis, so no file can hide one. */
	if (strchr(text, '(') || access(text, F_OK))
		return TC_EXIT_DONE;
	return tc_cli_usage("%s is a file, not a rule; give one trace first, and a file of rules "
			    "with --rules",
			    text);
}

static int gather_rules(struct job *job, char **texts)
{
	const struct options *options = job->options;
	int status = TC_EXIT_DONE;

	for (size_t i = 0; !status && i < options->files.count; i++)
		status = refuse_overwriting(options->output, options->files.items[i]) ?:
				 tc_rule_set_read(&job->set, options->files.items[i]);
	for (; !status && *texts; texts++)
		status = refuse_file_as_rule(*texts) ?: tc_rule_set_add(&job->set, *texts);
	if (!status && !job->set.rules.count)
		return tc_cli_usage("no rule to check; give one such as 'max(handle) < 2ms'");
	return status;
}

static int run(int argc, char **argv)
{
	struct options options = { .writer = tc_verdicts_text };
	char **operands = tc_cli_parse(argc, argv, &options);
	int verdict = TC_EXIT_FAILED;
	struct job job = { .options = &options, .path = operands[0], .status = &verdict };
	int status = refuse_overwriting(options.output, job.path) ?:
								    gather_rules(&job, operands + 1);

	status = status ?: tc_read_file(job.path, &options.import, check, &job);
	tc_rule_set_release(&job.set);
	free((void *)options.files.items);
	return status ?: verdict;
}

/* Also serves --json, which has no value. */
static int parse_format(void *field, const char *text, struct tc_error *error)
{
	static const char *const names[] = { "text", "json", "tap", "junit", NULL };
	static tc_verdicts_writer *const writers[] = { tc_verdicts_text, tc_verdicts_json,
						       tc_verdicts_tap, tc_verdicts_junit };
	const int index = tc_option_choose(names, text ?: "json", error);

	if (index < 0)
		return index;
	*(tc_verdicts_writer **)field = writers[index];
	return 0;
}

static const struct tc_option option_table[] = {
	{ "rules", 0, "FILE", "Read rules from FILE, one a line, with # comments; may be repeated",
	  tc_option_strings, offsetof(struct options, files) },
	{ "format", 0, "FORMAT", "text (the default), json, tap or junit", parse_format,
	  offsetof(struct options, writer) },
	{ "json", 0, NULL, "The same as --format json", parse_format,
	  offsetof(struct options, writer) },
	{ "output", 'o', "FILE", "Write the verdicts to FILE", tc_option_string,
	  offsetof(struct options, output) },
	{ 0 },
};

const struct tc_command tc_command_check = {
	.name = "check",
	.summary = "Judge a trace by rules, for a test rig",
	.operands = "FILE [RULE...]",
	.description =
		"A rule is FIGURE(NAME) or FIGURE(NAME in CALLER), one of < <= == != >= >, and a "
		"limit. FIGURE is count, min, max, mean, total, self or a percentile such as "
		"p99.9. A name may be a glob or layer:name.\n"
		"The exit status is 0 if all rules pass, 1 if any fails, 2 if one is malformed or "
		"names something that was not traced, and 3 if erased or lost events could change "
		"a verdict.",
	.example = "tracectl check run.trace 'p99(handle) < 2ms' 'count(fsync in handle) == 0'\n"
		   "tracectl check run.trace --rules latency.rules --format junit -o check.xml",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.groups = {
		{ "Options", option_table, 0 },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
