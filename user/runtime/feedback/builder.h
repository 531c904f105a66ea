/* SPDX-License-Identifier: MIT */
/* A sum of profiles, as the encoder reads it. The trees are tsearch()'s, in the file's order. */
#ifndef TC_RUNTIME_FEEDBACK_BUILDER_H
#define TC_RUNTIME_FEEDBACK_BUILDER_H

#include "runtime/feedback/format.h"

struct tc_sum_text {
	const char *text;
	/* The encoder's notes. A text goes out of use when its fact or label is displaced. */
	uint32_t offset;
	bool used;
};

struct tc_sum_fact {
	struct tc_sum_text *shape, *right;
	uint64_t count;
};

struct tc_sum_site {
	uint32_t offset, kind, line, nr_facts;
	struct tc_sum_text *label;
	uint64_t count;
	struct tc_sum_fact *facts;
};

struct tc_sum_function {
	struct tc_sum_text *unit, *name;
	uint64_t code_hash, count;
	uint32_t line, nr_sites;
	void *sites;
};

struct tc_feedback_builder {
	void *texts;
	void *functions;
};

#endif /* TC_RUNTIME_FEEDBACK_BUILDER_H */
