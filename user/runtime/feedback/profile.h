/* SPDX-License-Identifier: MIT */
/*
 * Type-feedback profiles in memory and as files. Both libtracecore and tracectl link this code,
 * so it needs libc alone. Functions return 0 or a negative errno.
 */
#ifndef TC_RUNTIME_FEEDBACK_PROFILE_H
#define TC_RUNTIME_FEEDBACK_PROFILE_H

#include <stdbool.h>
#include <tracecore/feedback.h>

/*
 * Set by `tracectl feedback record`. Each process image that observes anything saves a profile of
 * its own there, named *.feedback, every few seconds and at exit.
 */
#define TC_FEEDBACK_DIR_ENV "TRACECORE_FEEDBACK_DIR"

/*
 * Past this many facts, a site keeps those whose texts sort first. That choice is the same however
 * profiles are grouped, and the counts of the facts that are kept stay exact.
 */
#define TC_FEEDBACK_FACTS_MAX 64

/* In bytes. Past either, functions return -EFBIG. */
#define TC_FEEDBACK_TEXT_MAX 65535
#define TC_FEEDBACK_FILE_MAX (256u << 20)

struct tracecore_feedback_profile {
	/* By unit, name, code hash and line, which together are a function's identity. */
	const struct tracecore_feedback_function_info *functions;
	size_t nr_functions;
};

/* Sums what is added to it. Counts saturate. The order of additions changes no byte. */
struct tc_feedback_builder;

struct tc_feedback_builder *tc_feedback_builder_new(void);
void tc_feedback_builder_free(struct tc_feedback_builder *builder);

/*
 * Both copy what they need. Sites and facts may come in any order; states are ignored, as is a site
 * or fact that never ran. After a failure, the builder may hold a part of what was added.
 */
int tc_feedback_add_function(struct tc_feedback_builder *builder,
			     const struct tracecore_feedback_function_info *function);
int tc_feedback_add_profile(struct tc_feedback_builder *builder,
			    const struct tracecore_feedback_profile *profile);

/* The file's bytes, which the caller frees. */
int tc_feedback_encode(struct tc_feedback_builder *builder, void **bytes, size_t *size);
/* Replaces @path through a temporary file. -EINVAL if it is a device or a pipe. */
int tc_feedback_write(struct tc_feedback_builder *builder, const char *path);

/* As tracecore_feedback_load(). The profile does not refer to @bytes. */
int tc_feedback_decode(const void *bytes, size_t size, struct tracecore_feedback_profile **profile,
		       const char **why);
bool tc_feedback_has_magic(const void *bytes, size_t size);

uint64_t tc_feedback_code_hash(const void *code, size_t size);

#endif /* TC_RUNTIME_FEEDBACK_PROFILE_H */
