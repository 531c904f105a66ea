// SPDX-License-Identifier: MIT
/* Built with -foptimize-sibling-calls, and by clang with -DMUSTTAIL instead. */
#include <sched.h>
#include <unistd.h>

#include "scenario.h"

#ifdef MUSTTAIL
#define TAIL __attribute__((musttail))
#else
#define TAIL
#endif

CALL int last(int x)
{
	return x + 1;
}

CALL int middle(int x)
{
	TAIL return last(2 * x);
}

int (*volatile by_pointer[2])(int) = { middle, middle };

CALL int first(int x)
{
	TAIL return by_pointer[x & 1](x + 3);
}

CALL int out(int microseconds)
{
	return usleep(microseconds);
}

CALL int into_out(int microseconds)
{
	TAIL return out(microseconds);
}

CALL void chain(void)
{
	CHECK(first(4) == 15);
	/* From one site and one stack pointer: the second call is no callee of the first. */
	for (volatile int i = 0; i < 2; i++)
		CHECK(into_out(1) == 0);
}

CALL int leg_c(int pause)
{
	usleep(pause);
	return 3;
}

CALL int leg_b(int pause)
{
	usleep(pause);
	return leg_c(pause);
}

CALL int leg_a(int pause)
{
	usleep(pause);
	return leg_b(pause);
}

CALL void legs(void)
{
	CHECK(leg_a(30000) == 3);
}

/* Outlasts the TSC's low half on any CPU of 2 GHz or more, and changes CPU if it can. */
CALL int wander(int x)
{
	const int here = sched_getcpu();
	static cpu_set_t set; /* a local would rule the tail call out */

	sched_getaffinity(0, sizeof(set), &set);
	CPU_CLR(here, &set);
	sched_setaffinity(0, sizeof(set), &set);
	usleep(2200000);
	return last(x);
}

CALL void wandering(void)
{
	CHECK(wander(1) == 2);
}

long pong(long n);

CALL long ping(long n)
{
	if (!n)
		return 7;
	TAIL return pong(n - 1);
}

CALL long pong(long n)
{
	TAIL return ping(n);
}

CALL void endless(void)
{
	CHECK(ping(100000) == 7);
}

int plugin_entry(int x);

CALL int to_library(int x)
{
	TAIL return plugin_entry(x);
}

/* The first call finds the PLT entry unbound. */
CALL void through_plt(void)
{
	CHECK(to_library(1) == 4);
	CHECK(to_library(2) == 6);
}

MAIN({ "chain", chain }, { "legs", legs }, { "wandering", wandering }, { "endless", endless },
     { "plt", through_plt })
