// SPDX-License-Identifier: MIT
#include "capture/branches/family.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/proc.h"
#include "symbols/debugfile.h"

/* How long a library that takes the very place of another can go unnoticed. */
#define CODE_TRUSTED_NS 10000000
/* Fields of /proc/PID/stat. */
#define STAT_STATE 3
#define STAT_PROCESSOR 39

static int open_file(const struct tc_running *thread, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "task/%d/%s", thread->tid, name);
	return openat(thread->member->directory, path, O_RDONLY | O_CLOEXEC);
}

static FILE *open_stream(const struct tc_running *thread, const char *name)
{
	const int fd = open_file(thread, name);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !stream)
		close(fd);
	return stream;
}

static void free_member(struct tc_member *member)
{
	if (member->directory >= 0)
		close(member->directory);
	tc_map_clear(&member->threads, NULL);
	free(member->code.items);
	free(member);
}

struct tc_member *tc_family_find(const struct tc_family *family, pid_t pid)
{
	for (size_t i = 0; i < family->members.count; i++) {
		if (family->members.items[i]->pid == pid)
			return family->members.items[i];
	}
	return NULL;
}

int tc_family_add(struct tc_family *family, pid_t pid)
{
	struct tc_member *member;
	int result;

	if (tc_family_find(family, pid))
		return 0;
	member = calloc(1, sizeof(*member));
	if (!member)
		return -ENOMEM;
	member->pid = pid;
	member->directory = tc_proc_open(pid, ".", O_RDONLY | O_DIRECTORY);
	if (member->directory >= 0 && !tc_array_push(&family->members, member))
		return 0;
	result = tc_error_negate(errno);
	free_member(member);
	return result;
}

bool tc_running_check(struct tc_running *thread)
{
	const int fd = open_file(thread, "stat");
	char text[1024] = "";
	const char *name, *field;

	if (fd < 0)
		return false;
	name = read(fd, text, sizeof(text) - 1) > 0 ? strchr(text, '(') : NULL;
	close(fd);
	field = strrchr(text, ')');
	if (!name || !field || strncmp(field, ") R", 3) != 0)
		return false;
	snprintf(thread->comm, sizeof(thread->comm), "%.*s", (int)(field - name - 1), name + 1);
	for (int i = STAT_STATE; field && i <= STAT_PROCESSOR; i++)
		field = strchr(field + 1, ' ');
	thread->cpu = field ? strtoul(field, NULL, 10) : 0;
	return true;
}

static void add_children(struct tc_family *family, const struct tc_running *thread)
{
	FILE *children = open_stream(thread, "children");
	char word[16];

	if (!children)
		return;
	while (fscanf(children, "%15s", word) == 1)
		tc_family_add(family, (pid_t)strtol(word, NULL, 10));
	fclose(children);
}

/* False if it has gone. */
static bool scan_member(struct tc_family *family, struct tc_member *member)
{
	struct dirent **tasks;
	const int count = scandirat(member->directory, "task", &tasks, NULL, NULL);

	if (count < 0)
		return errno != ENOENT && errno != ESRCH;
	for (int i = 0; i < count; i++) {
		struct tc_running thread = { .member = member,
					     .tid = (pid_t)strtol(tasks[i]->d_name, NULL, 10) };

		free(tasks[i]);
		if (!thread.tid)
			continue;
		add_children(family, &thread);
		if (tc_running_check(&thread))
			(void)tc_array_push(&family->running, thread);
	}
	free((void *)tasks);
	return true;
}

void tc_family_scan(struct tc_family *family)
{
	family->running.count = 0;
	for (size_t i = 0; i < family->members.count;) {
		struct tc_member *member = family->members.items[i];

		if (scan_member(family, member)) {
			i++;
			continue;
		}
		family->members.items[i] = family->members.items[--family->members.count];
		free_member(member);
	}
}

void tc_family_free(struct tc_family *family)
{
	for (size_t i = 0; i < family->members.count; i++)
		free_member(family->members.items[i]);
	free((void *)family->members.items);
	free(family->running.items);
}

bool tc_member_has_code(const struct tc_member *member, uint64_t address)
{
	for (size_t i = 0; i < member->code.count; i++) {
		if (address >= member->code.items[i].start && address < member->code.items[i].end)
			return true;
	}
	return false;
}

static bool is_known(const struct tc_member *member, const struct tc_code_range *range)
{
	for (size_t i = 0; i < member->code.count; i++) {
		if (!memcmp(&member->code.items[i], range, sizeof(*range)))
			return true;
	}
	return false;
}

/* Opens the file that is mapped, and no other that has taken its path. */
static int open_mapped(const struct tc_running *thread, const struct tc_mapping *mapping)
{
	char path[PATH_MAX + 8];
	const char *const names[] = { path, "exe" };
	struct stat file;

	snprintf(path, sizeof(path), "root%s", mapping->path);
	for (size_t i = 0; *mapping->path == '/' && i < TC_ARRAY_SIZE(names); i++) {
		if (!fstatat(thread->member->directory, names[i], &file, 0) &&
		    S_ISREG(file.st_mode) && file.st_ino == mapping->inode)
			return openat(thread->member->directory, names[i], O_RDONLY | O_CLOEXEC);
	}
	return -1;
}

static int report_mapping(const struct tc_running *thread, const struct tc_mapping *found,
			  struct tc_history *history)
{
	struct tc_trace_mapping mapping = { .pid = thread->member->pid,
					    .ns = thread->member->code_ns,
					    .start = found->start,
					    .size = found->end - found->start,
					    .offset = found->offset,
					    .path = found->path,
					    .build_id = "" };
	const int fd = open_mapped(thread, found);
	struct tc_elf_file file;
	int result;

	if (fd < 0 || !tc_elf_file_open(&file, fd))
		return tc_history_add_mapping(history, &mapping);
	mapping.build_id = file.build_id.hex;
	result = tc_history_add_mapping(history, &mapping);
	tc_elf_file_close(&file);
	return result;
}

void tc_running_update_code(const struct tc_running *thread, bool now, struct tc_history *history)
{
	struct tc_member *member = thread->member;
	const uint64_t now_ns = tc_clock_mono_ns();
	__typeof__(member->code) code = { 0 };
	struct tc_mapping mapping;
	struct stat program = { 0 };
	FILE *maps;

	fstatat(member->directory, "exe", &program, 0);
	if (!now && program.st_ino == member->program && now_ns - member->code_ns < CODE_TRUSTED_NS)
		return;
	maps = open_stream(thread, "maps");
	if (!maps)
		return;
	member->program = program.st_ino;
	member->code_ns = now_ns;
	while (tc_proc_next_mapping(maps, &mapping)) {
		const struct tc_code_range range = { mapping.start, mapping.end, mapping.offset,
						     mapping.inode };

		if (mapping.executable &&
		    (is_known(member, &range) || !report_mapping(thread, &mapping, history)))
			(void)tc_array_push(&code, range);
	}
	fclose(maps);
	free(member->code.items);
	member->code = code;
}

bool tc_running_is_32_bit(const struct tc_running *thread)
{
	const int fd = open_file(thread, "exe");
	char identity[EI_NIDENT] = "";
	bool narrow;

	if (fd < 0)
		return false;
	narrow = read(fd, identity, sizeof(identity)) > 0 && identity[EI_CLASS] == ELFCLASS32;
	close(fd);
	return narrow;
}
