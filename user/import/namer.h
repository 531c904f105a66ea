/* SPDX-License-Identifier: MIT */
/*
 * Names the addresses in a trace's branch snapshots while it is written, so that it reads the
 * same on another machine. It finds the snapshots in the blocks that pass through the writer.
 */
#ifndef TC_IMPORT_NAMER_H
#define TC_IMPORT_NAMER_H

#include "trace/writer.h"

struct tc_binary;
struct tc_namer;

/* Comes before the first block. A writer has one namer at most, and outlives it. */
int tc_namer_open(struct tc_namer **result, struct tc_trace_writer *writer, struct tc_error *error);
void tc_namer_close(struct tc_namer *namer);

/*
 * Copies @mapping, which may come before or after its snapshots. Its file is opened when
 * the namer finishes, and gives names unless the mapping has another build id.
 */
int tc_namer_add_mapping(struct tc_namer *namer, const struct tc_trace_mapping *mapping,
			 struct tc_error *error);

/* Visits each process that has had a user address so far. Returns the first nonzero result. */
int tc_namer_each_pid(struct tc_namer *namer, int (*visit)(uint32_t pid, void *context),
		      void *context);

/*
 * Writes the mappings and the places: once, after the last block and before the writer
 * finishes. @kallsyms is TC_KALLSYMS_PATH if the running kernel was traced, or else NULL.
 * An address that cannot be named is no error.
 */
int tc_namer_finish(struct tc_namer *namer, const char *kallsyms, struct tc_error *error);

/*
 * Returns NULL if the file is gone, is another build, or is no file, as [vdso] is. If its
 * path is below @root, which may be NULL, so is its debug file's.
 */
struct tc_binary *tc_namer_open_mapped(const struct tc_trace_mapping *mapping, const char *root);

/* Fills in what @binary says of @place, with strings that are the binary's. */
void tc_namer_name_place(struct tc_binary *binary, struct tc_trace_place *place);

#endif /* TC_IMPORT_NAMER_H */
