/* SPDX-License-Identifier: MIT */
/* Writes a trace file front to back, so that any prefix of it can be read. */
#ifndef TC_TRACE_WRITER_H
#define TC_TRACE_WRITER_H

#include <stddef.h>

#include "base/error.h"
#include "trace/trace.h"

struct tc_trace_writer;

/* @fd stays the caller's. @name is what error messages call the file. */
int tc_trace_writer_open(struct tc_trace_writer **result, int fd, const char *name,
			 struct tc_error *error);

/* Comes first. It may be written again later, and then the last one holds. */
int tc_trace_write_meta(struct tc_trace_writer *writer, const struct tc_trace_meta *meta,
			struct tc_error *error);

/* Adds to an image's names. */
int tc_trace_write_names(struct tc_trace_writer *writer, uint32_t image,
			 const struct tc_trace_name *names, size_t count, struct tc_error *error);

/* Adds to the list of muted functions. */
int tc_trace_write_muted(struct tc_trace_writer *writer, const struct tc_trace_muted *muted,
			 size_t count, struct tc_error *error);

/* These add to the mappings and to the places, in any order. import/namer.h calls both. */
int tc_trace_write_mappings(struct tc_trace_writer *writer, const struct tc_trace_mapping *mappings,
			    size_t count, struct tc_error *error);
int tc_trace_write_places(struct tc_trace_writer *writer, const struct tc_trace_place *places,
			  size_t count, struct tc_error *error);

/* @pid is a thread ring's, or 0 for a CPU's. Returns 0 or -ENOMEM. */
typedef int tc_block_watcher(void *context, uint32_t pid, const struct tracecore_block *block);

/* Shows each later block to @watcher, which replaces any other and may be NULL. */
void tc_trace_writer_watch(struct tc_trace_writer *writer, tc_block_watcher *watcher,
			   void *context);

/* Declares a ring, and returns its index. */
int tc_trace_write_ring(struct tc_trace_writer *writer, const struct tc_trace_ring *ring,
			struct tc_error *error);

/* A ring's blocks come in rising seq, with holes where some were lost. Rings may alternate. */
int tc_trace_write_block(struct tc_trace_writer *writer, uint32_t ring,
			 const struct tracecore_block *block, struct tc_error *error);

/* Writes what is buffered, so that the file holds every block so far. It does not sync. */
int tc_trace_writer_flush(struct tc_trace_writer *writer, struct tc_error *error);

/* Writes what is buffered and marks the file as whole. */
int tc_trace_writer_finish(struct tc_trace_writer *writer, struct tc_error *error);

void tc_trace_writer_free(struct tc_trace_writer *writer);

#endif /* TC_TRACE_WRITER_H */
