/* SPDX-License-Identifier: MIT */
/*
 * The profile file: a header, the functions, their sites, the sites' facts, the texts and a
 * checksum. Fields are little-endian. A text is given as its offset among the texts, which are
 * sorted, so offsets compare as texts do.
 */
#ifndef TC_RUNTIME_FEEDBACK_FORMAT_H
#define TC_RUNTIME_FEEDBACK_FORMAT_H

#include "runtime/feedback/profile.h"

#define TC_FEEDBACK_MAGIC "\x89TCFBK\r\n"
#define TC_FEEDBACK_VERSION 1

struct tc_feedback_file_header {
	char magic[8];
	uint32_t version;
	uint32_t nr_functions;
	uint32_t nr_sites;
	uint32_t nr_facts;
	uint32_t texts_size;
	uint32_t reserved;
};

/* By unit, name, code hash and line. */
struct tc_feedback_file_function {
	uint32_t unit;
	uint32_t name;
	uint64_t code_hash;
	uint32_t line;
	uint32_t nr_sites;
	uint64_t count;
};

/* By function, offset and kind. */
struct tc_feedback_file_site {
	uint32_t offset;
	uint16_t kind;
	uint16_t nr_facts;
	uint32_t line;
	uint32_t label;
	uint64_t count;
};

/* By site, shape and right. */
struct tc_feedback_file_fact {
	uint32_t shape;
	uint32_t right;
	uint64_t count;
};

_Static_assert(sizeof(struct tc_feedback_file_header) == 32, "file layout");
_Static_assert(sizeof(struct tc_feedback_file_function) == 32, "file layout");
_Static_assert(sizeof(struct tc_feedback_file_site) == 24, "file layout");
_Static_assert(sizeof(struct tc_feedback_file_fact) == 16, "file layout");

/* Offsets in the file. */
struct tc_feedback_layout {
	size_t functions, sites, facts, texts, checksum, end;
};

struct tc_feedback_layout tc_feedback_layout(const struct tc_feedback_file_header *header);
uint64_t tc_feedback_checksum(const void *bytes, size_t size);

/* Returns @err, with @text in *@why unless @why is NULL. */
int tc_feedback_refuse(const char **why, int err, const char *text);
/* Judges a file of @size bytes by as many of them as the magic has. */
int tc_feedback_check_start(const void *start, size_t size, const char **why);

static inline uint64_t tc_feedback_sum(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static inline bool tc_feedback_is_kind(uint32_t kind)
{
	return kind >= TRACECORE_FEEDBACK_OPERANDS && kind <= TRACECORE_FEEDBACK_STORE;
}

#endif /* TC_RUNTIME_FEEDBACK_FORMAT_H */
