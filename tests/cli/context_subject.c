// SPDX-License-Identifier: MIT
/* Inlining, recursion, tail calls, indirect calls and callbacks from libc, for profiles. */
#include <setjmp.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

static volatile unsigned int sink;
static jmp_buf escape;

static APART unsigned int leaf(unsigned int n)
{
	for (unsigned int i = 0; i < n % 4; i++)
		sink += i;
	return sink;
}

INLINED unsigned int inner(unsigned int n)
{
	return n & 1 ? leaf(n) + 1 : leaf(n + 1) * leaf(n + 2);
}

INLINED unsigned int outer(unsigned int n)
{
	sink += inner(n);
	return n % 3 ? inner(n / 3) : 0;
}

static APART unsigned int by_tail(unsigned int n)
{
	sink++;
	return leaf(n + 5);
}

static APART unsigned int tree(unsigned int n)
{
	return n < 2 ? by_tail(n) : (tree(n - 1) ^ sink) * tree(n - 2) + sink;
}

static unsigned int pong(unsigned int n);

static APART unsigned int ping(unsigned int n)
{
	if (!n && sink % 2)
		longjmp(escape, 1);
	return n ? pong(n - 1) / (sink | 1) : outer(sink);
}

static APART unsigned int pong(unsigned int n)
{
	return ping(n) / (sink | 1);
}

static int compare(const void *a, const void *b)
{
	sink += outer(*(const unsigned int *)a);
	return *(const int *)a - *(const int *)b;
}

static APART void turn(unsigned int n)
{
	static unsigned int (*const volatile table[])(unsigned int) = { leaf, by_tail, tree };
	unsigned int values[5];

	for (unsigned int i = 0; i < 5; i++)
		values[i] = (n + i) * 2654435761U >> 20;
	qsort(values, 5, sizeof(values[0]), compare);
	sink += table[n % 3](n % 7) + outer(n);
	if (!setjmp(escape))
		sink += ping(n % 6);
}

int main(void)
{
	for (unsigned int n = 0; n < 2000; n++)
		turn(n);
	return 0;
}
