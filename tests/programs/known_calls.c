// SPDX-License-Identifier: MIT
/*
 * Makes known syscalls in a thread named "known", between two calls of getppid():
 *
 *   known_calls io        7 writes, 5 reads and an fsync
 *   known_calls migrate   a read that falls asleep on CPU 0 and wakes on CPU 1
 *   known_calls faults    64 first touches of a page
 *   known_calls odd       getpid through int $0x80, a syscall that does not exist, a signal
 *   known_calls many N    N calls of getuid
 *   known_calls family    one getsid each in this thread, a new thread and a child
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int ends[2];

static void pin(pid_t tid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(tid, sizeof(set), &set))
		err(1, "sched_setaffinity");
}

static void io(void)
{
	const int fd = memfd_create("known", 0);
	char byte = 'x';

	getppid();
	for (int i = 0; i < 7; i++)
		if (write(fd, &byte, 1) != 1)
			err(1, "write");
	for (int i = 0; i < 5; i++)
		if (pread(fd, &byte, 1, i) != 1)
			err(1, "pread");
	fsync(fd);
	getppid();
}

static void await_read(pid_t tid)
{
	char path[64], text[8] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	while (strncmp(text, "0 ", 2) != 0) {
		const int fd = open(path, O_RDONLY);

		if (read(fd, text, sizeof(text) - 1) < 0)
			err(1, "%s", path);
		close(fd);
		usleep(1000);
	}
}

static void *wake_elsewhere(void *unused)
{
	prctl(PR_SET_NAME, "waker");
	await_read(getpid());
	pin(getpid(), 1);
	usleep(50000);
	if (write(ends[1], "x", 1) != 1)
		err(1, "write");
	return unused;
}

static void migrate(void)
{
	pthread_t waker;
	char byte;

	pin(0, 0);
	if (pipe(ends) || pthread_create(&waker, NULL, wake_elsewhere, NULL))
		err(1, "pipe or thread");
	getppid();
	if (read(ends[0], &byte, 1) != 1)
		err(1, "read");
	getppid();
	pthread_join(waker, NULL);
}

static void faults(void)
{
	const size_t page = 4096, count = 64;
	volatile char *memory = mmap(NULL, count * page, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	getppid();
	for (size_t i = 0; i < count; i++)
		memory[i * page] = 1;
	getppid();
}

static void on_signal(int number)
{
	(void)number;
}

static void odd(void)
{
	const pid_t self = getpid();
	long result = 20; /* getpid in the i386 table */

	signal(SIGUSR1, on_signal);
	getppid();
	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	syscall(1000000);
	kill(self, SIGUSR1);
	getppid();
}

static void *one_getsid(void *unused)
{
	getsid(0);
	return unused;
}

static void family(void)
{
	pthread_t thread;

	getsid(0);
	pthread_create(&thread, NULL, one_getsid, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		getsid(0);
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	prctl(PR_SET_NAME, "known");
	if (!strcmp(mode, "io"))
		io();
	else if (!strcmp(mode, "migrate"))
		migrate();
	else if (!strcmp(mode, "faults"))
		faults();
	else if (!strcmp(mode, "odd"))
		odd();
	else if (!strcmp(mode, "family"))
		family();
	else if (!strcmp(mode, "many") && argc > 2)
		for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
			getuid();
	else
		errx(2, "unknown mode");
	return 0;
}
