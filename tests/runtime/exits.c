// SPDX-License-Identifier: MIT
/* A thread's first event where it is least welcome, and code that runs after the destructors. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <tracecore/tracecore.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

#define THREADS 50

void __libc_free(void *memory); /* NOLINT(bugprone-reserved-identifier) */

/* glibc calls this in every thread, after the last of its keys' destructors. */
CALL void free(void *ptr)
{
	__libc_free(ptr);
}

CALL void step(void)
{
	NOT_TAIL();
}

static int count_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "tracecore-ring");
	fclose(maps);
	return count;
}

static void run_thread(void *(*start)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, start, argument));
	CHECK(!pthread_join(thread, NULL));
}

static pthread_key_t key;

CALL void farewell(void *value)
{
	CHECK(value);
}

static void *set_key(void *value)
{
	pthread_setspecific(key, value);
	return NULL;
}

/* What is traced decides when each thread's first event comes. Every third sets no key. */
CALL void brief_threads(void)
{
	CHECK(!pthread_key_create(&key, farewell));
	for (int i = 0; i < 3 * THREADS; i++)
		run_thread(set_key, i % 3 ? &key : NULL);
	/* This thread's and the last one's. */
	CHECK(count_rings() <= 2);
}

static void *on_painted_stack(void *unused)
{
	static char stack[1 << 15];
	ucontext_t here, there;
	size_t untouched = 0;

	memset(stack, 'p', sizeof(stack));
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, step, 0);
	swapcontext(&here, &there);
	while (stack[untouched] == 'p')
		untouched++;
	printf("%zu\n", sizeof(stack) - untouched);
	return unused;
}

CALL void stack_use(void)
{
	run_thread(on_painted_stack, NULL);
}

static ssize_t load_and_call(void *entry, const char *bytes, size_t size)
{
	char large[4096];

	snprintf(large, sizeof(large), "%s-large", getenv("PLUGIN"));
	if (!dlopen(large, RTLD_NOW) || ((int (*)(int))entry)(*bytes) != 2 * *bytes + 2)
		_exit(1);
	return (ssize_t)size;
}

/* exit() flushes streams after it has run the libraries' destructors, and unmaps nothing. */
CALL void late_load(void)
{
	void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);

	CHECK(library);
	fputc('x', fopencookie(dlsym(library, "plugin_entry"), "w",
			       (cookie_io_functions_t){ .write = load_and_call }));
}

static void *call_both(void *entry)
{
	step();
	CHECK(((int (*)(int))entry)(1) == 4);
	step();
	return NULL;
}

/* The library gets a runtime and a libc of its own, whose first key is this one's too. */
CALL void namespaces(void)
{
	void *library = dlmopen(LM_ID_NEWLM, getenv("PLUGIN"), RTLD_NOW);

	CHECK(library);
	for (int i = 0; i < 3; i++)
		run_thread(call_both, dlsym(library, "plugin_entry"));
}

static sigjmp_buf landing;
static volatile int jumps;

static void jump_out(int number)
{
	jumps++;
	siglongjmp(landing, number);
}

/* Most of the loop's time goes on messages to the keeper. */
CALL void interrupted_messages(void)
{
	const struct itimerval soon = { .it_value = { 0, 200 } };

	closefrom(3);
	signal(SIGALRM, jump_out);
	sigsetjmp(landing, 1);
	if (jumps < 30) {
		setitimer(ITIMER_REAL, &soon, NULL);
		for (;;)
			tracecore_trigger("again");
	}
	CHECK(open("/dev/null", O_RDONLY) == 3);
}

MAIN({ "brief-threads", brief_threads }, { "stack-use", stack_use }, { "late-load", late_load },
     { "namespaces", namespaces }, { "interrupted-messages", interrupted_messages })
