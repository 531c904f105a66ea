/* SPDX-License-Identifier: MIT */
/*
 * The fields in a line of `perf script` text. A line ends with a NUL, and
 * TC_PERF_LINE_SLACK more bytes after it can be read.
 */
#ifndef TC_IMPORT_PERF_FIELDS_H
#define TC_IMPORT_PERF_FIELDS_H

#include "import/perf.h"

#define TC_PERF_LINE_SLACK 32
#define TC_PERF_FRAME_LINE 18

/* What stands before a sample or a record. What is not stated is 0. */
struct tc_perf_heading {
	uint32_t pid, tid, cpu;
	uint64_t ns;
};

static inline bool tc_perf_is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline const char *tc_perf_skip_blanks(const char *at)
{
	while (tc_perf_is_blank(*at))
		at++;
	return at;
}

/* Reads 1 to 16 digits. Returns what follows them, or NULL. */
const char *tc_perf_parse_hex(const char *at, uint64_t *value);

/* Whether TC_PERF_FRAME_LINE bytes are a frame as perf prints it, "\t%16x\n". Needs no NUL. */
bool tc_perf_parse_frame_line(const char *line, uint64_t *address);

/* The line's first word that starts as a branch does, or NULL. */
const char *tc_perf_find_branches(const char *line);

/* Reads up to TC_PERF_DEPTH_MAX branches. *@rest is the line's end, or the first not taken. */
uint32_t tc_perf_parse_branches(const char *at, struct tracecore_branch *branches,
				const char **rest);

/* Whether the text before @end has a time or a pid/tid. */
bool tc_perf_parse_heading(const char *at, const char *end, struct tc_perf_heading *heading);

/*
 * @at follows the record's name. Returns 1 for code, 0 for data, or -EINVAL. The mapping's
 * strings are in the line, which is changed.
 */
int tc_perf_parse_mapping(char *at, struct tc_trace_mapping *mapping);

#endif /* TC_IMPORT_PERF_FIELDS_H */
