// SPDX-License-Identifier: MIT
#include "base/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LINKS_MAX 40

/* Names @name in @path's directory. Returns NULL with errno set. */
static char *sibling(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');
	int length = slash && name[0] != '/' ? (int)(slash - path) + 1 : 0;
	char *result;

	return asprintf(&result, "%.*s%s", length, path, name) < 0 ? NULL : result;
}

static char *random_sibling(const char *path)
{
	uint64_t random;
	char name[32];

	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		return NULL;
	snprintf(name, sizeof(name), ".tracecore-%016" PRIx64, random);
	return sibling(path, name);
}

static bool is_in_proc(const char *path)
{
	char *directory = sibling(path, ".");
	struct statfs fs;
	bool result = directory && !statfs(directory, &fs) && fs.f_type == PROC_SUPER_MAGIC;

	free(directory);
	return result;
}

/* Follows dangling links too. One in /proc, where /dev/stdout leads, stands for an open file. */
static int follow_links(struct tc_outfile *out)
{
	char target[PATH_MAX];

	for (int i = 0; i < LINKS_MAX; i++) {
		ssize_t length = readlink(out->path, target, sizeof(target) - 1);
		char *next;

		if (length < 0)
			return 0;
		if (is_in_proc(out->path)) {
			out->direct = true;
			return 0;
		}
		target[length] = '\0';
		next = sibling(out->path, target);
		if (!next)
			return -1;
		free(out->path);
		out->path = next;
	}
	errno = ELOOP;
	return -1;
}

static int open_temporary(struct tc_outfile *out, mode_t mode)
{
	char *name = sibling(out->path, ".");
	int fd;

	if (!name)
		return -1;
	fd = open(name, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	free(name);
	if (fd >= 0)
		return fd;

	/* Network and overlay file systems may lack unnamed files. */
	name = random_sibling(out->path);
	if (!name)
		return -1;
	fd = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (fd < 0)
		free(name);
	else
		out->temporary = name;
	return fd;
}

static int open_output(struct tc_outfile *out, mode_t mode)
{
	struct stat status;

	/* Asking first lets the kernel refuse links that fs.protected_symlinks forbids. */
	if (!stat(out->path, &status))
		out->direct = !S_ISREG(status.st_mode);
	else if (errno != ENOENT || !out->path[0])
		return -1;
	if (!out->direct && follow_links(out))
		return -1;
	if (out->direct)
		return open(out->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	return open_temporary(out, mode);
}

int tc_outfile_open(struct tc_outfile *out, const char *path, mode_t mode, struct tc_error *error)
{
	int ret;

	*out = (struct tc_outfile){ .fd = -1, .path = strdup(path) };
	if (!out->path)
		return tc_fail_memory(error);
	out->fd = open_output(out, mode);
	if (out->fd >= 0)
		return 0;
	ret = tc_fail_errno(error, "cannot write %s", path);
	tc_outfile_abort(out);
	return ret;
}

static int put_in_place(struct tc_outfile *out)
{
	char self[32];

	if (fsync(out->fd))
		return -1;
	if (!out->temporary) {
		snprintf(self, sizeof(self), "/proc/self/fd/%d", out->fd);
		if (!linkat(AT_FDCWD, self, AT_FDCWD, out->path, AT_SYMLINK_FOLLOW))
			return 0;
		/* A link cannot replace a file; only a rename can. */
		out->temporary = random_sibling(out->path);
		if (!out->temporary ||
		    linkat(AT_FDCWD, self, AT_FDCWD, out->temporary, AT_SYMLINK_FOLLOW))
			return -1;
	}
	if (rename(out->temporary, out->path))
		return -1;
	free(out->temporary);
	out->temporary = NULL;
	return 0;
}

int tc_outfile_commit(struct tc_outfile *out, struct tc_error *error)
{
	int ret = 0;

	if (!out->direct && put_in_place(out))
		ret = tc_fail_errno(error, "cannot write %s", out->path);
	tc_outfile_abort(out);
	return ret;
}

void tc_outfile_abort(struct tc_outfile *out)
{
	if (out->path && out->fd >= 0)
		close(out->fd);
	if (out->temporary)
		unlink(out->temporary);
	free(out->temporary);
	free(out->path);
	*out = (struct tc_outfile){ .fd = -1 };
}

int tc_write_all(int fd, const void *data, size_t size)
{
	while (size) {
		const ssize_t written = TEMP_FAILURE_RETRY(write(fd, data, size));

		if (written < 0)
			return -1;
		data = (const char *)data + written;
		size -= written;
	}
	return 0;
}

int tc_tempfile_open(struct tc_error *error)
{
	const char *directory = secure_getenv("TMPDIR");
	char *path;
	int fd;

	if (!directory || !directory[0])
		directory = "/tmp";
	if (asprintf(&path, "%s/tracecore-XXXXXX", directory) < 0)
		return tc_fail_memory(error);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		fd = tc_fail_errno(error,
				   "cannot create a scratch file in %s (TMPDIR chooses where)",
				   directory);
	else
		unlink(path);
	free(path);
	return fd;
}
