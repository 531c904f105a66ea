// SPDX-License-Identifier: MIT
/* The program that the tests of triggers trace. It carries out its arguments in turn. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tracecore/tracecore.h>

#define APART __attribute__((noinline))
#define CALLS 1000000
#define SLOW_US 300000

static volatile int sink;

static inline __attribute__((always_inline)) void folded(void)
{
	sink++;
}

static APART void stall(void)
{
	usleep(SLOW_US);
}

static APART void lookup(int slow)
{
	if (slow)
		stall();
	folded();
}

static APART void handle(int slow)
{
	lookup(slow);
}

static APART void serve(int slow_at)
{
	for (int i = 0; i < CALLS; i++)
		handle(i == slow_at);
}

static void *worker(void *unused)
{
	printf("%d\n", gettid());
	handle(1);
	return unused;
}

static APART void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
}

static APART void in_span(void)
{
	tracecore_begin("the batch");
	stall();
	tracecore_end();
}

static APART void carry_out(const char *word)
{
	if (!strcmp(word, "one-slow"))
		serve(CALLS / 2);
	else if (!strcmp(word, "all-quick"))
		serve(-1);
	else if (!strcmp(word, "slow"))
		handle(1);
	else if (!strcmp(word, "thread"))
		in_thread();
	else if (!strcmp(word, "span"))
		in_span();
	else if (!strcmp(word, "request"))
		tracecore_trigger("queue full");
	else if (!strcmp(word, "crash"))
		raise(SIGSEGV);
	else if (!strcmp(word, "terminate"))
		raise(SIGTERM);
	else
		tracecore_mark(word);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		carry_out(argv[i]);
	return 0;
}
