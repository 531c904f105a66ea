// SPDX-License-Identifier: MIT
/* Offers programs' rings to --stream, and each function's name before its first record. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/programs/state.h"
#include "capture/stream_queue.h"

/* One ring's turn in a round. */
struct visit {
	struct tc_programs *programs;
	struct tc_ring *ring;
	bool described;
};

void tc_programs_set_stream(struct tc_programs *programs, struct tc_stream_queue *queue)
{
	programs->feed = (struct tc_feed){ .queue = queue };
}

static int name_function(struct tc_image *image, uint32_t id, bool with_line,
			 struct tc_stream_names *names)
{
	const struct tc_numbering *numbering = tc_image_numbering(image, id);
	const uint32_t bit = id - TC_FIRST_FUNCTION_ID;
	struct tc_trace_name name;
	int result;

	if (!numbering || image->feed.functions.items[bit / 8] & 1u << bit % 8)
		return 0;
	image->feed.functions.items[bit / 8] |= 1u << bit % 8;
	tc_file_assume_user(numbering->file);
	result = tc_numbering_name(numbering, id - numbering->first_id,
				   with_line && tc_file_is_intact(numbering->file), &name);
	tc_file_resume_self();
	if (result)
		return result;
	result = tc_stream_names_add(names, &name);
	if (name.build_id)
		free((char *)name.name);
	return result;
}

static int name_records(struct tc_image *image, const struct tracecore_block *block,
			struct tc_stream_names *names)
{
	const uint32_t nr_functions = image->next_id - TC_FIRST_FUNCTION_ID;
	const size_t end = tracecore_state_words(block->state);
	const uint8_t *named = image->feed.functions.items;
	const __u64 *words = (const __u64 *)block;

	for (size_t at = TRACECORE_HEADER_WORDS; at < end; at++) {
		const uint32_t id = tracecore_record_id(words[at]), bit = id - TC_FIRST_FUNCTION_ID;

		if (tracecore_record_kind(words[at]) == TRACECORE_EXTENDED)
			at += tracecore_extended_words(words[at]);
		else if (bit < nr_functions && !(named[bit / 8] & 1u << bit % 8) &&
			 name_function(image, id, true, names))
			return -ENOMEM;
	}
	return 0;
}

static int name_spans(struct tc_image *image, struct tc_stream_names *names)
{
	struct tc_map *named = &image->feed.spans;

	for (size_t i = 0; named->count < image->spans.count && i < image->spans.capacity; i++) {
		const struct tc_map_entry *span = &image->spans.entries[i];
		const struct tc_trace_name name = { .id = span->key,
						    .layer = TC_LAYER_USER,
						    .name = span->value };

		if (name.name && !tc_map_get(named, name.id) &&
		    (tc_map_put(named, name.id, image) || tc_stream_names_add(names, &name)))
			return -ENOMEM;
	}
	return 0;
}

static int name_muted(struct tc_image *image, struct tc_stream_names *names)
{
	while (image->feed.nr_muted < image->governor.muted.count) {
		const struct tc_trace_muted muted =
			image->governor.muted.items[image->feed.nr_muted++];

		if (name_function(image, muted.id, true, names) ||
		    tc_array_push(&names->muted, muted))
			return -ENOMEM;
		names->bytes += sizeof(muted);
	}
	return 0;
}

/* Those that never occurred, once for each file, so that a reader knows that they were traced. */
static int name_idle(struct tc_image *image, struct tc_stream_names *names)
{
	int result = 0;

	for (size_t i = 0; i < image->numberings.count; i++) {
		const struct tc_numbering *numbering = image->numberings.items[i];
		struct tc_file *file = numbering->file;

		for (uint32_t j = 0; !result && !file->listed && j < file->sites.nr_functions; j++)
			if (tc_file_can_name(file, j))
				result = name_function(image, numbering->first_id + j, false,
						       names);
		file->listed = true;
	}
	return result;
}

/*
 * Queues what the stream lacks of the spans, the muted functions, those in @block if any, and
 * at the @last all the others.
 */
static bool send_names(struct tc_stream_queue *queue, struct tc_image *image,
		       const struct tracecore_block *block, bool last)
{
	struct tc_stream_names names = { 0 };
	struct tc_stream_item *item = NULL;
	const bool is_new = !image->feed.image;

	if (tc_array_reserve(&image->feed.functions,
			     (image->next_id - TC_FIRST_FUNCTION_ID) / 8 + 1) ||
	    name_spans(image, &names) || name_muted(image, &names) ||
	    (block && name_records(image, block, &names)) || (last && name_idle(image, &names)))
		queue->out_of_memory = true;
	else if (is_new || names.bytes)
		item = tc_queue_new_item(queue, TC_ITEM_NAMES, 0);
	if (item && is_new) {
		image->feed.image = tc_queue_allocate(queue, sizeof(*image->feed.image));
		if (image->feed.image)
			image->feed.image->number = image->number;
	}
	if (item && image->feed.image) {
		item->image = image->feed.image;
		item->names = names;
		tc_queue_push(queue, item);
	} else {
		free(item);
		tc_stream_names_free(&names);
	}
	return !queue->out_of_memory;
}

