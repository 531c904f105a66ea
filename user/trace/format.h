/* SPDX-License-Identifier: MIT */
/* The bytes of a trace file, all little-endian. docs/formats.md describes them. */
#ifndef TC_TRACE_FORMAT_H
#define TC_TRACE_FORMAT_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

#include "trace/trace.h"

#define TC_FILE_MAGIC "\x89TCORE\r\n"
#define TC_FILE_VERSION 1

/* Limits, which the writer and the reader both enforce. */
#define TC_CHUNK_SIZE_MAX (8u << 20) /* of a body, stored or decompressed */
#define TC_RINGS_MAX (1u << 20)
#define TC_NAMES_MAX (8u << 20)
#define TC_MAPPINGS_MAX (1u << 20)
#define TC_NAMES_SIZE_MAX (512u << 20)
#define TC_TEXT_MAX 65535u /* a writer shortens any longer name, path or command */

struct tc_file_header {
	char magic[8];
	uint32_t version;
	uint32_t reserved;
};

#define TC_FOURCC(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)
#define TC_CHUNK_MAGIC TC_FOURCC('T', 'C', 'C', 'K')

enum tc_chunk_type {
	TC_CHUNK_META = TC_FOURCC('M', 'E', 'T', 'A'),	   /* JSON */
	TC_CHUNK_NAMES = TC_FOURCC('N', 'A', 'M', 'E'),	   /* tc_file_name, ... */
	TC_CHUNK_RING = TC_FOURCC('R', 'I', 'N', 'G'),	   /* tc_file_ring */
	TC_CHUNK_BLOCKS = TC_FOURCC('B', 'L', 'K', 'S'),   /* tc_file_blocks, then columns */
	TC_CHUNK_UNNAMED = TC_FOURCC('A', 'D', 'D', 'R'),  /* optional: tc_file_unnamed, ... */
	TC_CHUNK_MUTED = TC_FOURCC('M', 'U', 'T', 'E'),	   /* optional: tc_trace_muted, ... */
	TC_CHUNK_MAPPINGS = TC_FOURCC('M', 'A', 'P', 'S'), /* optional: tc_file_mapping, ... */
	TC_CHUNK_PLACES = TC_FOURCC('P', 'L', 'A', 'C'),   /* optional: tc_file_place, ... */
	TC_CHUNK_END = TC_FOURCC('D', 'O', 'N', 'E'),	   /* each ring's number of BLKS chunks */
};

/* A reader that does not know the type must refuse the file. */
#define TC_CHUNK_REQUIRED (1u << 0)

/* The body that follows is plain_size bytes as they are, then zstd frames. */
struct tc_chunk {
	uint32_t magic;
	uint32_t type;
	uint16_t flags;
	uint16_t plain_size;
	uint32_t size;		/* of the body */
	uint32_t unpacked_size; /* of what the frames hold */
	uint32_t subject;	/* a ring's number, or an image */
	uint64_t body_check;
	uint32_t ordinal; /* counts a ring's BLKS chunks from 0, so that a missing one shows */
	uint32_t header_check;
};

static inline uint32_t tc_chunk_header_check(const struct tc_chunk *chunk)
{
	return (uint32_t)XXH3_64bits(chunk, offsetof(struct tc_chunk, header_check));
}

/* Followed by the name and the file, each ending in a NUL. */
struct tc_file_name {
	uint32_t id;
	uint32_t layer;
	uint32_t line;
};

/* Followed by the build id, in hex and ending in a NUL. */
struct tc_file_unnamed {
	uint32_t id;
	uint32_t reserved;
	uint64_t offset;
};

/* Followed by the path and the build id, each ending in a NUL. */
struct tc_file_mapping {
	uint32_t pid;
	uint32_t reserved;
	uint64_t ns;
	uint64_t start, size, offset;
};

/* Followed by the function and the source file, each ending in a NUL. */
struct tc_file_place {
	uint64_t key, offset, address;
	uint32_t within, line;
};

struct tc_file_ring {
	uint32_t kind;
	uint32_t image;
	uint32_t cpu;
	uint32_t pid, tid;
	uint32_t reserved;
	char comm[TRACECORE_COMM_SIZE];
};

enum tc_column {
	TC_COLUMN_HEADERS,    /* each block's header words, less those of the block before */
	TC_COLUMN_PAYLOADS,   /* extended records' payload words */
	TC_COLUMN_HEADS,      /* a table of records' high halves: their kinds and ids */
	TC_COLUMN_LONG_TICKS, /* time steps of TC_TICKS_LONG or more */
	TC_COLUMN_CODES,      /* two bytes a record: where its high half is in that table */
	TC_COLUMN_TICKS_LOW,  /* one byte a record: the step from the time before */
	TC_COLUMN_TICKS_HIGH,
	TC_NR_COLUMNS,
};

#define TC_TICKS_LONG 0xffffu

/* It repeats the ring's description, so that the chunk depends on no other. */
struct tc_file_blocks {
	struct tc_file_ring ring;
	struct tracecore_block first;
	uint32_t column_sizes[TC_NR_COLUMNS]; /* bytes */
	uint32_t reserved;
};

_Static_assert(sizeof(struct tc_file_header) == 16, "file header");
_Static_assert(sizeof(struct tc_chunk) == 40, "chunk header");
_Static_assert(sizeof(struct tc_file_name) == 12, "name");
_Static_assert(sizeof(struct tc_file_unnamed) == 16, "unnamed");
_Static_assert(sizeof(struct tc_trace_muted) == 16, "muted");
_Static_assert(sizeof(struct tc_file_mapping) == 40, "mapping");
_Static_assert(sizeof(struct tc_file_place) == 32, "place");
_Static_assert(sizeof(struct tc_file_ring) == 40, "ring");
_Static_assert(sizeof(struct tc_file_blocks) == 144, "blocks");

#endif /* TC_TRACE_FORMAT_H */
