/* SPDX-License-Identifier: MIT */
/* Prints a command's result on stdout, or into a file that appears whole or not at all. */
#ifndef TC_CLI_PRINTING_H
#define TC_CLI_PRINTING_H

#include <stdio.h>

#include "base/error.h"

/* It need not check @out for errors. */
typedef int tc_cli_printer(FILE *out, void *context, struct tc_error *error);

/* @path is NULL for stdout. */
int tc_cli_print_to(const char *path, tc_cli_printer *print, void *context, struct tc_error *error);

#endif /* TC_CLI_PRINTING_H */
