/* SPDX-License-Identifier: MIT */
/* Names the functions of a trace that had no symbols when they were captured. */
#ifndef TC_IMPORT_LATE_NAMES_H
#define TC_IMPORT_LATE_NAMES_H

#include "base/error.h"
#include "trace/reader.h"

/*
 * @path is an unstripped build, a debug file, or a program whose debug file can be found.
 * If the trace lacks names, it is an error that @path supplies none of them.
 */
int tc_import_late_names(struct tc_trace *trace, const char *path, struct tc_error *error);

#endif /* TC_IMPORT_LATE_NAMES_H */
