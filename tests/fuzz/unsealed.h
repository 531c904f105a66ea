/* SPDX-License-Identifier: MIT */
/*
 * A trace without the sizes, checksums and compression that would keep a fuzzer out. Each chunk is
 * "TCCK", a short header, and its content. A chunk of type WORD holds one block as it is in a ring.
 */
#ifndef TC_TESTS_FUZZ_UNSEALED_H
#define TC_TESTS_FUZZ_UNSEALED_H

#include <stdio.h>

#include "fuzz.h"

/* @path is a sound trace. With @as_words, its BLKS chunks become WORD chunks. */
void fuzz_unseal(FILE *out, const char *path, bool as_words);

/* Makes a trace file of any bytes. */
void fuzz_seal(FILE *out, struct fuzz_bytes unsealed);

#endif /* TC_TESTS_FUZZ_UNSEALED_H */
