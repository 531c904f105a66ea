/* SPDX-License-Identifier: MIT */
/*
 * A trace without the sizes, checksums and compression that would keep a fuzzer out. Each chunk is
 * "TCCK", a short header, and its content. A chunk of type WORD holds one block as it is in a ring.
 */
#ifndef TC_TESTS_FUZZ_UNSEALED_H
#define TC_TESTS_FUZZ_UNSEALED_H

#include <stdio.h>

#include "fuzz.h"
#include "trace/format.h"

#define FUZZ_CHUNK_START "TCCK"
#define FUZZ_CHUNK_WORDS TC_FOURCC('W', 'O', 'R', 'D')

struct fuzz_chunk {
	uint32_t type;
	uint32_t subject;
	uint16_t plain_size;
	uint8_t flags;
	uint8_t skipped; /* ordinals */
};

/* @path is a sound trace. With @as_words, its BLKS chunks become WORD chunks. */
void fuzz_unseal(FILE *out, const char *path, bool as_words);

/* Makes a trace file of any bytes. */
void fuzz_seal(FILE *out, struct fuzz_bytes unsealed);

/*
 * Changes a ring, a block's header or a whole record, which changing bytes seldom achieves. Returns
 * the new size, up to @room, or 0 if it found nothing to change.
 */
size_t fuzz_mutate_unsealed(uint8_t *data, size_t size, size_t room, unsigned int *seed);

#endif /* TC_TESTS_FUZZ_UNSEALED_H */
