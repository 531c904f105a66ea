/* SPDX-License-Identifier: MIT */
/* Reads a trace file: its tables at once, and each ring's blocks as a stream. */
#ifndef TC_TRACE_READER_H
#define TC_TRACE_READER_H

#include <stddef.h>

#include "base/error.h"
#include "trace/trace.h"

/* A trace and its cursors serve one thread at a time. */
struct tc_trace;
struct tc_trace_cursor;

/* Whether a file that starts with these bytes is a trace, or what a cut left of one. */
bool tc_trace_recognise(const void *start, size_t size);

/* Gives the size of a file that can be read at any offset, or says why @fd is not one. */
int tc_trace_check_file(int fd, const char *name, uint64_t *size, struct tc_error *error);

/* Takes over @fd, also on failure. A cut or damaged file opens, with its problems listed. */
int tc_trace_open(struct tc_trace **result, int fd, const char *name, struct tc_error *error);
void tc_trace_close(struct tc_trace *trace);

/* The bytes that the rings' blocks take in the file, compressed. */
uint64_t tc_trace_blocks_size(const struct tc_trace *trace);

/* What these return lives as long as the trace. */
/* What messages call the file. */
const char *tc_trace_path(const struct tc_trace *trace);
const struct tc_trace_meta *tc_trace_meta(const struct tc_trace *trace);
uint32_t tc_trace_nr_rings(const struct tc_trace *trace);
const struct tc_trace_ring *tc_trace_ring(const struct tc_trace *trace, uint32_t ring);
/* All of an image's names, in rising id. */
const struct tc_trace_name *tc_trace_names(const struct tc_trace *trace, uint32_t image,
					   size_t *count);
/* NULL if the id has no name. */
const struct tc_trace_name *tc_trace_name(const struct tc_trace *trace, uint32_t image,
					  uint32_t id);
/* In the order of their muting. */
const struct tc_trace_muted *tc_trace_muted(const struct tc_trace *trace, size_t *count);

/* May call tc_trace_rename() on @name. Returns 0 to go on. */
typedef int tc_trace_name_visit(struct tc_trace_name *name, void *context);

/* Visits the names of every image. Returns the first nonzero result, or 0. */
int tc_trace_each_name(const struct tc_trace *trace,
		       int (*visit)(const struct tc_trace_name *name, void *context),
		       void *context);
/* Visits each name that has a build id. Returns the first nonzero result, or 0. */
int tc_trace_each_unnamed(struct tc_trace *trace, tc_trace_name_visit *visit, void *context);
/* Copies the strings. Call it before anything decodes the trace. Returns 0 or -ENOMEM. */
int tc_trace_rename(struct tc_trace *trace, struct tc_trace_name *name, const char *text,
		    const char *file, uint32_t line);

/*
 * The header of a ring's first stored block, or NULL if it has none. It lets a
 * merge leave a ring's cursor, which holds a chunk, closed until its turn.
 */
const struct tracecore_block *tc_trace_first_header(const struct tc_trace *trace, uint32_t ring);

/* Says that every ring is about to be read from its start. Cursors report progress from here. */
void tc_trace_begin_pass(struct tc_trace *trace);

int tc_trace_cursor_open(struct tc_trace_cursor **result, struct tc_trace *trace, uint32_t ring,
			 struct tc_error *error);
/*
 * Returns 1 and a block that is valid until the next call, 0 at the end, or an error.
 * The block has all the words that its state counts; its records are not validated.
 * Damaged chunks are skipped and noted as problems: *@after_damage says that some came
 * just before this block, or before the end.
 */
int tc_trace_cursor_next(struct tc_trace_cursor *cursor, const struct tracecore_block **block,
			 bool *after_damage, struct tc_error *error);
void tc_trace_cursor_close(struct tc_trace_cursor *cursor);

/* Sentences on what could not be read, without repeats. The list is capped. */
size_t tc_trace_nr_problems(const struct tc_trace *trace);
const char *tc_trace_problem(const struct tc_trace *trace, size_t index);
void tc_trace_add_problem(struct tc_trace *trace, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* True if the file's end is missing, so that any ring may have had more blocks. */
bool tc_trace_is_cut(const struct tc_trace *trace);

#endif /* TC_TRACE_READER_H */
