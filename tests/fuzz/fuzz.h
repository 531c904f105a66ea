/* SPDX-License-Identifier: MIT */
/* What a fuzz target defines, and what it may use. */
#ifndef TC_TESTS_FUZZ_H
#define TC_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

#include "cli/commands.h"

/* Each target defines this. It returns 0, and fails by crashing. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A target may define this, to make first inputs and pass each to fuzz_seed(). */
void fuzz_make_seeds(void) __attribute__((weak));
void fuzz_seed(const char *name, const void *data, size_t size);

#define fuzz_assert(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
void fuzz_fail(const char *file, int line, const char *condition) __attribute__((noreturn));

/* A file in memory that holds @data, to be closed by the caller. */
struct fuzz_file {
	int fd;
	char path[32];
};

struct fuzz_file fuzz_file(const void *data, size_t size);

/* All of a file, to be freed by the caller. */
uint8_t *fuzz_read(const char *path, size_t *size);

/* A copy that ends with a NUL, to be freed by the caller. */
char *fuzz_string(const void *data, size_t size);

struct fuzz_bytes {
	const uint8_t *data;
	size_t size;
};

/* Takes what comes before the next @separator, which survives mutation better than a length. */
bool fuzz_split(struct fuzz_bytes *rest, const char *separator, struct fuzz_bytes *piece);
/* Takes @size bytes, into @data unless that is NULL. Those that are missing are zero. */
void fuzz_take(struct fuzz_bytes *rest, void *data, size_t size);

#define FUZZ_ARGUMENTS_MAX 16

/*
 * Runs a tracectl command in this process, and returns its exit status. The arguments end with
 * NULL and must be valid usage. What it prints is dropped, unless FUZZ_VERBOSE is set.
 */
int fuzz_tracectl(const struct tc_command *command, ...) __attribute__((sentinel));
int fuzz_tracectl_list(const struct tc_command *command, const char *const *arguments);

#endif /* TC_TESTS_FUZZ_H */