static struct tracecore_block *prepare(void *context, struct tracecore_block *block)
{
	struct visit *visit = context;
	struct tc_ring *ring = visit->ring;

	if (!send_names(visit->programs->feed.queue, ring->image, block, false))
		return NULL;
	if (!visit->described && ring->fd >= 0)
		tc_ring_update_name(visit->programs, ring);
	visit->described = true;
	ring->tap.description = ring->description;
	ring->tap.image = ring->image->feed.image;
	return block;
}

static struct tc_tap *begin_visit(struct visit *visit)
{
	struct tc_tap *tap = &visit->ring->tap;

	tap->prepare = prepare;
	tap->context = visit;
	return tap;
}

/* Once the stream has a ring, its thread's name is looked up again only at a flush. */
static void feed_live(struct tc_programs *programs, struct tc_ring *ring, struct tc_round *round)
{
	struct visit visit = { programs, ring, ring->tap.track && round->kind == TC_ROUND_SEALED };
	struct tracecore_ring header;
	struct tc_snapshot snapshot;
	void *memory;

	if (pread(ring->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    !tc_tap_is_due(&ring->tap, round, header.head))
		return;
	memory = mmap(NULL, ring->size, PROT_READ, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return;
	if (!tc_snapshot_begin_sparse(&snapshot, memory, ring->size, ring->fd) &&
	    snapshot.header.block_size == programs->block_size)
		tc_tap_live(begin_visit(&visit), round, &snapshot);
	ring->tap.context = NULL;
	tc_snapshot_free(&snapshot);
	munmap(memory, ring->size);
}

static void settle(struct tc_feed *feed, struct tc_ring *ring)
{
	tc_tap_close(&ring->tap, feed->queue);
	ring->owed = false;
	if (feed->owed == ring)
		feed->owed = TAILQ_NEXT(ring, link);
}

static void feed_retired(struct tc_programs *programs, struct tc_round *round)
{
	struct tc_feed *feed = &programs->feed;
	bool taken = true;

	while (feed->owed && taken) {
		struct visit visit = { .programs = programs, .ring = feed->owed };

		taken = tc_tap_ended(begin_visit(&visit), round, &visit.ring->copy);
		visit.ring->tap.context = NULL;
		if (taken)
			settle(feed, visit.ring);
	}
}

static void feed_missed(struct tc_feed *feed, const struct tc_round *round)
{
	struct tc_tap tap = { .description = feed->missed_description };

	if (!tap.description.tid ||
	    !tc_queue_has_room(feed->queue, NULL, round->kind == TC_ROUND_LAST))
		return;
	tc_tap_skip_to(&tap, feed->queue, &feed->missed);
	tc_tap_close(&tap, feed->queue);
	feed->missed_description.tid = 0;
	feed->missed = (struct tracecore_block){ 0 };
}

void tc_programs_feed(struct tc_programs *programs, struct tc_round *round)
{
	struct tc_image *image = TAILQ_FIRST(&programs->images);
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	feed_missed(&programs->feed, round);
	for (; ring; ring = TAILQ_NEXT(ring, link))
		feed_live(programs, ring, round);
	feed_retired(programs, round);
	if (round->kind == TC_ROUND_LAST)
		tc_files_unlist(programs);
	/* A span's name comes by message, which its records may have overtaken. */
	for (; image && round->kind != TC_ROUND_SEALED; image = TAILQ_NEXT(image, link)) {
		if (image->feed.image)
			send_names(round->queue, image, NULL, round->kind == TC_ROUND_LAST);
	}
}

void tc_feed_retire(struct tc_programs *programs, struct tc_ring *ring)
{
	ring->owed = true;
	if (programs->feed.queue && !programs->feed.owed)
		programs->feed.owed = ring;
}

/* Adds all of @ring's events to @totals. */
static void count_ring(const struct tc_ring *ring, struct tracecore_block *totals)
{
	const size_t count = tc_snapshot_nr_blocks(&ring->copy);

	tc_block_add_totals(totals, tc_snapshot_block(&ring->copy, count - 1));
}

void tc_feed_forget_ring(struct tc_programs *programs, struct tc_ring *ring)
{
	struct tc_feed *feed = &programs->feed;
	struct tracecore_block totals = { 0 };

	if (!feed->queue || !ring->owed)
		return;
	if (tc_snapshot_nr_blocks(&ring->copy) && ring->tap.track) {
		count_ring(ring, &totals);
		tc_tap_skip_to(&ring->tap, feed->queue, &totals);
	} else if (tc_snapshot_nr_blocks(&ring->copy)) {
		count_ring(ring, &feed->missed);
		feed->missed_description = ring->description;
	}
	settle(feed, ring);
}

void tc_feed_forget_image(struct tc_programs *programs, struct tc_image *image)
{
	struct tc_stream_queue *queue = programs->feed.queue;
	struct tc_stream_item *item = queue && image->feed.image ?
					      tc_queue_new_item(queue, TC_ITEM_IMAGE_END, 0) :
					      NULL;

	if (item) {
		item->image = image->feed.image;
		tc_queue_push(queue, item);
	}
	free(image->feed.functions.items);
	tc_map_clear(&image->feed.spans, NULL);
}
