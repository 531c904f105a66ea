// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/commands.h"
#include "compile/driver.h"

static int run(int argc, char **argv)
{
	struct tc_error error;

	if (argc > 1 && argv[1][0] == '-' && argv[1][1] != '-' && strcmp(argv[1], "-h") != 0)
		return tc_cli_usage("name the compiler first, as in 'tracectl cc gcc %s ...'",
				    argv[1]);
	tc_driver_exec_compiler(tc_cli_parse(argc, argv, NULL), &error);
	return tc_cli_fail(&error);
}

int tc_cli_assemble(char **argv)
{
	struct tc_error error;

	tc_driver_exec_assembler(argv, &error);
	return tc_cli_fail(&error);
}

const struct tc_command tc_command_cc = {
	.name = "cc",
	.summary = "Compile and link a program so that it can be traced",
	.operands = "COMPILER [ARGUMENT]...",
	.description =
		"Run gcc, g++, clang or clang++ with the options that leave a nop at each "
		"function's entry and exits, and link the recorder. Use it for both compiling and "
		"linking. The program runs as usual until a capture turns the nops into hooks.\n"
		"Optional tail calls are turned off, unless you pass -foptimize-sibling-calls.",
	.example = "tracectl cc gcc -O2 -g -o server server.c\n"
		   "make CC='tracectl cc clang' CXX='tracectl cc clang++'",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.runs_command = true,
	.run = run,
};
