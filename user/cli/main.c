// SPDX-License-Identifier: MIT
/* tracectl: finds the command and runs it. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"

#define VERSION "0.1.0"

const struct tc_command *tc_cli_command;

static const struct tc_command help_command;

/* In the order of `tracectl help`. A heading starts a section. */
static const struct {
	const struct tc_command *command;
	const char *heading;
} commands[] = {
	/* clang-format off */
	{ &tc_command_record, "Capture" },
	{ &tc_command_start, NULL },
	{ &tc_command_stop, NULL },
	{ &tc_command_status, NULL },
	{ &tc_command_dump, NULL },
	{ &tc_command_mark, NULL },
	{ &tc_command_cc, NULL },
	{ &tc_command_doctor, NULL },
	{ &tc_command_info, "Read" },
	{ &tc_command_show, NULL },
	{ &tc_command_report, NULL },
	{ &tc_command_threads, NULL },
	{ &tc_command_why, NULL },
	{ &tc_command_check, NULL },
	{ &tc_command_diff, NULL },
	{ &tc_command_export, NULL },
	{ &tc_command_profile, NULL },
	{ &tc_command_feedback, "Other" },
	{ &help_command, NULL },
	/* clang-format on */
};

static void print_overview(FILE *out)
{
	fputs("Usage: tracectl COMMAND [OPTION]... [OPERAND]...\n\n"
	      "A flight recorder for programs and the kernel under them.\n",
	      out);
	for (size_t i = 0; i < TC_ARRAY_SIZE(commands); i++) {
		if (commands[i].heading)
			fprintf(out, "\n%s:\n", commands[i].heading);
		fprintf(out, "  %-10s%s\n", commands[i].command->name,
			commands[i].command->summary);
	}
	fputs("\nExample:\n"
	      "  make CC='tracectl cc gcc' && tracectl record -- ./server\n"
	      "  tracectl start --kernel-fn 'vfs_*' --threshold 20us\n"
	      "  tracectl stop && tracectl dump\n\n"
	      "'tracectl COMMAND --help' lists its options; --version prints the version.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 inconclusive.\n",
	      out);
}

/* Says so, and returns NULL, if there is none. */
static const struct tc_command *find_command(const char *name)
{
	struct tc_nearest nearest = { .typed = name };

	for (size_t i = 0; i < TC_ARRAY_SIZE(commands); i++) {
		if (!strcmp(name, commands[i].command->name))
			return commands[i].command;
		tc_nearest_offer(&nearest, commands[i].command->name);
	}
	tc_cli_command = NULL;
	if (nearest.best)
		tc_cli_usage("unknown command '%s'; did you mean '%s'?", name, nearest.best);
	else if (name[0] == '-')
		tc_cli_usage("'%s' is not a command; options go after the command", name);
	else
		tc_cli_usage("unknown command '%s'", name);
	return NULL;
}

static int run_help(int argc, char **argv)
{
	const char *name = tc_cli_parse(argc, argv, NULL)[0];
	const struct tc_command *command;

	if (!name) {
		print_overview(stdout);
		return TC_EXIT_DONE;
	}
	command = find_command(name);
	if (!command)
		return TC_EXIT_USAGE;
	tc_cli_help(command);
	return TC_EXIT_DONE;
}

static const struct tc_command help_command = {
	.name = "help",
	.summary = "List the commands, or describe one",
	.operands = "[COMMAND]",
	.example = "tracectl help show",
	.max_operands = 1,
	.run = run_help,
};

static int run(int argc, char **argv)
{
	if (argc < 1) {
		print_overview(stderr);
		return TC_EXIT_USAGE;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		puts("tracectl " VERSION);
		return TC_EXIT_DONE;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h"))
		tc_cli_command = &help_command;
	else
		tc_cli_command = find_command(argv[0]);
	return tc_cli_command ? tc_cli_command->run(argc, argv) : TC_EXIT_USAGE;
}

int main(int argc, char **argv)
{
	/* One write a message, so that parallel runs do not mix their lines. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	if (argc > 0 && !strcmp(basename(argv[0]), "as"))
		return tc_cli_assemble(argv);
	return tc_cli_finish(run(argc - 1, argv + 1));
}
