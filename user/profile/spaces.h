/* SPDX-License-Identifier: MIT */
/* Where each process of one file of samples has mapped the binary. */
#ifndef TC_PROFILE_SPACES_H
#define TC_PROFILE_SPACES_H

#include "base/array.h"
#include "base/map.h"
#include "profile/code.h"
#include "symbols/debugfile.h"
#include "trace/trace.h"

struct tc_window {
	uint64_t start, size;
	uint64_t bias; /* from an address in it to the linked one */
};

struct tc_space {
	TC_ARRAY(struct tc_window) windows;
};

/* Starts zeroed, but for the code. */
struct tc_spaces {
	const struct tc_code *code;
	char *real_path; /* the binary's, past symbolic links; or NULL */
	struct tc_map by_pid;
	struct tc_space all; /* for samples that name no process */
	bool any_mapping, mapped;
	struct tc_build_id other_build; /* of a file with the binary's name; or "" */
};

/* Returns 0 or -ENOMEM. */
int tc_spaces_map(struct tc_spaces *spaces, const struct tc_trace_mapping *mapping);
/* NULL if the process has not mapped the binary. With no mappings at all, nothing is moved. */
const struct tc_space *tc_spaces_find(const struct tc_spaces *spaces, uint32_t pid);
void tc_spaces_release(struct tc_spaces *spaces);

#endif /* TC_PROFILE_SPACES_H */
