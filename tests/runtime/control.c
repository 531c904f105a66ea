// SPDX-License-Identifier: MIT
/* Ways to leave a function other than by returning, and to enter one other than by a call. */
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

static sigjmp_buf landing;
static volatile long handled;

CALL void leaf(void)
{
	NOT_TAIL();
}

CALL int nap(void)
{
	return usleep(150000);
}

CALL void napping(void)
{
	CHECK(nap() == 0);
}

CALL void thrower(void)
{
	siglongjmp(landing, 1);
}

CALL void passer(void)
{
	thrower();
}

CALL void catcher(void)
{
	if (!sigsetjmp(landing, 1))
		passer();
	leaf();
	usleep(100000);
}

CALL void jumping(void)
{
	catcher();
	leaf();
}

CALL void in_handler(void)
{
	handled++;
}

CALL void handler(int number)
{
	in_handler();
	if (number == SIGUSR2)
		siglongjmp(landing, 1);
}

/* Most of the loop's time is in the hooks, so that is where the signals land. */
CALL void storm(void)
{
	const struct itimerval often = { { 0, 100 }, { 0, 100 } }, never = { { 0 }, { 0 } };
	long calls = 0;

	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &often, NULL);
	for (; handled < 1000 && calls < 3000000; calls++)
		leaf();
	setitimer(ITIMER_REAL, &never, NULL);
	printf("%ld %ld\n", calls, handled);
}

CALL void interrupted(int number)
{
	CHECK(raise(number) == 0);
	leaf();
}

/* The signal stack is in this frame, and so above the frames that the handler interrupts. */
CALL void signal_stack(void)
{
	char memory[1 << 16];
	const stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };
	const struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };

	CHECK(!sigaltstack(&stack, NULL));
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	interrupted(SIGUSR1);
	if (!sigsetjmp(landing, 1))
		interrupted(SIGUSR2);
	leaf();
}

static ucontext_t contexts[3];
static char stacks[2][1 << 16];

CALL void yield(int self)
{
	swapcontext(&contexts[self], &contexts[2]);
	NOT_TAIL();
}

CALL void coroutine(int self)
{
	for (int i = 0; i < 50; i++) {
		leaf();
		yield(self);
	}
}

CALL void resume(int which)
{
	swapcontext(&contexts[2], &contexts[which]);
	NOT_TAIL();
}

CALL void coroutines(void)
{
	for (int i = 0; i < 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){ .ss_sp = stacks[i],
						  .ss_size = sizeof(stacks[i]) };
		contexts[i].uc_link = &contexts[2];
		makecontext(&contexts[i], (void (*)(void))coroutine, 1, i);
	}
	for (int i = 0; i < 102; i++)
		resume(i & 1);
}

CALL long recurse(long depth)
{
	long below = depth > 1 ? recurse(depth - 1) : 0;

	__asm__ volatile("" : "+r"(below));
	return below + 1;
}

CALL void deep(void)
{
	CHECK(recurse(70000) == 70000);
	leaf();
}

MAIN({ "napping", napping }, { "jumping", jumping }, { "storm", storm },
     { "signal-stack", signal_stack }, { "coroutines", coroutines }, { "deep", deep })
