// SPDX-License-Identifier: MIT
/* Tables of options, parsed with getopt_long(). */
#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"

#define MAX_OPTIONS 64
/* What getopt_long() returns for the first long option: above every letter. */
#define FIRST_LONG 256

/* A command's groups, flattened. Entry 0 is --help. */
struct option_table {
	const struct tc_option *options[MAX_OPTIONS];
	size_t offsets[MAX_OPTIONS];
	struct option longs[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + 3];
	int count;
};

static void add_option(struct option_table *table, const struct tc_option *option, size_t base)
{
	char *letters = strchr(table->letters, 0);
	int index = table->count++;

	assert(index < MAX_OPTIONS);
	table->options[index] = option;
	table->offsets[index] = base + option->offset;
	table->longs[index] = (struct option){
		.name = option->name,
		.has_arg = option->value ? required_argument : no_argument,
		.val = FIRST_LONG + index,
	};
	letters[0] = option->letter;
	if (option->letter && option->value)
		letters[1] = ':';
}

static void build_table(struct option_table *table, const struct tc_command *command)
{
	static const struct tc_option help = { .name = "help", .letter = 'h' };

	snprintf(table->letters, sizeof(table->letters), "%s:", command->runs_command ? "+" : "");
	add_option(table, &help, 0);
	for (size_t i = 0; i < TC_MAX_GROUPS && command->groups[i].options; i++)
		for (const struct tc_option *o = command->groups[i].options; o->name; o++)
			add_option(table, o, command->groups[i].offset);
}

/* Returns -1 if getopt_long()'s @code is no option's. */
static int find_option(const struct option_table *table, int code)
{
	for (int i = 0; code && i < table->count; i++)
		if (code == FIRST_LONG + i || code == table->options[i]->letter)
			return i;
	return -1;
}

static int refuse_unknown(const struct option_table *table, const char *word)
{
	char name[128];
	struct tc_nearest nearest = { .typed = name };

	if (optopt)
		return tc_cli_usage("unknown option '-%c'", optopt);
	word += strspn(word, "-");
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	for (int i = 0; i < table->count; i++)
		tc_nearest_offer(&nearest, table->options[i]->name);
	if (nearest.best)
		return tc_cli_usage("unknown option '--%s'; did you mean '--%s'?", name,
				    nearest.best);
	return tc_cli_usage("unknown option '--%s'", name);
}

static int refuse_option(const struct option_table *table, const char *word)
{
	int index = find_option(table, optopt);
	const struct tc_option *option;

	if (index < 0)
		return refuse_unknown(table, word);
	option = table->options[index];
	if (option->value)
		return tc_cli_usage("--%s needs a value: --%s %s", option->name, option->name,
				    option->value);
	return tc_cli_usage("--%s takes no value", option->name);
}

static int check_operands(const struct tc_command *command, char **operands, int count)
{
	if (count < command->min_operands)
		return tc_cli_usage("missing operand; the form is 'tracectl %s %s'", command->name,
				    command->operands);
	if (count > command->max_operands && command->stray_hint)
		return tc_cli_usage("unexpected operand '%s'; %s", operands[command->max_operands],
				    command->stray_hint);
	if (count > command->max_operands)
		return tc_cli_usage("unexpected operand '%s'; %s takes %s",
				    operands[command->max_operands], command->name,
				    command->operands ?: "none");
	return 0;
}

char **tc_cli_parse(int argc, char **argv, void *options)
{
	struct option_table table = { 0 };
	struct tc_error error;
	int code;

	build_table(&table, tc_cli_command);
	while ((code = getopt_long(argc, argv, table.letters, table.longs, NULL)) != -1) {
		int index = find_option(&table, code);
		const struct tc_option *option;

		if (index < 0)
			exit(refuse_option(&table, argv[optind - 1]));
		if (!index) {
			tc_cli_help(tc_cli_command);
			exit(tc_cli_finish(TC_EXIT_DONE));
		}
		option = table.options[index];
		if (option->parse((char *)options + table.offsets[index], optarg, &error))
			exit(tc_cli_usage("--%s: %s", option->name, error.message));
	}
	if (check_operands(tc_cli_command, argv + optind, argc - optind))
		exit(TC_EXIT_USAGE);
	return argv + optind;
}

int tc_option_flag(void *field, const char *text, struct tc_error *error)
{
	(void)text;
	(void)error;
	*(bool *)field = true;
	return 0;
}

int tc_option_string(void *field, const char *text, struct tc_error *error)
{
	if (!*text)
		return tc_fail(error, -EINVAL, "the value is empty; give one, or omit the option");
	*(const char **)field = text;
	return 0;
}

int tc_option_one_path(void *field, const char *text, struct tc_error *error)
{
	const char *earlier = *(const char **)field;

	if (earlier && *text && strcmp(earlier, text) != 0)
		tc_cli_warn("%s is ignored: its option takes one path, and %s came later", earlier,
			    text);
	return tc_option_string(field, text, error);
}

int tc_option_strings(void *field, const char *text, struct tc_error *error)
{
	tc_string_list *list = field;
	const char *value;
	int ret = tc_option_string((void *)&value, text, error);

	if (ret)
		return ret;
	return tc_array_push(list, value) ? tc_fail_memory(error) : 0;
}

int tc_option_duration(void *field, const char *text, struct tc_error *error)
{
	return tc_duration_parse(text, field, error);
}

int tc_option_count(void *field, const char *text, struct tc_error *error)
{
	return tc_count_parse(text, UINT64_MAX, field, error);
}

int tc_option_positive(void *field, const char *text, struct tc_error *error)
{
	int ret = tc_option_count(field, text, error);

	if (!ret && !*(uint64_t *)field)
		return tc_fail(error, -EINVAL, "'%s' is too small; the least is 1", text);
	return ret;
}

int tc_option_ids(void *field, const char *text, struct tc_error *error)
{
	char *copy = strdup(text), *rest = copy;
	tc_id_list *list = field;
	int ret = copy ? 0 : tc_fail_memory(error);

	while (!ret && rest) {
		uint64_t id;

		ret = tc_count_parse(strsep(&rest, ","), UINT32_MAX, &id, error);
		if (!ret && tc_array_push(list, (uint32_t)id))
			ret = tc_fail_memory(error);
	}
	free(copy);
	return ret;
}

int tc_option_choose(const char *const *choices, const char *text, struct tc_error *error)
{
	char list[256] = "";

	for (int i = 0; choices[i]; i++) {
		const char *separator = choices[i + 1] ? ", " : " or ";
		size_t used = strlen(list);

		if (!strcasecmp(text, choices[i]))
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i ? separator : "", choices[i]);
	}
	return tc_fail(error, -EINVAL, "'%s' is not a choice; use %s", text, list);
}
