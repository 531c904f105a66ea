/* SPDX-License-Identifier: MIT */
/* The records of one block. Blocks are untrusted: nothing is read before it is measured. */
#ifndef TC_DECODE_RECORDS_H
#define TC_DECODE_RECORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "decode/decode.h"

/* True if the header is of a format that we read. */
bool tc_block_is_sound(const struct tracecore_block *block);

/* The words that the record takes, or 0 if it is malformed or runs past @end. */
size_t tc_record_length(const __u64 *record, const __u64 *end);

/* Fills in all that a measured snapshot says of itself. The arrays point into it. */
void tc_record_branches(const __u64 *record, struct tc_branches *branches);

/* The first reading of the TSC from @record on that is not @tsc, or else @tsc. */
struct tracecore_time tc_record_next_time(const __u64 *record, const __u64 *end, uint64_t tsc);

static inline bool tc_record_is(__u64 record, enum tracecore_type type)
{
	return tracecore_record_kind(record) == TRACECORE_EXTENDED &&
	       tracecore_extended_type(record) == type;
}

static inline bool tc_record_is_exit(__u64 record)
{
	return (unsigned int)tracecore_record_kind(record) - TRACECORE_EXIT <=
	       TRACECORE_EXIT_UNWOUND - TRACECORE_EXIT;
}

static inline bool tc_record_is_event(__u64 record)
{
	if (tracecore_record_kind(record) == TRACECORE_EXTENDED)
		return tracecore_extended_type(record) >= TRACECORE_FIRST_EVENT;
	return tracecore_record_kind(record) != TRACECORE_PAD;
}

/* Fills *@payload, of the structure that a measured record's type has. */
#define tc_record_read(record, payload) memcpy(payload, (record) + 1, sizeof(*(payload)))

#endif /* TC_DECODE_RECORDS_H */
