// SPDX-License-Identifier: MIT
#include "capture/stream_parts.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

#define SUFFIX ".trace"
#define INFIX ".part"
/* Room for the kernel's names and a few of a program's blocks. */
#define PART_BYTES_MIN (256u << 10)
#define PARTS_IN_LIMIT 8

struct tc_closed_part {
	STAILQ_ENTRY(tc_closed_part) link;
	uint64_t number, bytes;
	ino_t inode;
};

static void name_part(const struct tc_parts *parts, uint64_t number, char *name)
{
	snprintf(name, sizeof(parts->name), "%s" INFIX "%06" PRIu64 SUFFIX, parts->stem, number);
}

static int plan_sizes(struct tc_parts *parts, const struct tc_capture_options *options,
		      struct tc_error *error)
{
	parts->part_bytes = options->stream_part_bytes;
	parts->limit_bytes = options->stream_limit_bytes;
	if (parts->limit_bytes && !parts->part_bytes)
		parts->part_bytes = MAX(parts->limit_bytes / PARTS_IN_LIMIT, PART_BYTES_MIN);
	if (parts->part_bytes && parts->part_bytes < PART_BYTES_MIN)
		return tc_fail(error, -EINVAL, "--stream-size is too small; give %s or more",
			       tc_size_text(PART_BYTES_MIN).text);
	if (parts->limit_bytes && parts->limit_bytes / 2 < parts->part_bytes)
		return tc_fail(error, -EINVAL, "--stream-limit must hold two parts of %s; raise it",
			       tc_size_text(parts->part_bytes).text);
	return 0;
}

static int check_direct(const struct tc_parts *parts, bool private, struct tc_error *error)
{
	struct stat status;

	if (parts->part_bytes)
		return tc_fail(error, -EINVAL,
			       "%s is not a plain file, so it cannot be split into parts; leave "
			       "out --stream-size and --stream-limit",
			       parts->path);
	if (isatty(parts->first.fd))
		return tc_fail(error, -EINVAL, "a trace is not text; give --stream a file");
	/* A detached keeper's /dev/stdout is /dev/null. */
	if (!private && (fstat(parts->first.fd, &status) || !S_ISFIFO(status.st_mode)))
		return tc_fail(error, -EINVAL,
			       "start cannot stream to %s; give it a file or a named pipe",
			       parts->path);
	return 0;
}

static bool is_part(const struct tc_parts *parts, const char *name)
{
	const size_t length = strlen(parts->stem);
	size_t digits;

	if (strncmp(name, parts->stem, length) != 0 ||
	    strncmp(name + length, INFIX, strlen(INFIX)) != 0)
		return false;
	name += length + strlen(INFIX);
	digits = strspn(name, "0123456789");
	return digits && !strcmp(name + digits, SUFFIX);
}

/* They are not ours to delete, and would pass for parts of this stream. */
static int refuse_old_parts(const struct tc_parts *parts, struct tc_error *error)
{
	struct dirent **entries = NULL;
	const int count = scandirat(parts->directory, ".", &entries, NULL, NULL);
	int result = 0;

	for (int i = 0; i < count; i++) {
		if (!result && is_part(parts, entries[i]->d_name))
			result = tc_fail(error, -EEXIST,
					 "%s is a part of an earlier stream to %s; move those "
					 "away, or choose another name",
					 entries[i]->d_name, parts->path);
		free(entries[i]);
	}
	free((void *)entries);
	return result;
}

/* The keeper leaves the current directory, so it holds on to the stream's. */
static int open_directory(struct tc_parts *parts, struct tc_error *error)
{
	const char *path = parts->first.path, *name = basename(path);
	char *directory = name == path ? strdup(".") : strndup(path, name - path);
	size_t length = strlen(name);

	if (length > strlen(SUFFIX) && !strcmp(name + length - strlen(SUFFIX), SUFFIX))
		length -= strlen(SUFFIX);
	parts->first_name = strdup(name);
	parts->stem = strndup(name, length);
	if (directory)
		parts->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	free(directory);
	if (parts->directory < 0 || !parts->first_name || !parts->stem)
		return tc_fail_errno(error, "cannot open the directory of %s", parts->path);
	name_part(parts, 1, parts->name);
	if (parts->part_bytes && strlen(parts->name) > NAME_MAX)
		return tc_fail(error, -ENAMETOOLONG,
			       "%s leaves no room for its parts' numbers; shorten it", parts->path);
	return refuse_old_parts(parts, error);
}

