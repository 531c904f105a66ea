/* SPDX-License-Identifier: MIT */
/* Turns the profiling calls in gcc's assembly into nops, and lists them in a table. */
#ifndef TC_COMPILE_ASSEMBLY_H
#define TC_COMPILE_ASSEMBLY_H

#include <stdbool.h>
#include <stdio.h>

/* What gcc is told to call on entry, and what it always calls before leaving. */
#define TC_ENTER_MARKER "__tracecore_cc_enter__"
#define TC_EXIT_MARKER "__return__"

bool tc_assembly_has_markers(const char *text);
/* Every line keeps its number. Write errors are left in the stream. */
void tc_assembly_rewrite(const char *text, FILE *out);

#endif /* TC_COMPILE_ASSEMBLY_H */
