// SPDX-License-Identifier: MIT
/* Reads and replaces profile files. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/feedback/format.h"

static int refuse_errno(const char **why, int number)
{
	return tc_feedback_refuse(why, -number, strerrordesc_np(number) ?: "cannot be read");
}

/* Returns how many bytes there were, or a negative errno. */
static ssize_t read_start(int fd, char *bytes, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes + done, size - done, done));

		if (got < 0)
			return -errno;
		if (!got)
			break;
		done += got;
	}
	return done;
}

static int load(int fd, struct tracecore_feedback_profile **profile, const char **why)
{
	char magic[sizeof(TC_FEEDBACK_MAGIC)] = "", *bytes;
	struct stat status;
	ssize_t size;
	int err;

	if (fstat(fd, &status))
		return refuse_errno(why, errno);
	if (S_ISDIR(status.st_mode))
		return refuse_errno(why, EISDIR);
	if (!S_ISREG(status.st_mode))
		return tc_feedback_refuse(why, -EBADMSG, "not a regular file");
	size = read_start(fd, magic, sizeof(magic));
	err = size < 0 ? refuse_errno(why, -size) :
			 tc_feedback_check_start(magic, status.st_size, why);
	if (err)
		return err;
	bytes = malloc(status.st_size);
	size = bytes ? read_start(fd, bytes, status.st_size) : -ENOMEM;
	err = size < 0 ? refuse_errno(why, -size) : tc_feedback_decode(bytes, size, profile, why);
	free(bytes);
	return err;
}

int tracecore_feedback_load(const char *path, struct tracecore_feedback_profile **profile,
			    const char **why)
{
	/* Opening a pipe would wait for its writer. */
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	int err;

	*profile = NULL;
	if (fd < 0)
		return refuse_errno(why, errno);
	err = load(fd, profile, why);
	close(fd);
	return err;
}

static int write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		const ssize_t done = TEMP_FAILURE_RETRY(write(fd, bytes, size));

		if (done < 0)
			return -errno;
		bytes += done;
		size -= done;
	}
	return fsync(fd) ? -errno : 0;
}

static int replace(const char *path, const void *bytes, size_t size)
{
	const char *slash = strrchr(path, '/');
	struct stat status;
	char *temporary;
	int fd, err;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	if (asprintf(&temporary, "%.*s.tracecore-XXXXXX", slash ? (int)(slash + 1 - path) : 0,
		     path) < 0)
		return -ENOMEM;
	fd = mkostemp(temporary, O_CLOEXEC);
	err = fd < 0 ? -errno : write_all(fd, bytes, size);
	if (!err && rename(temporary, path))
		err = -errno;
	if (fd >= 0) {
		close(fd);
		if (err)
			unlink(temporary);
	}
	free(temporary);
	return err;
}

int tc_feedback_write(struct tc_feedback_builder *builder, const char *path)
{
	char *target;
	void *bytes;
	size_t size;
	int err = tc_feedback_encode(builder, &bytes, &size);

	if (err)
		return err;
	/* A symbolic link to a file stays one. */
	target = realpath(path, NULL);
	err = replace(target ?: path, bytes, size);
	free(target);
	free(bytes);
	return err;
}
