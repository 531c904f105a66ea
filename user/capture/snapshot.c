// SPDX-License-Identifier: MIT
#include "capture/snapshot.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Copies of an open block that rewinding may spoil before the reader settles for a prefix. */
#define REWIND_TRIES 8
/* Times that the writer may lap the reader of the open block. */
#define LAP_TRIES 32
/* A block's position has 16 bits. */
#define BLOCK_BYTES_MAX (8u << 16)

enum copy {
	COPY_SOUND,
	COPY_REWOUND, /* the header is sound, but words may have changed under the copy */
	COPY_FAILED,  /* the slot holds another block, or nonsense */
};

/* Forbids the compiler to read @from again in place of the copy. */
static void copy_once(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	/* Pairs with the writer's barriers after it clears seq and after it rewinds. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	__asm__ volatile("" : : "r"(to) : "memory");
}

/* Pairs with the writer's release stores of head, seq and state. */
static uint64_t acquire(const __u64 *field)
{
	return __atomic_load_n(field, __ATOMIC_ACQUIRE);
}

static bool is_sound_ring(const struct tracecore_ring *ring, size_t size)
{
	return ring->magic == TRACECORE_RING_MAGIC && ring->version == TRACECORE_FORMAT_VERSION &&
	       ring->block_size >= sizeof(struct tracecore_block) &&
	       ring->block_size <= BLOCK_BYTES_MAX && ring->block_size % 8 == 0 &&
	       ring->first_block >= sizeof(*ring) && ring->first_block <= size &&
	       ring->first_block % 8 == 0 && ring->nr_blocks &&
	       ring->nr_blocks <= (size - ring->first_block) / ring->block_size;
}

/* Reading a hole of a memfd would fill it. */
static bool is_hole(const struct tc_snapshot *snapshot, const void *place)
{
	const off_t offset = (const char *)place - (const char *)snapshot->ring;

	return snapshot->fd >= 0 && lseek(snapshot->fd, offset, SEEK_DATA) != offset;
}

static enum copy copy_block(const struct tc_snapshot *snapshot, uint64_t seq,
			    struct tracecore_block *copy)
{
	const struct tracecore_ring *header = &snapshot->header;
	const struct tracecore_block *block =
		(const void *)((const char *)snapshot->ring + header->first_block +
			       (seq - 1) % header->nr_blocks * header->block_size);
	uint64_t state, later_state;
	size_t words;

	if (is_hole(snapshot, block) || acquire(&block->seq) != seq)
		return COPY_FAILED;
	state = acquire(&block->state);
	words = tracecore_state_words(state);
	if (words < TRACECORE_HEADER_WORDS || words > header->block_size / 8 ||
	    is_hole(snapshot, (const __u64 *)block + words - 1))
		return COPY_FAILED;
	copy_once(copy, block, words * 8);
	later_state = acquire(&block->state);
	if (acquire(&block->seq) != seq || copy->magic != TRACECORE_BLOCK_MAGIC ||
	    copy->version != TRACECORE_FORMAT_VERSION)
		return COPY_FAILED;

	copy->seq = seq;
	copy->state = state;
	if (tracecore_state_rewound(later_state) != tracecore_state_rewound(state))
		return COPY_REWOUND;
	return COPY_SOUND;
}

size_t tc_record_words(uint64_t record)
{
	if (tracecore_record_kind(record) != TRACECORE_EXTENDED)
		return 1;
	return 1 + tracecore_extended_words(record);
}

bool tc_record_is_erasable(uint64_t record)
{
	const enum tracecore_kind kind = tracecore_record_kind(record);

	return kind == TRACECORE_ENTER || kind == TRACECORE_PAD ||
	       (kind == TRACECORE_EXTENDED && tracecore_extended_type(record) == TRACECORE_ARG);
}

/*
 * No rewind reaches below a record that cannot be erased. So if @earlier already saw such a
 * record, the words that @later read below it are final.
 */
static void cut_to_agreement(struct tracecore_block *later, const struct tracecore_block *earlier)
{
	const size_t limit = MIN(tracecore_state_words(later->state),
				 tracecore_state_words(earlier->state));
	const __u64 *words = (const __u64 *)later, *earlier_words = (const __u64 *)earlier;
	size_t agreed = TRACECORE_HEADER_WORDS, end = TRACECORE_HEADER_WORDS;

	while (agreed < limit && words[agreed] == earlier_words[agreed])
		agreed++;
	for (size_t at = end, next; at < agreed; at = next) {
		next = at + tc_record_words(words[at]);
		if (next <= agreed && !tc_record_is_erasable(words[at]))
			end = next;
	}
	later->state -= tracecore_state_words(later->state) - end;
	later->flags |= TRACECORE_BLOCK_CUT;
}

static bool copy_open_block(struct tc_snapshot *snapshot, struct tracecore_block *spare)
{
	const uint64_t seq = snapshot->header.head;

	for (int i = 0; i < REWIND_TRIES; i++) {
		const enum copy result = copy_block(snapshot, seq, snapshot->open);

		if (result != COPY_REWOUND)
			return result == COPY_SOUND;
		if (i == REWIND_TRIES - 2)
			memcpy(spare, snapshot->open,
			       8ul * tracecore_state_words(snapshot->open->state));
	}
	cut_to_agreement(snapshot->open, spare);
	return true;
}

int tc_snapshot_begin(struct tc_snapshot *snapshot, const void *ring, size_t size)
{
	return tc_snapshot_begin_sparse(snapshot, ring, size, -1);
}

int tc_snapshot_begin_sparse(struct tc_snapshot *snapshot, const void *ring, size_t size, int fd)
{
	struct tracecore_ring *header = &snapshot->header;
	bool copied = false;
	char *blocks;

	*snapshot = (struct tc_snapshot){ .ring = ring, .fd = fd };
	if (size >= sizeof(*header) && !is_hole(snapshot, ring))
		copy_once(header, ring, sizeof(*header));
	header->head = 0;
	if (!is_sound_ring(header, size))
		return -EBADMSG;

	blocks = reallocarray(NULL, 2, header->block_size);
	if (!blocks)
		return -ENOMEM;
	snapshot->open = (void *)blocks;
	for (int i = 0; i < LAP_TRIES && !copied; i++) {
		header->head = acquire(&snapshot->ring->head);
		if (!header->head)
			break;
		copied = copy_open_block(snapshot, (void *)(blocks + header->block_size));
	}
	if (!copied) {
		free(blocks);
		snapshot->open = NULL;
	}
	return 0;
}

static struct tracecore_block *sealed_block(const struct tc_snapshot *snapshot, size_t age)
{
	return (void *)(snapshot->sealed + age * snapshot->header.block_size);
}

static bool began_before(const struct tracecore_block *block, uint64_t ns)
{
	return block && block->mono_ns && block->mono_ns < ns;
}

int tc_snapshot_complete(struct tc_snapshot *snapshot, uint64_t from_ns)
{
	const struct tracecore_ring *header = &snapshot->header;
	const uint64_t nr_held = MIN(header->head, header->nr_blocks);

	if (nr_held < 2 || began_before(snapshot->open, from_ns))
		return 0;
	snapshot->sealed = reallocarray(NULL, nr_held - 1, header->block_size);
	if (!snapshot->sealed)
		return -ENOMEM;

	for (uint64_t seq = header->head - 1; seq > header->head - nr_held; seq--) {
		struct tracecore_block *copy = sealed_block(snapshot, snapshot->nr_sealed);

		if (copy_block(snapshot, seq, copy) == COPY_SOUND) {
			snapshot->nr_sealed++;
			if (began_before(copy, from_ns))
				break;
		} else if (acquire(&snapshot->ring->head) - seq >= header->nr_blocks - 1) {
			/* Not a damaged block: the writer has wrapped this far. */
			break;
		}
	}
	if (!snapshot->open && snapshot->nr_sealed)
		sealed_block(snapshot, 0)->flags |= TRACECORE_BLOCK_CUT;
	return 0;
}

bool tc_snapshot_copy_sealed(const struct tc_snapshot *snapshot, uint64_t seq,
			     struct tracecore_block *copy)
{
	return copy_block(snapshot, seq, copy) == COPY_SOUND;
}

size_t tc_snapshot_nr_blocks(const struct tc_snapshot *snapshot)
{
	return snapshot->nr_sealed + (snapshot->open != NULL);
}

const struct tracecore_block *tc_snapshot_block(const struct tc_snapshot *snapshot, size_t index)
{
	if (index == snapshot->nr_sealed)
		return snapshot->open;
	return sealed_block(snapshot, snapshot->nr_sealed - 1 - index);
}

struct tc_block_end tc_block_end(const struct tracecore_block *block)
{
	const __u64 *words = (const __u64 *)block;
	const size_t count = tracecore_state_words(block->state);
	struct tc_block_end end = { .tsc = block->tsc };

	for (size_t at = TRACECORE_HEADER_WORDS; at < count; at += tc_record_words(words[at])) {
		const enum tracecore_kind kind = tracecore_record_kind(words[at]);
		const enum tracecore_type type = tracecore_extended_type(words[at]);

		if (kind == TRACECORE_PAD)
			continue;
		if (kind != TRACECORE_EXTENDED || type >= TRACECORE_FIRST_EVENT)
			end.written++;
		else if (type == TRACECORE_TIME && at + 1 < count)
			end.tsc = words[at + 1];
		else if (type == TRACECORE_LOST && at + 1 < count)
			end.dropped += words[at + 1];
		end.tsc = end.tsc >> 32 << 32 | (uint32_t)words[at];
	}
	return end;
}

void tc_block_add_totals(struct tracecore_block *totals, const struct tracecore_block *last)
{
	const struct tc_block_end end = tc_block_end(last);

	totals->tsc = end.tsc;
	totals->cpu = last->cpu;
	totals->written_before += last->written_before + end.written;
	totals->rewound_before += last->rewound_before +
				  2ull * tracecore_state_rewound(last->state);
	totals->dropped_before += last->dropped_before + end.dropped;
}

uint64_t tc_snapshot_end_ns(const struct tc_snapshot *snapshot, const struct tc_clock *clock)
{
	const struct tracecore_block *block = snapshot->open;
	const __u64 *words = (const __u64 *)block;
	struct tracecore_time anchor;
	uint32_t ticks = 0;
	size_t end;

	if (!block || !clock->hz)
		return 0;
	anchor = (struct tracecore_time){ block->tsc, block->mono_ns };
	end = tracecore_state_words(block->state);
	for (size_t at = TRACECORE_HEADER_WORDS; at < end; at += tc_record_words(words[at])) {
		const enum tracecore_kind kind = tracecore_record_kind(words[at]);

		if (kind == TRACECORE_EXTENDED && at + 2 < end &&
		    tracecore_extended_type(words[at]) == TRACECORE_TIME)
			memcpy(&anchor, &words[at + 1], sizeof(anchor));
		if (kind != TRACECORE_PAD)
			ticks = (uint32_t)(words[at] - anchor.tsc);
	}
	return anchor.mono_ns ? anchor.mono_ns + ticks * 1000000000ull / clock->hz : 0;
}

void tc_snapshot_free(struct tc_snapshot *snapshot)
{
	free(snapshot->open);
	free(snapshot->sealed);
	*snapshot = (struct tc_snapshot){ 0 };
}
