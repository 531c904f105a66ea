// SPDX-License-Identifier: MIT
/*
 * Blocks carry their ring's totals. Each part has those less what earlier parts account for,
 * so that its counts are its own, and the parts' counts add up.
 */
#include "capture/stream_writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture/snapshot.h"

/* Bounds on what a file adds: a ring's declaration and a chunk's framing; the closing chunks. */
#define CHUNK_OVERHEAD 512
#define END_BYTES 1024
/* Even with no --stream-size, so that memory stays bounded however many threads come and go. */
#define PART_RINGS_MAX (1u << 18)

static int write_meta(struct tc_stream_writer *writer, uint64_t complete_until_ns)
{
	struct tc_trace_meta meta = *tc_trace_meta(writer->head);

	meta.from_ns = 0;
	meta.complete_until_ns = complete_until_ns;
	return tc_trace_write_meta(writer->file, &meta, &writer->error);
}

static int write_names(struct tc_stream_writer *writer, uint32_t image,
		       const struct tc_stream_names *names)
{
	return tc_trace_write_names(writer->file, image, names->list.items, names->list.count, &writer->error) ?:
		       tc_trace_write_muted(writer->file, names->muted.items, names->muted.count,
					    &writer->error);
}

static int name_image(struct tc_stream_writer *writer, struct tc_stream_image *image)
{
	if (image->part == writer->parts.number)
		return 0;
	image->part = writer->parts.number;
	return write_names(writer, image->number, &image->names);
}

static int name_from_head(struct tc_stream_writer *writer, uint32_t image)
{
	size_t count;
	const struct tc_trace_name *names = tc_trace_names(writer->head, image, &count);

	if (!count || tc_map_get(&writer->named, image))
		return 0;
	if (tc_map_put(&writer->named, image, writer))
		return tc_fail_memory(&writer->error);
	return tc_trace_write_names(writer->file, image, names, count, &writer->error);
}

static int declare(struct tc_stream_writer *writer, struct tc_stream_track *track)
{
	int index;

	if (track->part == writer->parts.number)
		return 0;
	index = tc_trace_write_ring(writer->file, &track->description, &writer->error);
	if (index < 0)
		return index;
	writer->nr_rings++;
	track->part = writer->parts.number;
	track->index = index;
	track->base_seq = track->last.seq;
	track->base = track->end;
	return name_from_head(writer, track->description.image);
}

/*
 * The CPUs' rings cross into a new part at different times. So each begins with a gap, lest a
 * migrating thread's calls be paired across records that are in the part before.
 */
static int resume_cpu(struct tc_stream_writer *writer, struct tc_stream_track *track)
{
	struct tracecore_block empty = track->last;
	const int result = declare(writer, track);

	empty.flags = 0;
	empty.seq = 2;
	empty.state = TRACECORE_HEADER_WORDS;
	empty.written_before = empty.rewound_before = empty.dropped_before = 0;
	track->base_seq -= empty.seq;
	writer->pending_bytes += CHUNK_OVERHEAD;
	return result ?: tc_trace_write_block(writer->file, track->index, &empty, &writer->error);
}

static void free_file(struct tc_stream_writer *writer)
{
	if (writer->namer)
		tc_namer_close(writer->namer);
	tc_trace_writer_free(writer->file);
	writer->namer = NULL;
	writer->file = NULL;
}

static int name_branches(struct tc_stream_writer *writer)
{
	return writer->namer ? tc_mappings_name(writer->mappings, writer->namer, &writer->error) :
			       0;
}

