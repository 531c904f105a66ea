// SPDX-License-Identifier: MIT
/*
 * usage: probed_calls known|deep|slow|child
 *
 * A program without instrumentation, whose calls of probed_*() are known.
 */
#include <sched.h>
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLED static __attribute__((noinline))
/* Keeps the call before it from becoming a jump, and a function from being merged or dropped. */
#define STAY(mark) __asm__ volatile("# " mark ::: "memory")

static jmp_buf target;

CALLED void probed_leaf(void)
{
	getppid();
	STAY("leaf");
}

CALLED void probed_move(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
	STAY("move");
}

CALLED void probed_recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth > 1)
		probed_recurse(depth - 1);
	STAY("recurse");
}

CALLED void probed_jump(void)
{
	longjmp(target, 1);
}

CALLED void probed_catch(void)
{
	if (!setjmp(target))
		probed_jump();
	probed_leaf();
	STAY("catch");
}

CALLED void probed_sleep(void)
{
	usleep(300000);
	STAY("sleep");
}

void probed_tail(void (*next)(void));
__asm__(".pushsection .text\n"
	".type probed_tail, @function\n"
	"probed_tail: mov %rdi, %rax\n"
	"	jmp *%rax\n"
	".size probed_tail, . - probed_tail\n"
	".popsection");

CALLED void probed_outer(void)
{
	probed_move(0);
	probed_leaf();
	probed_move(1);
	probed_recurse(3);
	probed_catch();
	probed_tail(probed_leaf);
	STAY("outer");
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	if (!strcmp(mode, "known")) {
		probed_outer();
	} else if (!strcmp(mode, "deep")) {
		probed_recurse(70);
	} else if (!strcmp(mode, "slow")) {
		for (int i = 0; i < 20; i++)
			probed_recurse(1);
		probed_sleep();
	} else if (!strcmp(mode, "child")) {
		if (!fork())
			probed_leaf();
		wait(NULL);
	} else {
		return 2;
	}
	return 0;
}
