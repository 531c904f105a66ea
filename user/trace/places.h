/* SPDX-License-Identifier: MIT */
/* What the addresses in branch snapshots mean: mappings lead to files, which have places. */
#ifndef TC_TRACE_PLACES_H
#define TC_TRACE_PLACES_H

#include "trace/reader.h"

/* In time order. */
const struct tc_trace_mapping *tc_trace_mappings(const struct tc_trace *trace, size_t *count);

/* Either may be NULL. They live as long as the trace. */
struct tc_location {
	const struct tc_trace_mapping *mapping;
	const struct tc_trace_place *place;
};

/* What @address was to process @pid at @ns. */
struct tc_location tc_trace_locate(const struct tc_trace *trace, uint32_t pid, uint64_t ns,
				   uint64_t address);

/* May change @place, with strings from tc_trace_keep_text(). Returns 0 to go on. */
typedef int tc_trace_place_visit(struct tc_trace_place *place, void *context);

/* Visits the places of the file that has @key. Returns the first nonzero result, or 0. */
int tc_trace_each_place(struct tc_trace *trace, uint64_t key, tc_trace_place_visit *visit,
			void *context);
/* Returns a copy that lives as long as the trace, or NULL when out of memory. */
const char *tc_trace_keep_text(struct tc_trace *trace, const char *text);

#endif /* TC_TRACE_PLACES_H */
