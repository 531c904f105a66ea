/* SPDX-License-Identifier: MIT */
/* Which compiler a command runs, and what it can tell us. */
#ifndef TC_COMPILE_COMPILER_H
#define TC_COMPILE_COMPILER_H

#include "base/error.h"

enum tc_compiler {
	TC_COMPILER_GCC,
	TC_COMPILER_CLANG,
};

/* Returns an enum tc_compiler, or an error unless @program builds for x86-64 Linux. */
int tc_compiler_identify(const char *program, struct tc_error *error);

/* Runs @argv, which ends with NULL, and gives what it printed, or NULL. The caller frees that. */
int tc_compiler_ask(const char *const *argv, char **answer, struct tc_error *error);

/* Reads the text in @fd, and closes it. The caller frees @text. */
int tc_compiler_read(int fd, char **text);

#endif /* TC_COMPILE_COMPILER_H */
