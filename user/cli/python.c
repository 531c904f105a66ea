// SPDX-License-Identifier: MIT
#include "cli/python.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/prefix.h"
#include "cli/cli.h"

/* sitecustomize.py reads it. */
#define WANTED_VARIABLE "TRACECORE_PYTHON"

bool tc_cli_is_python(const char *program)
{
	const char *slash = strrchr(program, '/'), *name = slash ? slash + 1 : program;

	return !strncmp(name, "python", 6) && !name[6 + strspn(name + 6, "0123456789.")];
}

/* The first of the interpreter's options that keeps sitecustomize.py from running, or 0. */
static char isolating_option(char *const *arguments)
{
	for (; *arguments && (*arguments)[0] == '-'; arguments++) {
		const char *letter = *arguments + 1;

		if (!*letter || *letter == '-')
			break;
		letter += strcspn(letter, "IEScmWX");
		if (*letter == 'c' || *letter == 'm')
			break;
		if (*letter == 'I' || *letter == 'E' || *letter == 'S')
			return *letter;
		if (*letter && !letter[1] && arguments[1])
			arguments++; /* the value of -W or -X */
	}
	return 0;
}

static void warn_if_isolated(char *const *command)
{
	const char letter = isolating_option(command + 1);

	if (letter)
		tc_cli_warn(
			"%s runs unrecorded: -%c makes it ignore %s, through which the recorder "
			"starts; leave -%c out",
			command[0], letter, letter == 'S' ? "sitecustomize" : "PYTHONPATH", letter);
}

static int find_directory(char directory[PATH_MAX], struct tc_error *error)
{
	char extension[2 * PATH_MAX];
	const int ret = tc_prefix_find(directory, error);

	if (ret)
		return ret;
	strncat(directory, "/lib/tracecore/python", PATH_MAX - 1 - strlen(directory));
	snprintf(extension, sizeof(extension), "%s/_tracecore.so", directory);
	if (access(extension, R_OK))
		return tc_fail(error, -ENOENT,
			       "cannot record Python without %s; install libpython3.11-dev and "
			       "build tracecore again",
			       extension);
	if (strchr(directory, ':'))
		return tc_fail(error, -EINVAL,
			       "cannot record Python from %s: PYTHONPATH cannot hold a colon; move "
			       "tracecore",
			       directory);
	return 0;
}

static int set_variables(const char *directory, unsigned int flags, struct tc_error *error)
{
	const char *old = getenv("PYTHONPATH") ?: "", *outer = getenv(WANTED_VARIABLE) ?: "";
	/* `record` and `feedback record` may run one another. */
	const bool calls = flags & TC_PYTHON_CALLS || strstr(outer, "calls");
	const bool feedback = flags & TC_PYTHON_FEEDBACK || strstr(outer, "feedback");
	const char *wanted = !calls ? "feedback" : feedback ? "calls,feedback" : "calls";
	char *path;
	bool failed;

	/* An empty entry would stand for the current directory. */
	if (asprintf(&path, "%s%s%s", directory, *old ? ":" : "", old) < 0)
		return tc_fail_memory(error);
	failed = setenv("PYTHONPATH", path, 1) || setenv(WANTED_VARIABLE, wanted, 1);
	free(path);
	return failed ? tc_fail_memory(error) : 0;
}

int tc_cli_python_prepare(unsigned int flags, char *const *command)
{
	char directory[PATH_MAX];
	struct tc_error error;

	if (find_directory(directory, &error))
		return flags & TC_PYTHON_OPTIONAL && !tc_cli_is_python(command[0]) ?
			       TC_EXIT_DONE :
			       tc_cli_fail(&error);
	if (tc_cli_is_python(command[0]))
		warn_if_isolated(command);
	return set_variables(directory, flags, &error) ? tc_cli_fail(&error) : TC_EXIT_DONE;
}
