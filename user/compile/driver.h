/* SPDX-License-Identifier: MIT */
/* Runs a compiler, or gcc's assembler, so that what it builds can be traced. */
#ifndef TC_COMPILE_DRIVER_H
#define TC_COMPILE_DRIVER_H

#include "base/error.h"

/* Both replace the calling process, and return only an error. @argv ends with NULL. */

/* @argv is the user's command: perhaps a launcher, then the compiler and its arguments. */
int tc_driver_exec_compiler(char *const *argv, struct tc_error *error);
/* @argv is what gcc gave to the `as` that it found in our directory. */
int tc_driver_exec_assembler(char **argv, struct tc_error *error);

#endif /* TC_COMPILE_DRIVER_H */
