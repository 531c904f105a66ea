/* SPDX-License-Identifier: MIT */
/* Opens any file that tracecore reads, telling its kind from its content. */
#ifndef TC_IMPORT_OPEN_H
#define TC_IMPORT_OPEN_H

#include "base/error.h"
#include "trace/reader.h"

struct tc_import_options {
	const char *binary;  /* names the functions that the file has no names for; or NULL */
	const char *sysroot; /* where the traced machine's files are; or NULL */
	/* Lets an importer skip the other threads' instructions. NULL wants them all. */
	bool (*wants_thread)(const void *selection, uint32_t pid, uint32_t tid, const char *comm);
	const void *selection;
};

/* Another tool's file is converted to an unlinked temporary trace, so there is one decoder. */
int tc_import_open(struct tc_trace **trace, const char *path,
		   const struct tc_import_options *options, struct tc_error *error);

#endif /* TC_IMPORT_OPEN_H */
