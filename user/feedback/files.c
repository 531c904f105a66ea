// SPDX-License-Identifier: MIT
#include "feedback/files.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/reader.h"

/* Returns 1 if @path starts as @recognise expects, 0 if it does not, or -1 if it has no start. */
static int starts_like(const char *path, bool (*recognise)(const void *bytes, size_t size))
{
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char start[64];
	ssize_t size;

	if (fd < 0)
		return -1;
	size = pread(fd, start, sizeof(start), 0);
	close(fd);
	return size > 0 ? recognise(start, size) : -1;
}

bool tc_feedback_is_other_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       !starts_like(path, tc_feedback_has_magic);
}

int tc_feedback_open(struct tracecore_feedback_profile **profile, const char *path,
		     struct tc_error *error)
{
	const char *why = NULL;
	const int ret = tracecore_feedback_load(path, profile, &why);

	if (!ret)
		return 0;
	if (starts_like(path, tc_trace_recognise) > 0)
		return tc_fail(error, ret,
			       "%s is a trace, not a type-feedback profile; 'tracectl show' and "
			       "'tracectl report' read it, and 'tracectl feedback record' writes a "
			       "profile",
			       path);
	if (ret != -EBADMSG && ret != -EPROTONOSUPPORT && ret != -EFBIG)
		why = strerror(-ret);
	return tc_fail(error, ret, "cannot read %s: %s", path, why);
}

int tc_feedback_commit(struct tc_feedback_builder *sum, struct tc_outfile *out, const char *name,
		       struct tc_error *error)
{
	void *bytes;
	size_t size;
	int ret = tc_feedback_encode(sum, &bytes, &size);

	if (ret)
		return tc_fail(error, ret, "cannot write %s: %s", name, strerror(-ret));
	if (tc_write_all(out->fd, bytes, size))
		ret = tc_fail_errno(error, "cannot write %s", name);
	free(bytes);
	return ret ?: tc_outfile_commit(out, error);
}

int tc_feedback_spool_open(struct tc_feedback_spool *spool, struct tc_error *error)
{
	const char *parent = secure_getenv("TMPDIR");

	/* The command may change its directory, and ours has to be fit for a glob. */
	if (!parent || parent[0] != '/' || strpbrk(parent, "*?[\\"))
		parent = "/tmp";
	snprintf(spool->directory, sizeof(spool->directory), "%s/tracecore-feedback-XXXXXX",
		 parent);
	if (!mkdtemp(spool->directory))
		return tc_fail_errno(error, "cannot make a directory in %s (TMPDIR chooses where)",
				     parent);
	if (!setenv(TC_FEEDBACK_DIR_ENV, spool->directory, 1))
		return 0;
	tc_feedback_spool_remove(spool);
	return tc_fail_memory(error);
}

int tc_feedback_spool_list(const struct tc_feedback_spool *spool, glob_t *list,
			   struct tc_error *error)
{
	char pattern[sizeof(spool->directory) + 16];
	int ret;

	snprintf(pattern, sizeof(pattern), "%s/*.feedback", spool->directory);
	*list = (glob_t){ 0 };
	ret = glob(pattern, GLOB_ERR, NULL, list);
	if (ret && ret != GLOB_NOMATCH)
		return tc_fail_errno(error, "cannot read %s", spool->directory);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

void tc_feedback_spool_remove(const struct tc_feedback_spool *spool)
{
	nftw(spool->directory, remove_entry, 1, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
