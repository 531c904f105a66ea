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

/* Opens @path as import->file, for the caller to close. @options may be NULL. */
int tc_import_begin(struct tc_import *import, const char *path,
		    const struct tc_import_options *options, struct tc_error *error);
/* Refuses a regular file of @size bytes that is nearly all holes. */
int tc_import_check_holes(int fd, const char *path, uint64_t size, struct tc_error *error);
/* Sets import->size, copies the file's first bytes and goes back. Returns how many, or an error. */
int tc_import_sniff(struct tc_import *import, void *start, size_t size, struct tc_error *error);
/* For a file that is a trace already. */
int tc_import_open_trace(struct tc_trace **trace, const struct tc_import *import,
			 struct tc_error *error);

#endif /* TC_IMPORT_IMPORTER_H */
