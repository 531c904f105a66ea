/* SPDX-License-Identifier: MIT */
/* Profiles as tracectl reads, sums and writes them. */
#ifndef TC_FEEDBACK_FILES_H
#define TC_FEEDBACK_FILES_H

#include <glob.h>
#include <limits.h>

#include "base/outfile.h"
#include "runtime/feedback/profile.h"

int tc_feedback_open(struct tracecore_feedback_profile **profile, const char *path,
		     struct tc_error *error);

/* Writes @sum to @out, which users know as @name, and commits it. Abort @out in any case. */
int tc_feedback_commit(struct tc_feedback_builder *sum, struct tc_outfile *out, const char *name,
		       struct tc_error *error);

/* Where the processes of a command leave a profile each. */
struct tc_feedback_spool {
	char directory[PATH_MAX];
};

/* Makes it in $TMPDIR, and names it in the environment. */
int tc_feedback_spool_open(struct tc_feedback_spool *spool, struct tc_error *error);
/* Lists the profiles that are there. Call globfree() in any case. */
int tc_feedback_spool_list(const struct tc_feedback_spool *spool, glob_t *list,
			   struct tc_error *error);
void tc_feedback_spool_remove(const struct tc_feedback_spool *spool);

/* Does @path hold something that is no profile, and that writing one there would lose? */
bool tc_feedback_is_other_file(const char *path);

#endif /* TC_FEEDBACK_FILES_H */
