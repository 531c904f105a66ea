/* SPDX-License-Identifier: MIT */
/* One function's record in LLVM's sample profile. Names are the code's, so pointers compare. */
#ifndef TC_PROFILE_RECORD_H
#define TC_PROFILE_RECORD_H

#include <stdio.h>

#include "base/array.h"
#include "profile/code.h"

struct tc_record_target {
	const char *name;
	uint64_t count;
};

struct tc_record_line {
	uint32_t offset, discriminator;
	uint64_t count;
	TC_ARRAY(struct tc_record_target) targets;
};

struct tc_record_inlinee {
	uint32_t offset, discriminator;
	struct tc_record *record;
};

/* Starts zeroed. Both arrays stay in the order of their lines. */
struct tc_record {
	const char *name;
	uint64_t total, head;
	TC_ARRAY(struct tc_record_line) lines;
	TC_ARRAY(struct tc_record_inlinee) inlinees;
};

/* These two find or add, and return NULL when out of memory. A line moves when another comes. */
struct tc_record_line *tc_record_line(struct tc_record *record, const struct tc_code_frame *at);
struct tc_record *tc_record_inlinee(struct tc_record *record, const struct tc_code_frame *at,
				    const char *name);

/* These two return 0 or -ENOMEM. The first raises the line to @count times the frame's factor. */
int tc_record_raise(struct tc_record *record, const struct tc_code_frame *at, uint64_t count);
int tc_record_call(struct tc_record *record, const struct tc_code_frame *at, const char *callee,
		   uint64_t count);
/* Raises each of its own lines to the sum of that line's targets. */
void tc_record_cover_calls(struct tc_record *record);

/* Does each source file have its own function of this name? Profiles leave those out. */
bool tc_record_is_ambiguous(const char *name);

/* Prints what follows the record's heading, @indent spaces in. */
void tc_record_print_body(struct tc_record *record, int indent, FILE *out);
/* Frees what it holds. */
void tc_record_release(struct tc_record *record);

#endif /* TC_PROFILE_RECORD_H */
