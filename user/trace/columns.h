/* SPDX-License-Identifier: MIT */
/* Splits blocks into columns that compress well, and joins them again, whatever their words. */
#ifndef TC_TRACE_COLUMNS_H
#define TC_TRACE_COLUMNS_H

#include "base/array.h"
#include "trace/format.h"

/* Starts zeroed. */
struct tc_columns {
	TC_ARRAY(uint8_t) column[TC_NR_COLUMNS];
};

/*
 * Replaces the columns' content. @words holds whole blocks, back to back, and @count is
 * below 65,536. Returns 0 or -ENOMEM.
 */
int tc_columns_split(struct tc_columns *columns, const uint64_t *words, size_t count);
void tc_columns_free(struct tc_columns *columns);

struct tc_joiner {
	const uint8_t *next[TC_NR_COLUMNS], *end[TC_NR_COLUMNS];
	uint64_t header[TRACECORE_HEADER_WORDS];
};

/* @data holds the columns back to back, and outlives the joining. False if they do not fit. */
bool tc_joiner_start(struct tc_joiner *joiner, const struct tc_file_blocks *blocks,
		     const uint8_t *data, size_t size);
/* Moves to the next block. Returns its size in words, 0 at the end, or -EBADMSG. */
int tc_joiner_next(struct tc_joiner *joiner);
/* Stores that block in @words. False if the columns run short. */
bool tc_joiner_fill(struct tc_joiner *joiner, uint64_t *words);

#endif /* TC_TRACE_COLUMNS_H */
