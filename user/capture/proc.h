/* SPDX-License-Identifier: MIT */
/* What /proc says about a process. Any of it may be gone by the next call. */
#ifndef TC_CAPTURE_PROC_H
#define TC_CAPTURE_PROC_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct tc_proc_status {
	pid_t pid, parent;
	pid_t inner_tid; /* in its own pid namespace */
	bool nested;	 /* which is below ours */
	uid_t uid;
	gid_t gid;
	unsigned int nr_threads;
};

struct tc_mapping {
	uint64_t start, end;
	uint64_t offset;
	bool executable;
	ino_t inode;
	char path[PATH_MAX];
};

/* Opens /proc/PID/@name. Returns -1 with errno set. */
int tc_proc_open(pid_t pid, const char *name, int flags);
FILE *tc_proc_fopen(pid_t pid, const char *name);

bool tc_proc_status(pid_t tid, struct tc_proc_status *status);
/* In clock ticks since boot; 0 if it has gone. */
uint64_t tc_proc_start_ticks(pid_t pid);
uint64_t tc_proc_now_ticks(void);
/* Identifies its namespace of @kind, such as "net"; 0 if that is not ours to know. */
ino_t tc_proc_namespace(pid_t pid, const char *kind);
/* What we call the thread that its own process calls @inner_tid; 0 if there is none. */
pid_t tc_proc_outer_tid(pid_t pid, pid_t inner_tid);
/* Leaves the 16 bytes at @comm alone if the thread has gone. */
void tc_proc_thread_name(pid_t pid, pid_t tid, char *comm);

/* Reads the next line of a process's maps. */
bool tc_proc_next_mapping(FILE *maps, struct tc_mapping *mapping);
bool tc_proc_find_mapping(pid_t pid, uint64_t address, struct tc_mapping *mapping);
/* Stores the addresses of up to @max runtimes' anchors, and returns how many. */
size_t tc_proc_anchors(pid_t pid, uint64_t *addresses, size_t max);

/* Whether a socket in its network namespace is bound to the sun_path of @size bytes. */
bool tc_proc_has_socket(pid_t pid, const char *address, size_t size);
/* Whether it was started with @name set to @value. */
bool tc_proc_has_variable(pid_t pid, const char *name, const char *value);

#endif /* TC_CAPTURE_PROC_H */
