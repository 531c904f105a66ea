// SPDX-License-Identifier: MIT
#include "capture/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/protocol.h"

#define STAT_START_FIELD 22

int tc_proc_open(pid_t pid, const char *name, int flags)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

FILE *tc_proc_fopen(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

static const char *after(const char *line, const char *key)
{
	return strncmp(line, key, strlen(key)) ? NULL : line + strlen(key);
}

static const char *skip_fields(const char *text, int count)
{
	while (count--) {
		text += strcspn(text, " \t");
		text += strspn(text, " \t");
	}
	return text;
}

static long field(const char *line, int index)
{
	return strtol(skip_fields(line, index), NULL, 10);
}

bool tc_proc_status(pid_t tid, struct tc_proc_status *status)
{
	FILE *file = tc_proc_fopen(tid, "status");
	char line[512];

	*status = (struct tc_proc_status){ .inner_tid = tid };
	if (!file)
		return false;
	while (!status->nr_threads && fgets(line, sizeof(line), file)) {
		if (after(line, "Tgid:")) {
			status->pid = (pid_t)field(line, 1);
		} else if (after(line, "PPid:")) {
			status->parent = (pid_t)field(line, 1);
		} else if (after(line, "Uid:")) {
			status->uid = field(line, 2);
		} else if (after(line, "Gid:")) {
			status->gid = field(line, 2);
		} else if (after(line, "NSpid:\t")) {
			status->inner_tid = (pid_t)field(strrchr(line, '\t'), 0);
			status->nested = strrchr(line, '\t') != strchr(line, '\t');
		} else if (after(line, "Threads:")) {
			status->nr_threads = field(line, 1);
		}
	}
	fclose(file);
	return status->nr_threads;
}

static bool read_text(pid_t pid, const char *name, char *text, size_t size)
{
	const int fd = tc_proc_open(pid, name, O_RDONLY);
	ssize_t length;

	if (fd < 0)
		return false;
	length = read(fd, text, size - 1);
	close(fd);
	if (length <= 0)
		return false;
	text[length] = '\0';
	return true;
}

uint64_t tc_proc_start_ticks(pid_t pid)
{
	char text[1024];
	/* The second field is the name, which may hold anything. */
	const char *name_end = read_text(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') :
									    NULL;

	return name_end ? field(name_end, STAT_START_FIELD - 2) : 0;
}

uint64_t tc_proc_now_ticks(void)
{
	const long hz = sysconf(_SC_CLK_TCK);
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * hz + now.tv_nsec / (1000000000 / hz);
}

ino_t tc_proc_namespace(pid_t pid, const char *kind)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

pid_t tc_proc_outer_tid(pid_t pid, pid_t inner_tid)
{
	struct dirent **entries;
	pid_t found = 0;
	char path[64];
	int count;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	count = scandir(path, &entries, NULL, NULL);
	if (count < 0)
		return 0;
	/* The thread that is asked for is nearly always the newest, which comes last. */
	while (count--) {
		const pid_t tid = (pid_t)field(entries[count]->d_name, 0);
		struct tc_proc_status status;

		if (!found && tid && tc_proc_status(tid, &status) && status.inner_tid == inner_tid)
			found = tid;
		free(entries[count]);
	}
	free((void *)entries);
	return found;
}

void tc_proc_thread_name(pid_t pid, pid_t tid, char *comm)
{
	char name[64], text[TRACECORE_COMM_SIZE + 1] = "";

	snprintf(name, sizeof(name), "task/%d/comm", tid);
	if (!read_text(pid, name, text, sizeof(text)) || !*text)
		return;
	text[strlen(text) - 1] = '\0';
	memcpy(comm, text, TRACECORE_COMM_SIZE);
}

bool tc_proc_next_mapping(FILE *maps, struct tc_mapping *mapping)
{
	char *line = NULL, *rest;
	size_t size = 0;
	const bool found = getline(&line, &size, maps) > 0;

	if (found) {
		line[strcspn(line, "\n")] = '\0';
		mapping->start = strtoull(line, &rest, 16);
		mapping->end = strtoull(rest + (*rest == '-'), NULL, 16);
		mapping->executable = strcspn(skip_fields(line, 1), "x ") == 2;
		mapping->offset = strtoull(skip_fields(line, 2), NULL, 16);
		mapping->inode = strtoull(skip_fields(line, 4), NULL, 10);
		snprintf(mapping->path, sizeof(mapping->path), "%s", skip_fields(line, 5));
	}
	free(line);
	return found;
}

bool tc_proc_find_mapping(pid_t pid, uint64_t address, struct tc_mapping *mapping)
{
	FILE *maps = tc_proc_fopen(pid, "maps");
	bool found = false;

	if (!maps)
		return false;
	while (!found && tc_proc_next_mapping(maps, mapping))
		found = mapping->start <= address && address < mapping->end;
	fclose(maps);
	return found;
}

size_t tc_proc_anchors(pid_t pid, uint64_t *addresses, size_t max)
{
	FILE *maps = tc_proc_fopen(pid, "maps");
	struct tc_mapping mapping;
	size_t count = 0;

	if (!maps)
		return 0;
	while (count < max && tc_proc_next_mapping(maps, &mapping)) {
		if (!strcmp(mapping.path, "/memfd:" TC_ANCHOR_NAME " (deleted)"))
			addresses[count++] = mapping.start;
	}
	fclose(maps);
	return count;
}

bool tc_proc_has_socket(pid_t pid, const char *address, size_t size)
{
	char wanted[TC_ADDRESS_SIZE + 2], line[512];
	bool found = false;
	FILE *sockets;

	if (!size || size > TC_ADDRESS_SIZE)
		return false;
	snprintf(wanted, sizeof(wanted), "%c%.*s\n", address[0] ?: '@', (int)size - 1, address + 1);
	sockets = tc_proc_fopen(pid, "net/unix");
	if (!sockets)
		return false;
	while (!found && fgets(line, sizeof(line), sockets))
		found = !strcmp(skip_fields(line, 7), wanted);
	fclose(sockets);
	return found;
}

bool tc_proc_has_variable(pid_t pid, const char *name, const char *value)
{
	FILE *environment = tc_proc_fopen(pid, "environ");
	bool found = false;
	char *entry = NULL;
	size_t size = 0;

	if (!environment)
		return false;
	while (!found && getdelim(&entry, &size, '\0', environment) > 0) {
		const char *rest = after(entry, name);

		found = rest && *rest == '=' && !strcmp(rest + 1, value);
	}
	free(entry);
	fclose(environment);
	return found;
}
