/* SPDX-License-Identifier: MIT */
/* Where the samples say that a binary runs most, and where its branches are mispredicted. */
#ifndef TC_PROFILE_HOTSPOTS_H
#define TC_PROFILE_HOTSPOTS_H

#include "profile/profile.h"

#define TC_HOTSPOTS 10 /* of each kind */
#define TC_PATH_STEPS 8

/* Ranges that each follow the one before it by that one's most taken branch. */
struct tc_hot_path {
	struct tc_pair steps[TC_PATH_STEPS];
	size_t nr_steps;
	uint64_t instructions; /* that ran in its steps */
	bool loops;	       /* the last step leads back to the first */
};

struct tc_hot_branch {
	uint64_t from;
	uint64_t to; /* the target that was mispredicted most */
	uint64_t taken, mispredicted;
};

/* Both lists have the greatest first. */
struct tc_hotspots {
	uint64_t instructions, taken, mispredicted; /* in the whole binary */
	bool has_predictions;
	struct tc_hot_path paths[TC_HOTSPOTS];
	struct tc_hot_branch branches[TC_HOTSPOTS];
	size_t nr_paths, nr_branches;
};

/* Reads the job's files into zeroed @spots. */
int tc_hotspots_find(struct tc_hotspots *spots, struct tc_profile_job *job, struct tc_error *error);

#endif /* TC_PROFILE_HOTSPOTS_H */