int tc_parts_open(struct tc_parts *parts, const struct tc_capture_options *options,
		  struct tc_error *error)
{
	const char *path = strcmp(options->stream, "-") ? options->stream : "/dev/stdout";
	int result;

	*parts = (struct tc_parts){
		.first.fd = -1, .directory = -1, .fd = -1, .number = 1, .path = strdup(path)
	};
	STAILQ_INIT(&parts->closed);
	if (!parts->path)
		return tc_fail_memory(error);
	result = plan_sizes(parts, options, error) ?:
			 tc_outfile_open(&parts->first, path, 0600, error);
	if (!result)
		result = parts->first.direct ? check_direct(parts, options->private, error) :
					       open_directory(parts, error);
	snprintf(parts->name, sizeof(parts->name), "%s", parts->first_name ?: path);
	return result;
}

int tc_parts_begin(struct tc_parts *parts, struct tc_error *error)
{
	parts->fd = fcntl(parts->first.fd, F_DUPFD_CLOEXEC, 0);
	if (parts->fd < 0)
		return tc_fail_errno(error, "cannot write %s", parts->path);
	return tc_outfile_commit(&parts->first, error);
}

int tc_parts_close(struct tc_parts *parts, struct tc_error *error)
{
	const int fd = parts->fd;

	parts->fd = -1;
	return fd >= 0 && close(fd) ? tc_fail_errno(error, "cannot write %s", parts->name) : 0;
}

/* The user may have moved a part away, and put something else in its place. */
static bool is_ours(const struct tc_parts *parts, const char *name, ino_t inode, uint64_t bytes)
{
	struct stat status;

	return !fstatat(parts->directory, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_ino == inode && (uint64_t)status.st_size == bytes;
}

static int rename_first(struct tc_parts *parts, const struct stat *status, struct tc_error *error)
{
	if (!is_ours(parts, parts->first_name, status->st_ino, status->st_size))
		return 0;
	name_part(parts, 1, parts->name);
	if (!faccessat(parts->directory, parts->name, F_OK, AT_SYMLINK_NOFOLLOW))
		errno = EEXIST;
	else if (!renameat(parts->directory, parts->first_name, parts->directory, parts->name))
		return 0;
	return tc_fail_errno(error, "cannot rename %s to %s", parts->first_name, parts->name);
}

static int make_way(struct tc_parts *parts, const struct stat *status, struct tc_error *error)
{
	struct tc_closed_part *part = malloc(sizeof(*part));
	char name[sizeof(parts->name)];

	if (!part)
		return tc_fail_memory(error);
	*part = (struct tc_closed_part){ .number = parts->number,
					 .bytes = status->st_size,
					 .inode = status->st_ino };
	STAILQ_INSERT_TAIL(&parts->closed, part, link);
	parts->closed_bytes += part->bytes;
	while (part && parts->closed_bytes + parts->part_bytes > parts->limit_bytes) {
		part = STAILQ_FIRST(&parts->closed);
		name_part(parts, part->number, name);
		if (is_ours(parts, name, part->inode, part->bytes)) {
			if (unlinkat(parts->directory, name, 0))
				return tc_fail_errno(error, "cannot delete %s", name);
			parts->nr_deleted++;
		}
		parts->closed_bytes -= part->bytes;
		STAILQ_REMOVE_HEAD(&parts->closed, link);
		free(part);
		part = STAILQ_FIRST(&parts->closed);
	}
	return 0;
}

int tc_parts_next(struct tc_parts *parts, struct tc_error *error)
{
	struct stat status;
	int result;

	if (fstat(parts->fd, &status))
		return tc_fail_errno(error, "cannot write %s", parts->name);
	result = tc_parts_close(parts, error);
	if (!result && parts->number == 1)
		result = rename_first(parts, &status, error);
	if (!result && parts->limit_bytes)
		result = make_way(parts, &status, error);
	if (result)
		return result;
	name_part(parts, parts->number + 1, parts->name);
	parts->fd = openat(parts->directory, parts->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   0600);
	if (parts->fd < 0)
		return tc_fail_errno(error, "cannot write %s", parts->name);
	parts->number++;
	return 0;
}

void tc_parts_free(struct tc_parts *parts)
{
	for (struct tc_closed_part *part = STAILQ_FIRST(&parts->closed), *next; part; part = next) {
		next = STAILQ_NEXT(part, link);
		free(part);
	}
	tc_outfile_abort(&parts->first);
	if (parts->fd >= 0)
		close(parts->fd);
	if (parts->directory >= 0)
		close(parts->directory);
	free(parts->path);
	free(parts->stem);
	free(parts->first_name);
}
