// SPDX-License-Identifier: MIT
/* Writes programs' rings to a trace, with the names of their functions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "capture/programs/state.h"

/* Compressing is slow, and rings wrap while they wait for it. */
#define FREEZE_BYTES (256u << 20)

typedef TC_ARRAY(struct tc_trace_name) name_list;

static uint64_t ns_of(const struct tc_clock *clock, uint64_t tsc)
{
	if (tsc < clock->tsc)
		return clock->mono_ns;
	return clock->mono_ns +
	       (unsigned __int128)(tsc - clock->tsc) * TC_NS_PER_SECOND / clock->hz;
}

uint64_t tc_programs_end_ns(const struct tc_programs *programs)
{
	const struct tc_ring *ring = TAILQ_FIRST(&programs->retired);
	uint64_t tsc = 0;

	for (; ring; ring = TAILQ_NEXT(ring, link))
		tsc = MAX(tsc, ring->end_tsc);
	return tsc ? ns_of(&programs->clock, tsc) : 0;
}

void tc_programs_freeze(struct tc_programs *programs)
{
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	for (uint64_t bytes = 0; ring && bytes < FREEZE_BYTES; ring = TAILQ_NEXT(ring, link)) {
		tc_ring_copy(programs, ring);
		bytes += tc_ring_bytes(ring);
	}
}

static uint8_t *get_seen(struct tc_numbering *numbering)
{
	if (!numbering->seen)
		numbering->seen = calloc(numbering->file->sites.nr_functions / 8 + 1, 1);
	return numbering->seen;
}

static int note_ids(const struct tc_image *image, const struct tracecore_block *block)
{
	const __u64 *words = (const __u64 *)block;
	const size_t end = tracecore_state_words(block->state);
	uint32_t first = 0, count = 0;
	uint8_t *seen = NULL;

	for (size_t at = TRACECORE_HEADER_WORDS; at < end; at++) {
		const uint32_t id = tracecore_record_id(words[at]);

		if (tracecore_record_kind(words[at]) == TRACECORE_EXTENDED) {
			at += tracecore_extended_words(words[at]);
			continue;
		}
		if (id - first >= count) {
			struct tc_numbering *numbering = tc_image_numbering(image, id);

			if (!numbering)
				continue;
			first = numbering->first_id;
			count = numbering->file->sites.nr_functions;
			seen = get_seen(numbering);
			if (!seen)
				return -ENOMEM;
		}
		seen[(id - first) / 8] |= 1u << (id - first) % 8;
	}
	return 0;
}

/* A muted function needs its name even if none of its calls is left. */
static int note_muted(const struct tc_image *image)
{
	for (size_t i = 0; i < image->governor.muted.count; i++) {
		const uint32_t id = image->governor.muted.items[i].id;
		struct tc_numbering *numbering = tc_image_numbering(image, id);
		const uint32_t index = id - numbering->first_id;

		if (!get_seen(numbering))
			return -ENOMEM;
		numbering->seen[index / 8] |= 1u << index % 8;
	}
	return 0;
}

/* Gives @name a text of its own, and what it takes to find the real one later. */
static int make_up_name(const struct tc_file *file, uint64_t address, struct tc_trace_name *name)
{
	char *text;

	if (asprintf(&text, TC_UNNAMED_FORMAT, basename(file->path), address) < 0)
		return -ENOMEM;
	name->name = text;
	name->build_id = tc_binary_build_id(file->binary);
	name->offset = address;
	return 0;
}

static void free_names(name_list *names)
{
	for (size_t i = 0; i < names->count; i++) {
		if (names->items[i].build_id)
			free((char *)names->items[i].name);
	}
	free(names->items);
}

int tc_numbering_name(const struct tc_numbering *numbering, size_t index, bool intact,
		      struct tc_trace_name *name)
{
	const struct tc_file *file = numbering->file;
	const uint64_t address = file->sites.functions[index].address;

	*name = (struct tc_trace_name){ .id = numbering->first_id + index, .layer = TC_LAYER_USER };
	name->name = tc_binary_function_name(file->binary, address);
	if (intact)
		name->file = tc_binary_function_line(file->binary, address, &name->line);
	return name->name ? 0 : make_up_name(file, address, name);
}

bool tc_file_can_name(const struct tc_file *file, size_t index)
{
	return file->chosen[index] &&
	       tc_binary_function_name(file->binary, file->sites.functions[index].address);
}

/*
 * Functions that do not occur are named too, so that a reader can tell them from misspellings,
 * but only once for each file, and without their lines, which are slow to find.
 */
