/* SPDX-License-Identifier: MIT */
/* Each program here is a table of scenarios that check their own results. argv[1] picks one. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that stays one, and whose calls the compiler does not merge or drop. */
#define CALL __attribute__((noinline, weak))
/* Keeps the call before it from being a tail call. */
#define NOT_TAIL() __asm__ volatile("")

#define CHECK(condition)                                                            \
	do {                                                                        \
		if (!(condition)) {                                                 \
			fprintf(stderr, "line %d: not %s\n", __LINE__, #condition); \
			exit(1);                                                    \
		}                                                                   \
	} while (0)

struct scenario {
	const char *name;
	void (*run)(void);
};

#define MAIN(...)                                                                   \
	int main(int argc, char **argv)                                             \
	{                                                                           \
		static const struct scenario all[] = { __VA_ARGS__ };               \
                                                                                    \
		for (size_t i = 0; argc > 1 && i < sizeof(all) / sizeof(*all); i++) \
			if (!strcmp(argv[1], all[i].name)) {                        \
				all[i].run();                                       \
				return 0;                                           \
			}                                                           \
		return 2;                                                           \
	}

#endif /* SCENARIO_H */
