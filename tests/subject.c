// SPDX-License-Identifier: MIT
/* A program with known calls, for the tests of the keeper to build with `tracectl cc`. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED static __attribute__((noinline))

static volatile long sink;

static inline __attribute__((always_inline)) void folded(void)
{
	sink++;
}

TRACED void leaf(void)
{
	folded();
}

TRACED void work(long count)
{
	while (count--)
		leaf();
}

TRACED void *worker(void *count)
{
	prctl(PR_SET_NAME, "worker");
	work((long)count);
	return NULL;
}

TRACED void threads(long count, long calls)
{
	pthread_t thread;

	while (count--) {
		if (pthread_create(&thread, NULL, worker, (void *)calls))
			exit(1);
		pthread_join(thread, NULL);
	}
}

TRACED void forks(long count, long calls)
{
	while (count--) {
		if (!fork()) {
			work(calls);
			_exit(0);
		}
		wait(NULL);
	}
}

TRACED void die(int number)
{
	work(2);
	raise(number);
}

TRACED void save(void)
{
	const int fd = open("/dev/null", O_WRONLY);

	if (write(fd, "x", 1) != 1)
		exit(1);
	close(fd);
}

TRACED void *saver(void *unused)
{
	save();
	return unused;
}

/* Overwrites @bytes of this thread's ring from @offset on, and then leaves at once. */
TRACED void scribble(long offset, long bytes)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned int seed = offset + bytes;
	char line[512];

	work(5000);
	while (maps && fgets(line, sizeof(line), maps)) {
		char *ring = (char *)strtoul(line, NULL, 16);

		if (!strstr(line, "/memfd:tracecore") || strstr(line, "anchor"))
			continue;
		for (long i = offset; i < offset + bytes; i++)
			ring[i] = (char)rand_r(&seed);
		_exit(0);
	}
	exit(1);
}

/* Says whether leaf() starts with a call, as it does while its hook is on. */
static const char *hook_state(void)
{
	return *(const volatile uint8_t *)leaf == 0xe8 ? "on" : "off";
}

static void obey(const char *verb, long a, long b)
{
	pthread_t thread;

	if (!strcmp(verb, "work"))
		work(a);
	else if (!strcmp(verb, "threads"))
		threads(a, b);
	else if (!strcmp(verb, "forks"))
		forks(a, b);
	else if (!strcmp(verb, "die"))
		die((int)a);
	else if (!strcmp(verb, "scribble"))
		scribble(a, b);
	else if (!strcmp(verb, "save") && !pthread_create(&thread, NULL, saver, NULL))
		pthread_join(thread, NULL);
	else if (!strcmp(verb, "rename"))
		prctl(PR_SET_NAME, "renamed");
	else if (!strcmp(verb, "detach") && fork())
		_exit(0);
}

/* Obeys its arguments, "VERB [A [B]]", or else each such line of its input, which it answers. */
int main(int argc, char **argv)
{
	char line[64];

	if (argc > 1)
		obey(argv[1], argc > 2 ? strtol(argv[2], NULL, 10) : 0,
		     argc > 3 ? strtol(argv[3], NULL, 10) : 0);
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		char *rest = line + strcspn(line, " \n");
		const long a = strtol(rest, &rest, 10), b = strtol(rest, NULL, 10);

		line[strcspn(line, " \n")] = '\0';
		obey(line, a, b);
		puts(hook_state());
		fflush(stdout);
	}
	return 0;
}