static int list_functions(const struct tc_numbering *numbering, name_list *names)
{
	struct tc_file *file = numbering->file;
	const bool intact = tc_file_is_intact(file);
	int result = 0;

	tc_file_assume_user(file);
	for (size_t i = 0; !result && i < file->sites.nr_functions; i++) {
		const bool seen = numbering->seen && numbering->seen[i / 8] & 1u << i % 8;
		struct tc_trace_name name;

		if (!seen && (file->listed || !tc_file_can_name(file, i)))
			continue;
		result = tc_array_reserve(names, names->count + 1);
		if (!result)
			result = tc_numbering_name(numbering, i, seen && intact, &name);
		if (!result)
			names->items[names->count++] = name;
	}
	file->listed = true;
	tc_file_resume_self();
	return result;
}

static int list_spans(const struct tc_image *image, name_list *names)
{
	for (size_t i = 0; i < image->spans.capacity; i++) {
		const struct tc_map_entry *span = &image->spans.entries[i];
		const struct tc_trace_name name = { .id = span->key,
						    .layer = TC_LAYER_USER,
						    .name = span->value };

		if (name.name && tc_array_push(names, name))
			return -ENOMEM;
	}
	return 0;
}

static int write_names(struct tc_image *image, struct tc_trace_writer *writer,
		       struct tc_error *error)
{
	name_list names = { 0 };
	int result = list_spans(image, &names) ?: note_muted(image);

	for (size_t i = 0; i < image->numberings.count; i++) {
		struct tc_numbering *numbering = image->numberings.items[i];

		if (!result && (numbering->seen || !numbering->file->listed))
			result = list_functions(numbering, &names);
		free(numbering->seen);
		numbering->seen = NULL;
	}
	if (result)
		result = tc_fail_memory(error);
	else if (names.count)
		result = tc_trace_write_names(writer, image->number, names.items, names.count,
					      error);
	free_names(&names);
	return result ?:
			tc_trace_write_muted(writer, image->governor.muted.items,
					     image->governor.muted.count, error);
}

static int write_ring(const struct tc_programs *programs, const struct tc_ring *ring,
		      struct tc_trace_writer *writer, uint64_t from_ns, struct tc_error *error)
{
	const size_t count = tc_snapshot_nr_blocks(&ring->copy);
	size_t first = 0;
	int index, result;

	/* A live thread's last block shows the calls that it is still in. */
	if (!count || (ring->fd < 0 && ns_of(&programs->clock, ring->end_tsc) < from_ns))
		return 0;
	while (first + 1 < count &&
	       ns_of(&programs->clock, tc_snapshot_block(&ring->copy, first + 1)->tsc) < from_ns)
		first++;
	index = tc_trace_write_ring(writer, &ring->description, error);
	result = MIN(index, 0);
	for (size_t i = first; !result && i < count; i++) {
		const struct tracecore_block *block = tc_snapshot_block(&ring->copy, i);

		result = note_ids(ring->image, block) ?
				 tc_fail_memory(error) :
				 tc_trace_write_block(writer, index, block, error);
	}
	return result;
}

/* As a ring that has lost all but an empty last block, so that its events count as overwritten. */
static int write_evicted(const struct tc_evicted *evicted, struct tc_trace_writer *writer,
			 struct tc_error *error)
{
	struct tracecore_block block = evicted->totals;
	int index;

	if (!evicted->description.tid)
		return 0;
	block.magic = TRACECORE_BLOCK_MAGIC;
	block.version = TRACECORE_FORMAT_VERSION;
	block.seq = 2;
	block.state = TRACECORE_HEADER_WORDS;
	block.owner = evicted->description.tid;
	index = tc_trace_write_ring(writer, &evicted->description, error);
	return index < 0 ? index : tc_trace_write_block(writer, index, &block, error);
}

void tc_files_unlist(struct tc_programs *programs)
{
	for (struct tc_file *file = TAILQ_FIRST(&programs->files); file;
	     file = TAILQ_NEXT(file, link))
		file->listed = false;
}

int tc_programs_write(struct tc_programs *programs, struct tc_trace_writer *writer,
		      uint64_t from_ns, struct tc_error *error)
{
	struct tc_image *image = TAILQ_FIRST(&programs->images);
	struct tc_ring *ring;
	int result = 0;

	for (ring = TAILQ_FIRST(&programs->live); ring && !result; ring = TAILQ_NEXT(ring, link)) {
		tc_ring_copy(programs, ring);
		result = write_ring(programs, ring, writer, from_ns, error);
		tc_snapshot_free(&ring->copy);
		ring->copied = false;
	}
	for (ring = TAILQ_FIRST(&programs->retired); ring && !result; ring = TAILQ_NEXT(ring, link))
		result = write_ring(programs, ring, writer, from_ns, error);
	tc_files_unlist(programs);
	for (; image && !result; image = TAILQ_NEXT(image, link)) {
		if (image->nr_rings)
			result = write_names(image, writer, error);
	}
	return result ?: write_evicted(&programs->evicted, writer, error);
}
