// SPDX-License-Identifier: MIT
/*
 * usage: list_uprobes [--unsafe] [--skip GLOB] PATH:GLOB...
 *
 * Prints the name and the file offset of each function that --uprobe would hook, and hooks none.
 */
#include <stdio.h>
#include <string.h>

#include "capture/uprobes/choice.h"

static void warn(void *context, const char *message)
{
	(void)context;
	fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
	struct tc_capture_options options = { .warn = warn };
	struct tc_uprobe_choice choice = { 0 };
	struct tc_error error = { "out of memory" };
	int result = 0;

	for (int i = 1; !result && i < argc; i++) {
		const bool skip = !strcmp(argv[i], "--skip") && i + 1 < argc;
		tc_string_list *list = skip ? &options.skip_globs : &options.uprobes;

		i += skip;
		if (!strcmp(argv[i], "--unsafe"))
			options.uprobes_unsafe = true;
		else
			result = tc_array_push(list, argv[i]);
	}
	result = result ?: tc_uprobes_choose(&choice, &options, &error);
	if (result)
		warn(NULL, error.message);
	for (size_t i = 0; !result && i < choice.functions.count; i++)
		printf("%s %llx\n", choice.functions.items[i].name,
		       (unsigned long long)choice.functions.items[i].offset);
	tc_uprobe_choice_free(&choice);
	tc_capture_options_free(&options);
	return result != 0;
}