static int begin_part(struct tc_stream_writer *writer)
{
	struct tc_stream_track *track = LIST_FIRST(&writer->cpus);
	int result;

	free_file(writer);
	tc_map_clear(&writer->named, NULL);
	writer->nr_rings = writer->nr_blocks = writer->pending_bytes = 0;
	__atomic_store_n(&writer->nr_parts, writer->parts.number, __ATOMIC_RELAXED);
	__atomic_store_n(&writer->nr_deleted, writer->parts.nr_deleted, __ATOMIC_RELAXED);
	result = tc_trace_writer_open(&writer->file, writer->parts.fd, writer->parts.name,
				      &writer->error);
	if (!result && writer->mappings)
		result = tc_namer_open(&writer->namer, writer->file, &writer->error);
	if (!result)
		result = write_meta(writer, 0) ?: name_from_head(writer, TC_IMAGE_KERNEL);
	for (; track && !result; track = LIST_NEXT(track, link))
		result = resume_cpu(writer, track);
	return result;
}

static int flush(struct tc_stream_writer *writer)
{
	writer->pending_bytes = 0;
	return tc_trace_writer_flush(writer->file, &writer->error);
}

static bool may_overflow(const struct tc_stream_writer *writer, uint64_t bytes)
{
	const struct tc_parts *parts = &writer->parts;
	/* A part that ends early has the meta twice more. */
	const uint64_t end = END_BYTES + 2 * strlen(tc_trace_meta(writer->head)->command ?: "") +
			     writer->nr_rings * sizeof(uint32_t);

	return parts->part_bytes &&
	       lseek(parts->fd, 0, SEEK_CUR) + writer->pending_bytes + bytes + end >
		       parts->part_bytes;
}

/* Begins a new part, unless this one can take @bytes more or has no block yet. */
static int make_room(struct tc_stream_writer *writer, uint64_t bytes)
{
	const bool crowded = writer->nr_rings >= PART_RINGS_MAX && writer->parts.directory >= 0;
	int result;

	if (!crowded && !may_overflow(writer, bytes))
		return 0;
	result = flush(writer);
	if (result || !writer->nr_blocks || (!crowded && !may_overflow(writer, bytes)))
		return result;
	result = name_branches(writer) ?: write_meta(writer, writer->complete_ns);
	if (!result)
		result = tc_trace_writer_finish(writer->file, &writer->error);
	if (!result)
		result = tc_parts_next(&writer->parts, &writer->error);
	return result ?: begin_part(writer);
}

static void account(struct tc_stream_writer *writer, struct tc_stream_track *track,
		    const struct tracecore_block *block)
{
	const struct tc_block_end end = tc_block_end(block);

	if (block->seq != track->last.seq + 1 && block->written_before > track->end.written)
		__atomic_fetch_add(&writer->lost_events, block->written_before - track->end.written,
				   __ATOMIC_RELAXED);
	track->last = *block;
	track->end = (struct tc_stream_counts){
		.written = block->written_before + end.written,
		.rewound = block->rewound_before + 2ull * tracecore_state_rewound(block->state),
		.dropped = block->dropped_before + end.dropped,
	};
}

/* A program's ring may hold anything, such as totals that fall. */
static uint64_t less(uint64_t total, uint64_t base)
{
	return total - MIN(total, base);
}

static int write_block(struct tc_stream_writer *writer, struct tc_stream_item *item)
{
	struct tracecore_block *block = (struct tracecore_block *)item->words;
	const uint64_t bytes = 8ull * tracecore_state_words(block->state) + CHUNK_OVERHEAD;
	struct tc_stream_track *track = item->track;
	struct tc_stream_image *image = item->image;
	const bool unnamed = image && image->part != writer->parts.number;
	int result = make_room(writer, bytes + (unnamed ? image->names.bytes : 0));

	if (!result && image)
		result = name_image(writer, image);
	if (!result)
		result = declare(writer, track);
	if (result)
		return result;
	account(writer, track, block);
	block->seq -= track->base_seq;
	block->written_before = less(block->written_before, track->base.written);
	block->rewound_before = less(block->rewound_before, track->base.rewound);
	block->dropped_before = less(block->dropped_before, track->base.dropped);
	writer->nr_blocks++;
	writer->pending_bytes += bytes;
	return tc_trace_write_block(writer->file, track->index, block, &writer->error);
}

