/* SPDX-License-Identifier: MIT */
/* Gets the extension into every Python that a command runs. */
#ifndef TC_CLI_PYTHON_H
#define TC_CLI_PYTHON_H

#include <stdbool.h>

#define TC_PYTHON_CALLS (1u << 0)
#define TC_PYTHON_FEEDBACK (1u << 1)
/* The command may as well be another runtime, so a missing extension is no failure. */
#define TC_PYTHON_OPTIONAL (1u << 2)

/* For the message that says that nothing was recorded. */
#define TC_PYTHON_HINT                                                                      \
	"Python is recorded if it is CPython 3.11, runs without -I, -E and -S (see also a " \
	"script's #! line), and inherits PYTHONPATH"

/* By its name alone. */
bool tc_cli_is_python(const char *program);

/* Changes this process's environment, for @command to inherit. Returns an exit status. */
int tc_cli_python_prepare(unsigned int flags, char *const *command);

#endif /* TC_CLI_PYTHON_H */
