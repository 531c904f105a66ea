/* SPDX-License-Identifier: MIT */
/* How libraries tell their callers what went wrong. */
#ifndef TC_BASE_ERROR_H
#define TC_BASE_ERROR_H

#include <errno.h>

/* One line that names the cause and the fix. It may hold users' text: escape it to print it. */
struct tc_error {
	char message[1024];
};

void tc_error_set(struct tc_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Sets the message, then ": " and errno's text. Returns errno. */
int tc_error_set_errno(struct tc_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline int tc_error_negate(int code)
{
	return code > 0 ? -code : -1;
}

/* Each sets the message and yields a negative code: return tc_fail(error, -EINVAL, "...", ...); */
#define tc_fail(error, code, ...) (tc_error_set(error, __VA_ARGS__), (code))
#define tc_fail_errno(error, ...) tc_error_negate(tc_error_set_errno(error, __VA_ARGS__))
#define tc_fail_memory(error) tc_fail(error, -ENOMEM, "out of memory")

#endif /* TC_BASE_ERROR_H */
