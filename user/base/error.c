// SPDX-License-Identifier: MIT
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tc_error_set(struct tc_error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
}

int tc_error_set_errno(struct tc_error *error, const char *format, ...)
{
	const int code = errno;
	size_t length;
	va_list args;

	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	length = strlen(error->message);
	snprintf(error->message + length, sizeof(error->message) - length, ": %s", strerror(code));
	return code;
}