static int add_names(struct tc_stream_writer *writer, struct tc_stream_item *item)
{
	struct tc_stream_image *image = item->image;
	int result = 0;

	if (image->part == writer->parts.number)
		result = make_room(writer, item->names.bytes + CHUNK_OVERHEAD);
	if (!result && image->part == writer->parts.number)
		result = write_names(writer, image->number, &item->names);
	if (!result && tc_stream_names_move(&image->names, &item->names))
		result = tc_fail_memory(&writer->error);
	return result;
}

static int write_item(struct tc_stream_writer *writer, struct tc_stream_item *item)
{
	switch (item->type) {
	case TC_ITEM_BLOCK:
		return write_block(writer, item);
	case TC_ITEM_NAMES:
		return add_names(writer, item);
	case TC_ITEM_FLUSH:
		writer->complete_ns = MAX(writer->complete_ns, item->complete_ns);
		return flush(writer);
	default:
		return 0;
	}
}

static void free_image(struct tc_stream_image *image)
{
	tc_stream_names_free(&image->names);
	free(image);
}

/* A new ring joins the lists only after its first block, so that no part resumes it before. */
static void keep_books(struct tc_stream_writer *writer, const struct tc_stream_item *item)
{
	struct tc_stream_track *track = item->track;
	struct tc_stream_image *image = item->image;

	if (track && !track->known) {
		struct tc_track_list *list = track->description.kind == TC_RING_CPU ?
						     &writer->cpus :
						     &writer->threads;

		track->known = true;
		LIST_INSERT_HEAD(list, track, link);
	}
	if (image && !image->known) {
		image->known = true;
		LIST_INSERT_HEAD(&writer->images, image, link);
	}
	if (track && item->type == TC_ITEM_TRACK_END) {
		LIST_REMOVE(track, link);
		free(track);
	}
	if (image && item->type == TC_ITEM_IMAGE_END) {
		LIST_REMOVE(image, link);
		free_image(image);
	}
}

static void note_result(struct tc_stream_writer *writer, int result)
{
	/* Pairs with the acquire in the keeper's loop, which then reads the error. */
	if (result)
		__atomic_store_n(&writer->failed, true, __ATOMIC_RELEASE);
}

/* A stream that lacks uncounted events stays a cut file, which readers warn of. */
static int finish(struct tc_stream_writer *writer)
{
	const bool whole = tc_queue_is_whole(&writer->queue);
	int result = name_branches(writer);

	if (!result)
		result = whole ? tc_trace_writer_finish(writer->file, &writer->error) :
				 flush(writer);
	return result ?: tc_parts_close(&writer->parts, &writer->error);
}

void *tc_stream_writer_run(void *context)
{
	struct tc_stream_writer *writer = context;
	struct tc_stream_item *item;

	writer->complete_ns = tc_trace_meta(writer->head)->clock.mono_ns;
	note_result(writer, begin_part(writer));
	while ((item = tc_queue_pop(&writer->queue))) {
		if (item->type == TC_ITEM_BLOCK)
			item->track->description = item->description;
		if (!writer->failed)
			note_result(writer, write_item(writer, item));
		keep_books(writer, item);
		tc_queue_done(&writer->queue, item);
	}
	if (!writer->failed)
		note_result(writer, finish(writer));
	tc_queue_finish(&writer->queue);
	return NULL;
}

static void free_tracks(struct tc_track_list *list)
{
	for (struct tc_stream_track *track = LIST_FIRST(list), *next; track; track = next) {
		next = LIST_NEXT(track, link);
		free(track);
	}
}

void tc_stream_writer_free(struct tc_stream_writer *writer)
{
	for (struct tc_stream_image *image = LIST_FIRST(&writer->images), *next; image;
	     image = next) {
		next = LIST_NEXT(image, link);
		free_image(image);
	}
	free_tracks(&writer->cpus);
	free_tracks(&writer->threads);
	tc_map_clear(&writer->named, NULL);
	free_file(writer);
	if (writer->head)
		tc_trace_close(writer->head);
	tc_parts_free(&writer->parts);
}
