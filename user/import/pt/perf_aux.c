// SPDX-License-Identifier: MIT
/*
 * A piece may end in mid-packet, and libipt needs its bytes end to end. So a buffer of several
 * pieces is copied to a scratch file, while a lone piece is read where it lies.
 */
#include "import/pt/perf_aux.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/order.h"
#include "base/outfile.h"

/* perf pads a piece with up to this many zeros. */
#define PADDING_MAX 7
#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define PSB_SIZE (sizeof(PSB) - 1)
/* Only a capture without timestamps has PSBs that start alike. */
#define OVERLAP_PROBE 64
#define OVERLAP_TRIES 16
#define SCRATCH "a scratch file in TMPDIR"

/* Bytes of the file that go into a buffer. */
struct span {
	struct tc_pt_aux_place place;
	uint64_t offset, size;
	bool continues; /* the span before it */
	bool after_loss;
};

struct copy {
	size_t buffer; /* an index */
	uint64_t offset;
};

struct joiner {
	struct tc_pt_reader *reader;
	const struct tc_pt_aux *aux;
	const uint8_t *file;
	TC_ARRAY(struct span) spans;
	size_t next_loss;
	TC_ARRAY(struct copy) copies;
	int scratch;
	uint64_t scratch_size;
};

static int compare_owners(const struct tc_pt_aux_place *left, const struct tc_pt_aux_place *right)
{
	return TC_ORDER(left->cpu, right->cpu) ?: TC_ORDER(left->thread, right->thread);
}

static int compare_places(const void *a, const void *b)
{
	const struct tc_pt_aux_place *left = a, *right = b;

	return compare_owners(left, right) ?: TC_ORDER(left->position, right->position);
}

static int compare_pieces(const void *a, const void *b)
{
	const struct tc_pt_aux_piece *left = a, *right = b;

	return compare_owners(&left->place, &right->place) ?: TC_ORDER(left->offset, right->offset);
}

/* How many of the @old bytes, at their end, the @new ones start with. @new starts with a PSB. */
static uint64_t measure_overlap(const uint8_t *old, uint64_t old_size, const uint8_t *new,
				uint64_t new_size)
{
	const uint8_t *const end = old + old_size;
	const size_t probe = new_size < OVERLAP_PROBE ? new_size : OVERLAP_PROBE;

	for (int tries = 0; tries < OVERLAP_TRIES && old < end; tries++, old++) {
		const uint8_t *found = memmem(old, end - old, new, probe);
		uint64_t size;

		/* Near the end, less than a probe is left to match. */
		if (!found && (size_t)(end - old) > probe)
			old = end - probe;
		old = found ?: memmem(old, end - old, PSB, PSB_SIZE);
		if (!old)
			break;
		size = end - old;
		if (!memcmp(old, new, size < new_size ? size : new_size))
			return size;
	}
	return 0;
}

/* A snapshot repeats the end of the one before, @old, unless the area has wrapped since. */
static void follow_snapshot(struct joiner *joiner, const struct tc_pt_aux_piece *old,
			    struct span *last, struct span *span)
{
	/* It ends no sooner than @old does, so it can repeat only this much. */
	const uint64_t tail = MIN(old->size, span->size + PADDING_MAX);
	const uint8_t *const before = joiner->file + old->offset + old->size - tail;
	const uint8_t *const start = joiner->file + span->offset;
	const uint8_t *const psb = memmem(start, span->size, PSB, PSB_SIZE);
	uint64_t padding = 0, repeated = 0;

	while (padding < PADDING_MAX && padding < last->size && !before[tail - padding - 1])
		padding++;
	if (psb)
		repeated = measure_overlap(before, tail - padding, psb, span->size - (psb - start));
	tc_pt_drop_pages(before, tail);
	tc_pt_drop_pages(start, span->size);
	if (!repeated)
		return;
	repeated += psb - start;
	span->continues = true;
	if (repeated + padding >= span->size) {
		span->size = 0;
		return;
	}
	last->size -= padding;
	span->offset += repeated;
	span->size -= repeated;
}

/* The next piece's position shows how much of the last one was padding. */
static void follow_stream(struct span *last, struct span *span)
{
	const uint64_t padding = last->place.position + last->size - span->place.position;

	span->continues = padding <= PADDING_MAX && padding <= last->size;
	if (span->continues)
		last->size -= padding;
}

