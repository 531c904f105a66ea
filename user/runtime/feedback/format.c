// SPDX-License-Identifier: MIT
/* What the file's writer and reader share: its magic, its layout and its hashes. */
#include "runtime/feedback/format.h"

#include <string.h>

/* The analyser would take xxHash's code for ours. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

bool tc_feedback_has_magic(const void *bytes, size_t size)
{
	const size_t magic_size = sizeof(TC_FEEDBACK_MAGIC) - 1;

	return size >= magic_size && !memcmp(bytes, TC_FEEDBACK_MAGIC, magic_size);
}

struct tc_feedback_layout tc_feedback_layout(const struct tc_feedback_file_header *header)
{
	struct tc_feedback_layout at = { .functions = sizeof(*header) };

	at.sites = at.functions + header->nr_functions * sizeof(struct tc_feedback_file_function);
	at.facts = at.sites + header->nr_sites * sizeof(struct tc_feedback_file_site);
	at.texts = at.facts + header->nr_facts * sizeof(struct tc_feedback_file_fact);
	at.checksum = at.texts + header->texts_size;
	at.end = at.checksum + sizeof(uint64_t);
	return at;
}

uint64_t tc_feedback_checksum(const void *bytes, size_t size)
{
	return XXH64(bytes, size, 0);
}

uint64_t tc_feedback_code_hash(const void *code, size_t size)
{
	return tc_feedback_checksum(code, code ? size : 0);
}
