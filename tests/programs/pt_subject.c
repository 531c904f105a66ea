// SPDX-License-Identifier: MIT
/*
 * pt_subject [ROUNDS]: the ways in which optimised code enters and leaves functions. Each round
 * (one by default) makes these calls:
 *
 *   one_round 1
 *   fib 177                       recursion
 *   chain_a, chain_b, chain_c 5   each tail-calls the next
 *   parse 4, strtol 4             through the PLT
 *   each 1, visit 8               through a pointer
 *   search 1, compare 6           called back by libc's lfind
 *   attempt 3, dive 15, landed 3  five dives deep, longjmp returns to attempt, which calls landed
 *   ask_kernel 2                  a system call
 */
#include <search.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT static __attribute__((noinline, used))
#else
#define KEPT static __attribute__((noipa))
#endif

/* After a call, this keeps it from being a tail call or a loop. */
#define STAY() __asm__ volatile("" ::: "memory")

static const int numbers[] = { 2, 3, 5, 7, 11, 13, 17, 19 };
static volatile long sink;
static jmp_buf escape;

KEPT long fib(long n)
{
	long sum = n < 2 ? n : fib(n - 1) + fib(n - 2);

	STAY();
	return sum;
}

KEPT void chain_c(long n)
{
	sink += n;
}

KEPT void chain_b(long n)
{
	chain_c(n * 3);
}

KEPT void chain_a(long n)
{
	chain_b(n + 1);
}

KEPT void parse(const char *text)
{
	sink += strtol(text, NULL, 10);
}

KEPT void visit(int n)
{
	sink += n;
}

KEPT void each(void (*callback)(int n))
{
	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
		callback(numbers[i]);
	STAY();
}

KEPT int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEPT void search(int key)
{
	size_t count = sizeof(numbers) / sizeof(numbers[0]);

	sink += !lfind(&key, numbers, &count, sizeof(key), compare);
}

KEPT void dive(int depth)
{
	if (depth == 1)
		longjmp(escape, 1);
	if (depth > 1)
		dive(depth - 1);
	STAY();
}

KEPT void landed(void)
{
	sink++;
}

KEPT void attempt(void)
{
	if (setjmp(escape))
		landed();
	else
		dive(5);
	STAY();
}

KEPT void ask_kernel(void)
{
	sink += getppid();
}

KEPT void one_round(void)
{
	sink += fib(10);
	for (int i = 0; i < 5; i++)
		chain_a(i);
	for (int i = 0; i < 4; i++)
		parse("12345");
	each(visit);
	search(13);
	for (int i = 0; i < 3; i++)
		attempt();
	ask_kernel();
	ask_kernel();
	STAY();
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? (long)strtoul(argv[1], NULL, 10) : 1; left > 0; left--)
		one_round();
	return 0;
}
