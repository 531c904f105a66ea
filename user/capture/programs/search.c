// SPDX-License-Identifier: MIT
/* Finds the instrumented programs that are running, and decides which are this capture's. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/channel.h"
#include "capture/proc.h"
#include "capture/programs/state.h"

#define ANCHORS_MAX 16
/* Programs fork while we search, so we search again until nothing is new, or this often. */
#define ROUNDS_MAX 4

static bool is_listed(const struct tc_programs *programs, pid_t pid)
{
	for (size_t i = 0; i < programs->pids.count; i++) {
		if (programs->pids.items[i] == (uint32_t)pid)
			return true;
	}
	return false;
}

/* As in the module's filter, children count if they were born during the capture. */
static bool passes_pids(const struct tc_programs *programs, pid_t pid)
{
	struct tc_proc_status status;

	while (!is_listed(programs, pid)) {
		if (tc_proc_start_ticks(pid) < programs->started_ticks ||
		    !tc_proc_status(pid, &status))
			return false;
		pid = status.parent;
	}
	return true;
}

static int open_cgroup_of(pid_t pid)
{
	FILE *cgroups = tc_proc_fopen(pid, "cgroup");
	struct tc_error ignored;
	char line[PATH_MAX];
	int fd = -1;

	if (!cgroups)
		return -1;
	while (fd < 0 && fgets(line, sizeof(line), cgroups)) {
		line[strcspn(line, "\n")] = '\0';
		if (strncmp(line, "0::/", 4) != 0)
			continue;
		/* "./path" is looked up below the mount alone. */
		line[2] = '.';
		fd = tc_capture_open_cgroup(line + 2, &ignored);
	}
	fclose(cgroups);
	return fd;
}

static bool passes_cgroup(const struct tc_programs *programs, pid_t pid)
{
	int fd = open_cgroup_of(pid);
	struct stat status;
	bool found = false;
	ino_t below = 0;

	while (!found && fd >= 0 && !fstat(fd, &status) &&
	       status.st_dev == programs->cgroup.st_dev && status.st_ino != below) {
		const int parent = openat(fd, "..", O_PATH | O_CLOEXEC);

		found = status.st_ino == programs->cgroup.st_ino;
		below = status.st_ino;
		close(fd);
		fd = parent;
	}
	if (fd >= 0)
		close(fd);
	return found;
}

static bool passes_filters(const struct tc_programs *programs, pid_t pid)
{
	return (!programs->pids.count || passes_pids(programs, pid)) &&
	       (!programs->has_cgroup || passes_cgroup(programs, pid));
}

bool tc_search_wants(const struct tc_programs *programs, pid_t pid)
{
	/* Only the command's descendants are told of a private keeper, orphans included. */
	if (programs->private)
		return !programs->has_cgroup || passes_cgroup(programs, pid);
	return passes_filters(programs, pid);
}

static bool has_other_keeper(const struct tc_programs *programs, const struct tc_program *program)
{
	struct tc_control control;

	if (!tc_program_read_control(program, &control))
		return false;
	/* Our path was the last keeper's too. */
	if (control.address[0] &&
	    !strncmp(control.address, programs->address.path, sizeof(control.address)))
		return false;
	return tc_proc_has_socket(control.address[0] ? getpid() : program->pid, control.address,
				  control.address_size);
}

static void explain_refusal(struct tc_programs *programs, pid_t pid)
{
	if (errno != EACCES && errno != EPERM)
		return;
	tc_programs_problem(
		programs,
		"cannot join process %d: the kernel keeps us out of its memory, as Yama "
		"does unless kernel.yama.ptrace_scope is 0; use sudo, or start the "
		"program after the capture",
		pid);
}

/* Returns whether the program is ours now, and was not before. */
static bool take(struct tc_programs *programs, struct tc_program *program, bool join)
{
	if (program->image)
		return false;
	if (tc_program_adopt(programs, program)) {
		/* It may have been forked while its parent was being joined. */
		if (join)
			tc_program_join(programs, program, false);
		return true;
	}
	if (join && !has_other_keeper(programs, program)) {
		tc_program_join(programs, program, false);
		return program->image;
	}
	if (join && is_listed(programs, program->pid))
		tc_programs_problem(
			programs, "not tracing process %d: another capture has it; end that first",
			program->pid);
	tc_program_close(programs, program);
	return false;
}

/* Each runtime in a process has an anchor of its own. */
static bool visit(struct tc_programs *programs, pid_t pid, bool join)
{
	uint64_t addresses[ANCHORS_MAX];
	const size_t count = tc_proc_anchors(pid, addresses, ANCHORS_MAX);
	const int memory = count ? tc_proc_open(pid, "mem", O_RDONLY) : -1;
	bool found = false;

	if (memory < 0) {
		if (count && join)
			explain_refusal(programs, pid);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		struct tc_program *program = NULL;
		struct tc_anchor anchor;

		if (pread(memory, &anchor, sizeof(anchor), (off_t)addresses[i]) == sizeof(anchor))
			program = tc_program_get(programs, pid, anchor.control, &(int){ -1 });
		found |= program && take(programs, program, join);
	}
	close(memory);
	return found;
}

bool tc_search_join(struct tc_programs *programs, pid_t pid)
{
	return visit(programs, pid, true);
}

/* Unless told otherwise, a keeper in a directory of its own keeps to those who would call it. */
static bool join_if_wanted(struct tc_programs *programs, pid_t pid)
{
	const char *directory = secure_getenv(TC_DIRECTORY_VARIABLE);

	if (programs->pids.count || programs->has_cgroup)
		return passes_filters(programs, pid) && visit(programs, pid, true);
	if (directory && *directory && !tc_proc_has_variable(pid, TC_DIRECTORY_VARIABLE, directory))
		return false;
	return visit(programs, pid, true);
}

static bool adopt_if_young(struct tc_programs *programs, pid_t pid)
{
	return tc_proc_start_ticks(pid) >= programs->started_ticks && visit(programs, pid, false);
}

static bool each_process(struct tc_programs *programs,
			 bool (*action)(struct tc_programs *programs, pid_t pid))
{
	DIR *processes = opendir("/proc");
	const struct dirent *entry;
	bool found = false;

	if (!processes)
		return false;
	while ((entry = readdir(processes))) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		found |= pid && action(programs, pid);
	}
	closedir(processes);
	return found;
}

void tc_search_join_all(struct tc_programs *programs)
{
	/* One of a private keeper's pids is its command, which has yet to start. */
	if (programs->private && programs->pids.count < 2 && !programs->has_cgroup)
		return;
	for (int i = 0; i < ROUNDS_MAX && each_process(programs, join_if_wanted); i++)
		continue;
}

bool tc_search_adopt_all(struct tc_programs *programs)
{
	return programs->nr_images && each_process(programs, adopt_if_young);
}
