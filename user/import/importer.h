/* SPDX-License-Identifier: MIT */
/* What an importer is given: another tool's file to read, and a trace to write. */
#ifndef TC_IMPORT_IMPORTER_H
#define TC_IMPORT_IMPORTER_H

#include <stdio.h>

#include "import/open.h"
#include "trace/writer.h"

#define TC_IMPORT_PROBLEMS_MAX 32
/* The image that holds the names of an imported program. */
#define TC_IMPORT_IMAGE 1

struct tc_import {
	FILE *file;
	uint64_t size;
	uint64_t converted; /* bytes so far, for progress */
	const char *path;
	const struct tc_import_options *options;
	struct tc_trace_writer *writer;
	char problems[TC_IMPORT_PROBLEMS_MAX][256];
	size_t nr_problems;
};

/* Notes what could not be read. It becomes one of the trace's problems. */
void tc_import_problem(struct tc_import *import, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif /* TC_IMPORT_IMPORTER_H */
