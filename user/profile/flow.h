/* SPDX-License-Identifier: MIT */
/* Counts of machine-level control flow, with what a compiler's profile has no use for. */
#ifndef TC_PROFILE_FLOW_H
#define TC_PROFILE_FLOW_H

#include "profile/profile.h"

/* Starts zeroed. */
struct tc_flow {
	struct tc_counters all;	      /* a branch may have one external end */
	struct tc_pairs mispredicted; /* some of the branches */
	struct tc_pairs resumed;      /* the ranges that began when a call returned */
	bool has_predictions;	      /* the source can tell */
};

/* Reads the job's files. The counts come back sorted. Release them in any case. */
int tc_flow_read(struct tc_flow *flow, struct tc_profile_job *job, struct tc_error *error);
void tc_flow_release(struct tc_flow *flow);

/* In sorted @pairs: the first that starts at @from, if any does, and one pair's count. */
size_t tc_flow_seek(const struct tc_pairs *pairs, uint64_t from);
uint64_t tc_flow_count(const struct tc_pairs *pairs, const struct tc_pair *pair);

#endif /* TC_PROFILE_FLOW_H */
