// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "capture/snapshot.h"
#include "unsealed.h"

#define PICK(edit, array) ((array)[below(edit, TC_ARRAY_SIZE(array))])
#define PAYLOAD_WORDS_MAX 5

struct edit {
	uint8_t *data;
	size_t size, room;
	unsigned int *seed;
	size_t start, end; /* of the chunk, from its separator */
	size_t content;
};

static uint32_t below(const struct edit *edit, size_t limit)
{
	return rand_r(edit->seed) % limit;
}

static uint64_t word_at(const struct edit *edit, size_t at)
{
	uint64_t word = 0;

	memcpy(&word, edit->data + at, MIN(sizeof(word), edit->end - at));
	return word;
}

/* Puts @size bytes, which lie below @at if they are the input's, in place of @removed ones. */
static void replace(struct edit *edit, size_t at, size_t removed, const void *bytes, size_t size)
{
	if (at + removed > edit->end || edit->size - removed + size > edit->room)
		return;
	memmove(edit->data + at + size, edit->data + at + removed, edit->size - at - removed);
	memcpy(edit->data + at, bytes, size);
	edit->size += size - removed;
}

/* The sample's ids, tids and CPUs are among these, so that new records meet its own. */
static uint32_t some_id(const struct edit *edit)
{
	static const uint32_t ids[] = { 0,
					0,
					1,
					1,
					2,
					3,
					4,
					5,
					6,
					7,
					10,
					10,
					11,
					11,
					12,
					13,
					335,
					TRACECORE_ID_VECTOR,
					TRACECORE_ID_FUNCTION,
					TRACECORE_ID_FUNCTION + 1,
					TC_IMAGE_UPROBES,
					UINT32_MAX };

	return PICK(edit, ids);
}

static uint64_t near(const struct edit *edit, uint64_t value)
{
	const uint64_t step = 1ull << below(edit, below(edit, 2) ? 18 : 64);
	const uint64_t values[] = {
		value + step, value + step, value - step, value - step, step, -step, 0
	};

	return PICK(edit, values);
}

static void insert_record(struct edit *edit, size_t at, uint32_t time)
{
	const uint32_t type =
		below(edit, 2) ?
			TRACECORE_TIME + below(edit, TRACECORE_INSIDE) :
			TRACECORE_FIRST_EVENT +
				below(edit, TRACECORE_SWITCH_IN - TRACECORE_FIRST_EVENT + 1);
	uint64_t words[1 + PAYLOAD_WORDS_MAX];
	size_t count = 0;

	if (below(edit, 2)) {
		words[0] = tracecore_record(below(edit, TRACECORE_EXTENDED),
					    some_id(edit) & TRACECORE_ID_MAX, time);
	} else {
		count = below(edit, 4) ? PAYLOAD_WORDS_MAX : below(edit, PAYLOAD_WORDS_MAX);
		words[0] = tracecore_extended(type, count, below(edit, 8), time);
	}
	for (size_t i = 1; i <= count; i++)
		words[i] = (uint64_t)some_id(edit) << 32 | some_id(edit);
	if (count && type == TRACECORE_TIME)
		words[1] = near(edit, word_at(edit, edit->content +
							    offsetof(struct tracecore_block, tsc)));
	replace(edit, at, 0, words, (1 + count) * sizeof(*words));
}

static size_t pick_record(const struct edit *edit)
{
	size_t at = edit->content + sizeof(struct tracecore_block), chosen = at;

	for (size_t seen = 1; at < edit->end; at += 8 * tc_record_words(word_at(edit, at))) {
		if (!below(edit, seen++))
			chosen = at;
	}
	return chosen;
}

static void change_record(struct edit *edit)
{
	const size_t at = pick_record(edit);
	const uint64_t record = word_at(edit, at);
	const size_t size = MIN(8 * tc_record_words(record), edit->end - at);

	switch (below(edit, 6)) {
	case 0:
		replace(edit, at, size, "", 0);
		break;
	case 1:
		replace(edit, at + size, 0, edit->data + at, size);
		break;
	case 2:
		replace(edit, at, 4, &(uint32_t){ near(edit, record) }, 4);
		break;
	case 3:
		replace(edit, at + 8 + 4ul * below(edit, 4), 4, &(uint32_t){ some_id(edit) }, 4);
		break;
	default:
		insert_record(edit, at, (uint32_t)record);
	}
}

static void change_block(struct edit *edit)
{
	const size_t at = edit->content + 8ul * below(edit, TRACECORE_HEADER_WORDS);

	if (below(edit, 5))
		change_record(edit);
	else
		replace(edit, at, 8, &(uint64_t){ near(edit, word_at(edit, at)) }, 8);
}

static bool pick_chunk(struct edit *edit, uint32_t type, size_t least)
{
	struct fuzz_bytes rest = { edit->data, edit->size }, piece;
	size_t seen = 0;

	fuzz_split(&rest, FUZZ_CHUNK_START, &piece);
	while (fuzz_split(&rest, FUZZ_CHUNK_START, &piece)) {
		if (piece.size < sizeof(struct fuzz_chunk) + least ||
		    memcmp(piece.data, &type, sizeof(type)) != 0 || below(edit, ++seen))
			continue;
		edit->start = piece.data - edit->data - strlen(FUZZ_CHUNK_START);
		edit->content = piece.data - edit->data + sizeof(struct fuzz_chunk);
		edit->end = piece.data - edit->data + piece.size;
	}
	return seen;
}

/* The copy goes to any of the first rings, or to a new one. */
static void copy_chunk(struct edit *edit)
{
	const size_t size = edit->end - edit->start;
	const size_t subject = edit->content - sizeof(struct fuzz_chunk) +
			       offsetof(struct fuzz_chunk, subject);

	replace(edit, edit->end, 0, edit->data + edit->start, size);
	edit->data[subject] = below(edit, 6);
}

size_t fuzz_mutate_unsealed(uint8_t *data, size_t size, size_t room, unsigned int *seed)
{
	struct edit edit = { .data = data, .size = size, .room = room, .seed = seed };
	const bool ring = !below(&edit, 10);

	if (ring ? !pick_chunk(&edit, TC_CHUNK_RING, sizeof(struct tc_file_ring)) :
		   !pick_chunk(&edit, FUZZ_CHUNK_WORDS, sizeof(struct tracecore_block)))
		return 0;
	if (!below(&edit, 16))
		copy_chunk(&edit);
	else if (!below(&edit, 24))
		replace(&edit, edit.start, edit.end - edit.start, "", 0);
	else if (ring)
		replace(&edit, edit.content + 4ul * below(&edit, 5), 4,
			&(uint32_t){ some_id(&edit) }, 4);
	else
		change_block(&edit);
	return edit.size;
}
