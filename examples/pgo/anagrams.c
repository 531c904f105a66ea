// SPDX-License-Identifier: MIT
/*
 * A subject for profile-guided builds, with loops and lopsided branches: counts the numbers whose
 * double has the same digits, as 125874 and 251748 do.
 */
#include <stdbool.h>
#include <stdio.h>

#define LIMIT 10000000

static __attribute__((noinline)) bool same_digits(unsigned int a, unsigned int b)
{
	int balance[10] = { 0 };

	for (; a; a /= 10)
		balance[a % 10]++;
	for (; b; b /= 10)
		balance[b % 10]--;
	for (int digit = 0; digit < 10; digit++)
		if (balance[digit])
			return false;
	return true;
}

int main(void)
{
	unsigned int count = 0;

	for (unsigned int n = 1; n < LIMIT; n++)
		count += same_digits(n, 2 * n);
	printf("%u found\n", count);
	return 0;
}
