/* SPDX-License-Identifier: MIT */
/* How many words of arguments kernel functions take on the stack, according to BTF. */
#ifndef TC_SYMBOLS_ARGUMENTS_H
#define TC_SYMBOLS_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>

#define TC_BTF_DIRECTORY "/sys/kernel/btf"

#define TC_ARGUMENTS_UNKNOWN (-1) /* no prototype, or several that disagree */
#define TC_ARGUMENTS_VARIADIC (-2)

struct tc_arguments {
	const char *module; /* "" for the kernel itself */
	const char *name;
	int stack_words; /* out: a count, or TC_ARGUMENTS_* */
	unsigned int nr_prototypes;
};

/* Orders by module, then name. */
int tc_arguments_compare(const void *a, const void *b);

/*
 * Fills in @functions, which are sorted by tc_arguments_compare() and distinct.
 * Returns false, with all of them unknown, if @directory has no BTF for the kernel.
 */
bool tc_arguments_count(const char *directory, struct tc_arguments *functions, size_t count);

#endif /* TC_SYMBOLS_ARGUMENTS_H */
