// SPDX-License-Identifier: MIT
#include "unsealed.h"

#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

#include "trace/columns.h"

#define BLOCK_WORDS_MAX 0xffff
#define NR_COUNTERS 64

static void put_header(FILE *out, struct fuzz_chunk header)
{
	fputs(FUZZ_CHUNK_START, out);
	fwrite(&header, sizeof(header), 1, out);
}

static void put_words(FILE *out, const struct tc_chunk *chunk, const uint8_t *plain,
		      const uint8_t *columns)
{
	static uint64_t words[BLOCK_WORDS_MAX];
	struct tc_file_blocks blocks;
	struct tc_joiner joiner;
	int count;

	memcpy(&blocks, plain, sizeof(blocks));
	fuzz_assert(tc_joiner_start(&joiner, &blocks, columns, chunk->unpacked_size));
	while ((count = tc_joiner_next(&joiner))) {
		fuzz_assert(count > 0 && tc_joiner_fill(&joiner, words));
		put_header(out, (struct fuzz_chunk){ .type = FUZZ_CHUNK_WORDS,
						     .subject = chunk->subject });
		fwrite(words, sizeof(*words), count, out);
	}
}

void fuzz_unseal(FILE *out, const char *path, bool as_words)
{
	struct tc_chunk chunk;
	size_t size;
	uint8_t *file = fuzz_read(path, &size);

	for (size_t at = sizeof(struct tc_file_header); at < size;
	     at += sizeof(chunk) + chunk.size) {
		const uint8_t *plain = file + at + sizeof(chunk);
		uint8_t *content;

		memcpy(&chunk, file + at, sizeof(chunk));
		content = malloc(chunk.unpacked_size + 1);
		fuzz_assert(content);
		fuzz_assert(ZSTD_decompress(content, chunk.unpacked_size, plain + chunk.plain_size,
					    chunk.size - chunk.plain_size) == chunk.unpacked_size);
		if (as_words && chunk.type == TC_CHUNK_BLOCKS) {
			put_words(out, &chunk, plain, content);
		} else {
			put_header(out, (struct fuzz_chunk){ chunk.type, chunk.subject,
							     chunk.plain_size, chunk.flags, 0 });
			fwrite(plain, 1, chunk.plain_size, out);
			fwrite(content, 1, chunk.unpacked_size, out);
		}
		free(content);
	}
	free(file);
}

static void put_chunk(FILE *out, struct tc_chunk *chunk, struct fuzz_bytes content)
{
	const size_t room = chunk->plain_size + ZSTD_compressBound(content.size);
	uint8_t *body = malloc(room);
	static ZSTD_CCtx *zstd;
	size_t packed;

	zstd = zstd ?: ZSTD_createCCtx();
	fuzz_assert(body && zstd);
	fuzz_take(&content, body, chunk->plain_size);
	packed = ZSTD_compressCCtx(zstd, body + chunk->plain_size, room - chunk->plain_size,
				   content.data, content.size, ZSTD_minCLevel());
	fuzz_assert(!ZSTD_isError(packed));
	chunk->size = chunk->plain_size + packed;
	chunk->unpacked_size = content.size;
	chunk->body_check = XXH3_64bits(body, chunk->size);
	chunk->header_check = tc_chunk_header_check(chunk);
	fwrite(chunk, sizeof(*chunk), 1, out);
	fwrite(body, 1, chunk->size, out);
	free(body);
}

/* The block's position is set to what the piece holds, so that records can come and go. */
static void put_block(FILE *out, struct tc_chunk *chunk, struct fuzz_bytes piece)
{
	const size_t count = MIN(MAX(piece.size / 8, TRACECORE_HEADER_WORDS), BLOCK_WORDS_MAX);
	struct tracecore_block *block = malloc(count * 8);
	uint8_t *content = malloc(sizeof(struct tc_file_blocks) + TC_NR_COLUMNS * count * 8), *end;
	struct tc_file_blocks blocks = { 0 };
	struct tc_columns columns = { 0 };

	fuzz_assert(block && content);
	fuzz_take(&piece, block, count * 8);
	block->state += count - tracecore_state_words(block->state);
	fuzz_assert(!tc_columns_split(&columns, (const uint64_t *)block, count));
	blocks.first = *block;
	end = content + sizeof(blocks);
	for (int i = 0; i < TC_NR_COLUMNS; i++) {
		blocks.column_sizes[i] = columns.column[i].count;
		end = mempcpy(end, columns.column[i].items, columns.column[i].count);
	}
	memcpy(content, &blocks, sizeof(blocks));
	chunk->type = TC_CHUNK_BLOCKS;
	chunk->plain_size = sizeof(blocks);
	put_chunk(out, chunk, (struct fuzz_bytes){ content, end - content });
	tc_columns_free(&columns);
	free(content);
	free(block);
}

void fuzz_seal(FILE *out, struct fuzz_bytes unsealed)
{
	struct tc_file_header start = { .version = TC_FILE_VERSION };
	uint32_t ordinals[NR_COUNTERS] = { 0 };
	struct fuzz_bytes piece;

	memcpy(start.magic, TC_FILE_MAGIC, sizeof(start.magic));
	fwrite(&start, sizeof(start), 1, out);
	while (fuzz_split(&unsealed, FUZZ_CHUNK_START, &piece)) {
		struct tc_chunk chunk = { .magic = TC_CHUNK_MAGIC };
		struct fuzz_chunk header;

		if (!piece.size)
			continue;
		fuzz_take(&piece, &header, sizeof(header));
		chunk.type = header.type;
		chunk.subject = header.subject;
		chunk.flags = header.flags;
		chunk.plain_size = header.plain_size;
		if (header.type == TC_CHUNK_BLOCKS || header.type == FUZZ_CHUNK_WORDS) {
			ordinals[header.subject % NR_COUNTERS] += header.skipped;
			chunk.ordinal = ordinals[header.subject % NR_COUNTERS]++;
		}
		if (header.type == FUZZ_CHUNK_WORDS)
			put_block(out, &chunk, piece);
		else
			put_chunk(out, &chunk, piece);
	}
}
