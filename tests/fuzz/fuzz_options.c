// SPDX-License-Identifier: MIT
/*
 * Options' values. An input is a command's name, then a line of --OPTION=VALUE for each option.
 * A reading command runs on the sample, with those that its parsers accept. A capture never starts.
 */
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "capture/lbr.h"
#include "cli/capture.h"
#include "export/export.h"
#include "fuzz.h"
#include "sample.h"

#define OPTIONS_MAX (FUZZ_ARGUMENTS_MAX - 2)

static const struct tc_command *const readers[] = {
	&tc_command_info, &tc_command_show, &tc_command_report, &tc_command_threads,
	&tc_command_why,  &tc_command_diff, &tc_command_export,
};

/* Returns the value if @word is this option, with a value if and only if it needs one. */
static const char *value_for(const struct tc_option *option, const char *word)
{
	const size_t length = strlen(option->name);

	if (strncmp(word, "--", 2) != 0 || strncmp(word + 2, option->name, length) != 0)
		return NULL;
	word += 2 + length;
	if (option->value)
		return *word == '=' ? word + 1 : NULL;
	return *word ? NULL : word;
}

static bool parse(const struct tc_option *table, void *fields, const char *word)
{
	for (const struct tc_option *option = table; option->name; option++) {
		const char *value = value_for(option, word);
		struct tc_error error = { "" };

		if (!value)
			continue;
		if (!option->parse((char *)fields + option->offset, option->value ? value : NULL,
				   &error))
			return true;
		fuzz_assert(*error.message);
	}
	return false;
}

static void release(const struct tc_option *option, void *field)
{
	TC_ARRAY(struct tc_label) *list = field;
	const bool labels = !strcmp(option->name, "label");

	for (size_t i = 0; labels && i < list->count; i++)
		free((char *)list->items[i].key);
	if (labels || option->parse == tc_option_strings || option->parse == tc_option_ids)
		free(list->items);
}

/* These name files, or change what the operands mean. */
static bool is_off_limits(const char *word)
{
	static const char *const names[] = { "--output", "--binary", "--sysroot", "--vs" };

	for (size_t i = 0; i < TC_ARRAY_SIZE(names); i++) {
		if (!strncmp(word, names[i], strlen(names[i])))
			return true;
	}
	return false;
}

/* A command exits on a value that it refuses, so each is first tried on scratch fields. */
static void try_reader(const struct tc_command *command, char *const *words)
{
	const char *arguments[FUZZ_ARGUMENTS_MAX + 1] = { fuzz_sample() };
	const struct tc_option_group *group, *end = command->groups;
	_Alignas(max_align_t) char fields[1024] = { 0 };
	size_t count = 1;

	while (end < command->groups + TC_MAX_GROUPS && end->options)
		end++;
	if (command == &tc_command_diff)
		arguments[count++] = fuzz_sample();
	for (; *words; words++) {
		for (group = command->groups; group < end && !is_off_limits(*words); group++) {
			if (parse(group->options, fields + group->offset, *words))
				arguments[count++] = *words;
		}
	}
	for (group = command->groups; group < end; group++) {
		for (const struct tc_option *option = group->options; option->name; option++)
			release(option, fields + group->offset + option->offset);
	}
	fuzz_tracectl_list(command, arguments);
}

static void try_capture(char *const *words)
{
	struct tc_source_option source = { 0 };
	struct tc_capture_options options;
	struct tc_error error;
	uint64_t bytes;

	tc_capture_options_init(&options);
	for (; *words; words++) {
		parse(tc_source_option_table, &source, *words);
		parse(tc_capture_option_table, &options, *words);
	}
	tc_lbr_check_options(&options, &error);
	if (!tc_capture_ring_bytes(&options, 4, 8, &bytes, &error))
		fuzz_assert(bytes >= options.buffer_bytes && bytes <= options.budget_bytes / 4);
	tc_capture_options_free(&options);
}

/* What we print of a duration or of a size below 1 PiB, a user can type. */
static void try_units(const char *word)
{
	const char *value = strchr(word, '=');
	uint64_t number, again;
	struct tc_error error;

	if (!value)
		return;
	if (!tc_duration_parse(value + 1, &number, &error) && number < INT64_MAX) {
		fuzz_assert(!tc_duration_parse(tc_duration_text(number).text, &again, &error));
		fuzz_assert((uint64_t)llabs((int64_t)(again - number)) <= number / 100);
	}
	if (!tc_size_parse(value + 1, &number, &error) && number < 1ull << 50) {
		fuzz_assert(!tc_size_parse(tc_size_text(number).text, &again, &error));
		fuzz_assert((uint64_t)llabs((int64_t)(again - number)) <= number / 10);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *rest = text, *words[OPTIONS_MAX + 1] = { 0 };
	const char *name = strsep(&rest, "\n");

	for (size_t i = 0; rest && i < OPTIONS_MAX; i++) {
		words[i] = strsep(&rest, "\n");
		try_units(words[i]);
	}
	if (!strcmp(name, "start"))
		try_capture(words);
	for (size_t i = 0; i < TC_ARRAY_SIZE(readers); i++) {
		if (!strcmp(name, readers[i]->name))
			try_reader(readers[i], words);
	}
	free(text);
	return 0;
}
