/* SPDX-License-Identifier: MIT */
/* What the targets for other tools' files share. */
#ifndef TC_TESTS_FUZZ_IMPORTS_H
#define TC_TESTS_FUZZ_IMPORTS_H

#include "fuzz.h"

/* Inputs name other files as descriptors under /proc/self/fd. This one is subject.S. */
#define FUZZ_SUBJECT_FD 200

/* Makes FUZZ_SUBJECT_FD stand for the subject, and returns its path. */
const char *fuzz_subject(void);
/* Makes descriptor @fd a file that holds @data. */
void fuzz_file_at(int fd, const void *data, size_t size);

/*
 * Each converts and decodes a file. If that works, it runs one more command, which the input's
 * @size chooses: all of them would spend most of the time on parsing the same file again.
 */
void fuzz_samples(const char *path, size_t size);
void fuzz_packets(const char *path, size_t size);

#endif /* TC_TESTS_FUZZ_IMPORTS_H */