/* Adds @span, cut wherever packets were lost. */
static int add_span(struct joiner *joiner, struct span span)
{
	for (; joiner->next_loss < joiner->aux->losses.count; joiner->next_loss++) {
		const struct tc_pt_aux_place *loss = &joiner->aux->losses.items[joiner->next_loss];
		struct span head = span;

		if (compare_places(loss, &span.place) < 0)
			continue;
		head.size = loss->position - span.place.position;
		/* A loss in what may be padding belongs to the next piece. */
		if (compare_owners(loss, &span.place) || head.size >= span.size ||
		    (head.size && span.size - head.size <= PADDING_MAX))
			break;
		if (head.size && tc_array_push(&joiner->spans, head))
			return -ENOMEM;
		span.place.position += head.size;
		span.offset += head.size;
		span.size -= head.size;
		span.continues = false;
		span.after_loss = true;
	}
	return tc_array_push(&joiner->spans, span);
}

static int find_spans(struct joiner *joiner)
{
	const struct tc_pt_aux_piece *previous = NULL;

	for (size_t i = 0; i < joiner->aux->pieces.count; i++) {
		const struct tc_pt_aux_piece *piece = &joiner->aux->pieces.items[i];
		struct span span = { .place = piece->place,
				     .offset = piece->offset,
				     .size = piece->size };

		if (previous && !compare_owners(&previous->place, &piece->place)) {
			struct span *last = &joiner->spans.items[joiner->spans.count - 1];

			if (joiner->aux->snapshots)
				follow_snapshot(joiner, previous, last, &span);
			else
				follow_stream(last, &span);
			span.after_loss = !span.continues;
			if (!span.size)
				continue;
		}
		if (add_span(joiner, span))
			return tc_fail_memory(joiner->reader->error);
		previous = piece;
	}
	return 0;
}

static int copy_span(struct joiner *joiner, const struct span *span)
{
	const struct tc_pt_reader *reader = joiner->reader;
	const off_t end = (off_t)(span->offset + span->size);

	if (joiner->scratch < 0)
		joiner->scratch = tc_tempfile_open(reader->error);
	if (joiner->scratch < 0)
		return joiner->scratch;
	for (off_t at = (off_t)span->offset; at < end;) {
		errno = ENODATA;
		if (sendfile(joiner->scratch, fileno(reader->import->file), &at, end - at) <= 0)
			return tc_fail_errno(reader->error, "cannot copy packets to " SCRATCH);
	}
	joiner->scratch_size += span->size;
	return 0;
}

static int add_buffer(struct joiner *joiner, const struct span *spans, size_t count)
{
	struct tc_pt_capture *capture = joiner->reader->capture;
	const struct copy copy = { capture->buffers.count, joiner->scratch_size };
	struct tc_pt_buffer buffer = { .data = joiner->file + spans->offset,
				       .cpu = spans->place.cpu,
				       .thread = spans->place.thread,
				       .after_loss = spans->after_loss };

	for (size_t i = 0; i < count; i++) {
		const int ret = count > 1 ? copy_span(joiner, &spans[i]) : 0;

		if (ret)
			return ret;
		buffer.size += spans[i].size;
	}
	if (buffer.size && (tc_array_push(&capture->buffers, buffer) ||
			    (count > 1 && tc_array_push(&joiner->copies, copy))))
		return tc_fail_memory(joiner->reader->error);
	return 0;
}

static int add_buffers(struct joiner *joiner)
{
	struct tc_pt_reader *reader = joiner->reader;
	const struct span *spans = joiner->spans.items;
	const uint8_t *copied;
	uint64_t size;
	int ret = 0;

	for (size_t first = 0, end = 1; !ret && first < joiner->spans.count; first = end++) {
		while (end < joiner->spans.count && spans[end].continues)
			end++;
		ret = add_buffer(joiner, &spans[first], end - first);
	}
	if (ret || !joiner->copies.count)
		return ret;
	ret = tc_pt_reader_map(reader, joiner->scratch, SCRATCH, &copied, &size);
	for (size_t i = 0; !ret && i < joiner->copies.count; i++) {
		const struct copy *copy = &joiner->copies.items[i];

		reader->capture->buffers.items[copy->buffer].data = copied + copy->offset;
	}
	return ret;
}

int tc_pt_aux_join(struct tc_pt_reader *reader, struct tc_pt_aux *aux)
{
	struct joiner joiner = { .reader = reader, .aux = aux, .scratch = -1 };
	uint64_t size;
	int ret;

	if (!aux->pieces.count)
		return 0;
	qsort(aux->pieces.items, aux->pieces.count, sizeof(aux->pieces.items[0]), compare_pieces);
	if (aux->losses.count)
		qsort(aux->losses.items, aux->losses.count, sizeof(aux->losses.items[0]),
		      compare_places);
	ret = tc_pt_reader_map(reader, fileno(reader->import->file), reader->import->path,
			       &joiner.file, &size);
	ret = ret ?: find_spans(&joiner);
	ret = ret ?: add_buffers(&joiner);
	if (joiner.scratch >= 0)
		close(joiner.scratch);
	free(joiner.copies.items);
	free(joiner.spans.items);
	return ret;
}
