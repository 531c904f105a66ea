/* SPDX-License-Identifier: MIT */
/* What the reader's files share. */
#ifndef TC_TRACE_INTERNAL_H
#define TC_TRACE_INTERNAL_H

#include <zstd.h>

#include "base/array.h"
#include "base/map.h"
#include "trace/format.h"
#include "trace/reader.h"

struct tc_chunk_place {
	uint64_t offset;
	uint32_t ordinal;
};

struct tc_ring_index {
	struct tc_trace_ring ring;
	struct tracecore_block first; /* if there are chunks */
	TC_ARRAY(struct tc_chunk_place) chunks;
	uint32_t number;     /* in the file, where damage may have taken earlier rings */
	uint64_t nr_written; /* how many chunks the file is known to have had */
};

struct tc_trace {
	int fd;
	char *name;
	uint64_t size, blocks_size;
	bool whole;

	struct tc_trace_meta meta;
	struct json_object *meta_owner;
	TC_ARRAY(struct tc_ring_index *) rings;
	struct tc_map rings_by_number;
	struct tc_map images; /* to their names */
	TC_ARRAY(char *) name_texts;
	size_t nr_names, nr_unnamed, names_size;
	uint64_t metas_size, tables_size; /* decompressed so far, damaged ones too */
	TC_ARRAY(struct tc_trace_muted) muted;
	TC_ARRAY(struct tc_trace_mapping) mappings;
	struct tc_map spaces; /* from a pid to its mappings */
	TC_ARRAY(struct tc_trace_place) places;
	TC_ARRAY(char *) problems;

	ZSTD_DCtx *zstd;
	TC_ARRAY(uint8_t) body; /* of the chunk that was loaded last */
	size_t cursors_size;	/* bytes that the open cursors hold */

	/* For progress. */
	uint64_t nr_passes, nr_chunks, nr_chunks_read;
};

/*
 * The functions below return -EBADMSG, without a message, for damage that costs only
 * the chunk. Any other error ends the reading.
 */

int tc_chunk_read_header(struct tc_trace *trace, uint64_t offset, struct tc_chunk *chunk,
			 struct tc_error *error);
/* Moves *@offset on to the next sound chunk header, or to the end of the file. */
int tc_chunk_find(struct tc_trace *trace, uint64_t *offset, struct tc_error *error);
/* Reads and checks the body, and copies out the start of its plain part. */
int tc_chunk_load(struct tc_trace *trace, uint64_t offset, const struct tc_chunk *chunk,
		  void *plain, size_t plain_size, struct tc_error *error);
/* Decompresses the loaded body into chunk->unpacked_size bytes. */
int tc_chunk_unpack(struct tc_trace *trace, const struct tc_chunk *chunk, void *data);
void tc_chunk_note_damage(struct tc_trace *trace, uint64_t offset);

/* Fills in the trace's tables from one pass over the chunks. */
int tc_trace_scan(struct tc_trace *trace, struct tc_error *error);

/* Takes over @text, a chunk's content that must end in a NUL, and counts it as names. */
int tc_names_keep(struct tc_trace *trace, char *text, size_t size, struct tc_error *error);
/* Takes over @text, the content of a names chunk. */
int tc_names_add(struct tc_trace *trace, uint32_t image, char *text, size_t size,
		 struct tc_error *error);
/* The same, for a chunk that says where the functions without a symbol are. */
int tc_names_add_unnamed(struct tc_trace *trace, uint32_t image, char *text, size_t size,
			 struct tc_error *error);
void tc_names_sort(struct tc_trace *trace);
void tc_names_free(struct tc_trace *trace);

/* These two take over @text. */
int tc_places_add_mappings(struct tc_trace *trace, char *text, size_t size, struct tc_error *error);
int tc_places_add(struct tc_trace *trace, char *text, size_t size, struct tc_error *error);
int tc_places_index(struct tc_trace *trace, struct tc_error *error);
void tc_places_free(struct tc_trace *trace);

#endif /* TC_TRACE_INTERNAL_H */
