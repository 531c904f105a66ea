/* SPDX-License-Identifier: MIT */
/* Calling contexts as the source has them, inlined calls included, and what ran in each. */
#ifndef TC_PROFILE_CONTEXTS_H
#define TC_PROFILE_CONTEXTS_H

#include "profile/profile.h"
#include "profile/record.h"

/* `main:3 @ f` is the function f, called from line 3 of the context `main`. */
struct tc_context {
	struct tc_context *caller;	/* NULL in the root, which is the empty context */
	uint32_t offset, discriminator; /* of the call in @caller */
	const char *function;
	bool inlined;
	bool counted; /* it has counters */
	bool listed;  /* it has a record */
	char *name;   /* NULL until tc_context_name() */
	struct tc_counters counters;
	struct tc_record record;
};

struct htab;

/* Starts zeroed. */
struct tc_contexts {
	TC_ARRAY(struct tc_context *) all; /* the root comes first, and a callee after its caller */
	struct htab *index;
};

/* Unwinds the job's samples. Counters come back sorted. Release @contexts in any case. */
int tc_contexts_read(struct tc_contexts *contexts, struct tc_profile_job *job,
		     struct tc_error *error);
void tc_contexts_release(struct tc_contexts *contexts);

/* Finds or adds. Returns NULL when out of memory. */
struct tc_context *tc_context_callee(struct tc_contexts *contexts, struct tc_context *caller,
				     uint32_t offset, uint32_t discriminator, const char *function);
/* Sets the context's name, once. Returns 0 or -ENOMEM. */
int tc_context_name(struct tc_context *context);

#endif /* TC_PROFILE_CONTEXTS_H */
