// SPDX-License-Identifier: MIT
/* 20,000 calls of handle, each of which calls parse. The last also sleeps 20 ms in flush. */
#include <unistd.h>

#define TRACED __attribute__((noinline))

static TRACED void parse(void)
{
	__asm__ volatile("");
}

static TRACED void flush(useconds_t us)
{
	usleep(us);
}

static TRACED void panic(void)
{
	_exit(1);
}

static TRACED void handle(int left)
{
	parse();
	if (!left)
		flush(20000);
}

static TRACED void setup(void)
{
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	if (argc > 1 && *argv[1])
		panic();
	setup();
	for (int left = 19999; left >= 0; left--)
		handle(left);
	return 0;
}
