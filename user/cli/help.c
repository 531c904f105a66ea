// SPDX-License-Identifier: MIT
/* A command's --help, made from its description. scripts/manual/describe reads this layout. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

#define WIDTH 80
#define HELP_COLUMN 28

/* Continues a line that has reached @indent. */
static void print_wrapped(const char *text, int indent)
{
	int column = indent;

	while (*text) {
		int length = (int)strcspn(text, " \n");

		if (column > indent && column + 1 + length > WIDTH)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%.*s", column > indent ? " " : "", length, text);
		text += length;
		if (*text == '\n')
			column = printf("\n%*s", indent, "") - 1;
		text += !!*text;
	}
	putchar('\n');
}

static void print_option(const struct tc_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	column += printf("--%s", option->name);
	if (option->value)
		column += printf(" %s", option->value);
	if (column + 2 > HELP_COLUMN)
		column = printf("\n") - 1;
	printf("%*s", HELP_COLUMN - column, "");
	print_wrapped(option->help, HELP_COLUMN);
}

static void print_subcommands(const struct tc_command *command)
{
	printf("\nCommands:\n");
	for (const struct tc_command *const *sub = command->subcommands; *sub; sub++)
		printf("  %-10s%s\n", (*sub)->name + strlen(command->name) + 1, (*sub)->summary);
}

static void print_example(const char *text)
{
	printf("\nExample:\n");
	while (*text) {
		int length = (int)strcspn(text, "\n");

		printf("  %.*s\n", length, text);
		text += length + !!text[length];
	}
}

void tc_cli_help(const struct tc_command *command)
{
	printf("Usage: tracectl %s%s%s%s\n\n", command->name,
	       command->groups[0].options ? " [OPTION]..." : "", command->operands ? " " : "",
	       command->operands ?: "");
	print_wrapped(command->description ?: command->summary, 0);
	if (command->subcommands)
		print_subcommands(command);
	for (size_t i = 0; i < TC_MAX_GROUPS && command->groups[i].options; i++) {
		const struct tc_option_group *group = &command->groups[i];

		if (group->title || !i)
			printf("\n%s:\n", group->title ?: "Options");
		for (const struct tc_option *option = group->options; option->name; option++)
			print_option(option);
	}
	print_example(command->example);
}
