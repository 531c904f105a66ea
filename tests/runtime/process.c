// SPDX-License-Identifier: MIT
/* Threads, children and libraries. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

CALL void step(void)
{
	NOT_TAIL();
}

CALL void steps(int count)
{
	while (count--)
		step();
}

CALL void in_child(void)
{
	NOT_TAIL();
}

CALL void farewell(void *value)
{
	CHECK(value);
}

static pthread_key_t key;

CALL void *worker(void *value)
{
	pthread_setspecific(key, &key);
	steps(5000);
	return value;
}

CALL void threads(void)
{
	pthread_t all[3];

	pthread_key_create(&key, farewell);
	for (int i = 0; i < 3; i++)
		CHECK(!pthread_create(&all[i], NULL, worker, NULL));
	for (int i = 0; i < 3; i++)
		pthread_join(all[i], NULL);
}

CALL void reap(long child)
{
	int status;

	CHECK(waitpid(child, &status, __WALL) == child && status == 0);
}

CALL void three_steps(void)
{
	steps(3);
}

/* One step here, 2 after fork(), 3 after the bare syscall, 3 after exec, then 4 here. */
CALL void forks(void)
{
	long child;

	steps(1);
	child = fork();
	if (!child) {
		steps(2);
		_exit(0);
	}
	reap(child);
	child = syscall(SYS_fork);
	if (!child) {
		steps(3);
		execl("/proc/self/exe", "again", "three-steps", NULL);
		_exit(1);
	}
	reap(child);
	steps(4);
}

CALL int cloned(void *unused)
{
	for (int i = 0; i < 100000; i++)
		in_child();
	return unused != NULL;
}

/* Children that share this thread's memory and thread pointer, one of them concurrently. */
CALL void sharing(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	long child = vfork();

	if (!child) {
		in_child(); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
	reap(child);
	child = clone(cloned, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	steps(20000);
	reap(child);
}

CALL void daemon_like(void)
{
	CHECK(open("/dev/null", O_RDONLY) >= 0);
	closefrom(3);
	threads();
	/* Nothing of the runtime's is open, to take a number that the program expects. */
	CHECK(open("/dev/null", O_RDONLY) == 3);
	CHECK(open("/dev/null", O_RDONLY) == 4);
}

CALL void plugins(void)
{
	for (int i = 0; i < 20; i++) {
		void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);

		CHECK(library);
		CHECK(((int (*)(int))dlsym(library, "plugin_entry"))(i) == 2 * i + 2);
		CHECK(!dlclose(library));
		CHECK(!dlopen(getenv("PLUGIN"), RTLD_NOW | RTLD_NOLOAD));
	}
}

MAIN({ "threads", threads }, { "forks", forks }, { "three-steps", three_steps },
     { "sharing", sharing }, { "daemon", daemon_like }, { "plugins", plugins })
