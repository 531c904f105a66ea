/* SPDX-License-Identifier: MIT */
/* The running kernel's functions, as /proc/kallsyms lists them. */
#ifndef TC_SYMBOLS_KALLSYMS_H
#define TC_SYMBOLS_KALLSYMS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define TC_KALLSYMS_PATH "/proc/kallsyms"

struct tc_kallsym {
	uint64_t address;   /* 0 if the kernel hides it */
	const char *name;   /* as in the source: "foo" for foo.isra.0 */
	const char *module; /* "" in the kernel itself */
	bool clone;	    /* the compiler's variant of @name, whose arguments may differ */
};

/* Returns 0 to go on. @symbol lives until it returns. */
typedef int tc_kallsyms_visit(const struct tc_kallsym *symbol, void *context);

/*
 * Visits each function's entry, but not its padding or its cold part.
 * Returns the first nonzero result of @visit, 0, or an error.
 */
int tc_kallsyms_each(const char *path, tc_kallsyms_visit *visit, void *context,
		     struct tc_error *error);
/* The same, and cold parts too, under their function's name. */
int tc_kallsyms_each_part(const char *path, tc_kallsyms_visit *visit, void *context,
			  struct tc_error *error);

#endif /* TC_SYMBOLS_KALLSYMS_H */
