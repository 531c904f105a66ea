// SPDX-License-Identifier: MIT
/* The files that programs map: their sites, their names, and which functions the globs choose. */
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

/* The file twice, its debug file and its root. */
#define FILE_DESCRIPTORS 4

static void assume_user(uid_t uid, gid_t gid)
{
	setfsgid(gid);
	setfsuid(uid);
}

void tc_file_assume_user(const struct tc_file *file)
{
	assume_user(file->uid, file->gid);
}

void tc_file_resume_self(void)
{
	assume_user(geteuid(), getegid());
}

/* Another user can serve a FUSE file system that never answers. */
static bool may_hang(const struct tc_program *program, int fd)
{
	struct statfs fs;

	return program->uid != geteuid() && (fstatfs(fd, &fs) || fs.f_type == FUSE_SUPER_MAGIC);
}

/* Takes over the O_PATH descriptor @place, so that no device or pipe is ever opened. */
static int open_if_mapped(const struct tc_program *program, int place, ino_t inode)
{
	struct stat status;
	char path[32];
	int fd = -1;

	if (place < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	/* Not the device too, which maps and stat() disagree on for btrfs and overlayfs. */
	if (!may_hang(program, place) && !fstat(place, &status) && S_ISREG(status.st_mode) &&
	    (!inode || status.st_ino == inode))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(place);
	return fd;
}

static int open_mapped(const struct tc_program *program, const struct tc_mapping *mapping)
{
	const ino_t inode = mapping->inode;
	char name[PATH_MAX + 8];
	int fd;

	/* Only root may follow these links. */
	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	fd = open_if_mapped(program, tc_proc_open(program->pid, name, O_PATH), 0);
	if (fd >= 0 || !inode)
		return fd;

	assume_user(program->uid, program->gid);
	snprintf(name, sizeof(name), "root%s", mapping->path);
	fd = open_if_mapped(program, tc_proc_open(program->pid, name, O_PATH), inode);
	if (fd < 0)
		fd = open_if_mapped(program, open(mapping->path, O_PATH | O_CLOEXEC), inode);
	if (fd < 0)
		fd = open_if_mapped(program, tc_proc_open(program->pid, "exe", O_PATH), inode);
	tc_file_resume_self();
	return fd;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool tc_file_is_intact(const struct tc_file *file)
{
	struct stat status;

	return !fstat(file->fd, &status) && is_same_file(&status, &file->status);
}

uint8_t tc_programs_choose(struct tc_programs *programs, const char *name,
			   const struct tc_site_function *function)
{
	bool wanted = !programs->has_user_globs, skipped = false;

	for (size_t i = 0; i < programs->globs.count; i++) {
		struct tc_glob *glob = &programs->globs.items[i];

		/* As plain text too, for names such as operator[]. */
		if (strcmp(glob->text, name) != 0 && fnmatch(glob->text, name, 0))
			continue;
		glob->matched = true;
		skipped |= glob->skips;
		wanted |= !glob->skips;
	}
	if (skipped)
		return TC_CHOICE_SKIP;
	return tc_watches_choose(&programs->watches, name, function) ?: wanted ? 0 : TC_CHOICE_SKIP;
}

static void choose(struct tc_programs *programs, struct tc_file *file, size_t index)
{
	const struct tc_site_function *function = &file->sites.functions[index];
	const char *name;
	uint8_t choice;

	if (tc_binary_is_fragment(file->binary, function->address))
		return;
	file->chosen[index] = true;
	if (!programs->globs.count && !programs->watches.triggers.count)
		return;
	name = tc_binary_function_name(file->binary, function->address) ?: "";
	programs->met_unnamed |= !*name;
	choice = tc_programs_choose(programs, name, function);
	file->chosen[index] = choice != TC_CHOICE_SKIP;
	file->watches[index] = file->chosen[index] ? choice : 0;
}

static int read_functions(struct tc_programs *programs, struct tc_file *file,
			  struct tc_error *error)
{
	char root[32];
	int result = tc_sites_read(&file->sites, file->fd, file->path, error);

	if (result)
		return result;
	snprintf(root, sizeof(root), "/proc/self/fd/%d", file->root);
	result = tc_binary_open(&file->binary, file->fd, file->root < 0 ? NULL : root, file->path,
				error);
	if (result)
		return result;
	file->chosen = calloc(file->sites.nr_functions + 1, sizeof(*file->chosen));
	file->watches = calloc(file->sites.nr_functions + 1, sizeof(*file->watches));
	if (!file->chosen || !file->watches)
		return tc_fail_memory(error);
	for (size_t i = 0; i < file->sites.nr_functions; i++)
		choose(programs, file, i);
	return 0;
}

static void free_file(struct tc_programs *programs, struct tc_file *file)
{
	if (file->binary)
		tc_binary_close(file->binary);
	tc_sites_release(&file->sites);
	if (file->root >= 0)
		close(file->root);
	close(file->fd);
	tc_programs_refund(programs, file->uid, FILE_DESCRIPTORS);
	free(file->chosen);
	free(file->watches);
	free(file->path);
	free(file);
}

/* Takes over @fd and its charge. */
static struct tc_file *read_file(struct tc_programs *programs, const struct tc_program *program,
				 int fd, const struct stat *status, const char *path)
{
	struct tc_file *file = malloc(sizeof(*file));
	struct tc_error error;
	int result;

	if (!file) {
		tc_programs_refund(programs, program->uid, FILE_DESCRIPTORS);
		close(fd);
		return NULL;
	}
	*file = (struct tc_file){ .status = *status,
				  .fd = fd,
				  .root = -1,
				  .uid = program->uid,
				  .gid = program->gid,
				  .path = strdup(path) };
	if (tc_proc_namespace(program->pid, "mnt") != tc_proc_namespace(getpid(), "mnt"))
		file->root = tc_proc_open(program->pid, "root", O_PATH);
	tc_file_assume_user(file);
	result = file->path ? read_functions(programs, file, &error) : tc_fail_memory(&error);
	tc_file_resume_self();
	if (result) {
		tc_programs_problem(programs, "%s", error.message);
		free_file(programs, file);
		return NULL;
	}
	TAILQ_INSERT_HEAD(&programs->files, file, link);
	return file;
}

struct tc_file *tc_file_get(struct tc_programs *programs, const struct tc_program *program,
			    const struct tc_mapping *mapping)
{
	const int fd = open_mapped(program, mapping);
	struct tc_file *file;
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		tc_programs_problem(programs,
				    "not tracing %s in process %d: the file is unreadable, "
				    "replaced, or another user's on FUSE; restart it from a copy",
				    mapping->path, program->pid);
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	for (file = TAILQ_FIRST(&programs->files); file; file = TAILQ_NEXT(file, link)) {
		if (is_same_file(&file->status, &status))
			break;
	}
	if (!file && tc_programs_charge(programs, program->uid, FILE_DESCRIPTORS))
		return read_file(programs, program, fd, &status, mapping->path);
	close(fd);
	return file;
}

void tc_files_sweep(struct tc_programs *programs)
{
	for (struct tc_file *file = TAILQ_FIRST(&programs->files), *next; file; file = next) {
		next = TAILQ_NEXT(file, link);
		if (file->references)
			continue;
		TAILQ_REMOVE(&programs->files, file, link);
		free_file(programs, file);
	}
}
