/* SPDX-License-Identifier: MIT */
/* The kernel's compiler macros, for its ring writer in a test. */
#ifndef TC_SHIM_COMPILER_H
#define TC_SHIM_COMPILER_H

#include <stdbool.h>
#include <sys/cdefs.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define WRITE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

#endif /* TC_SHIM_COMPILER_H */
