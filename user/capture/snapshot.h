/* SPDX-License-Identifier: MIT */
/*
 * Copies a ring while its writer goes on, by the protocol of uapi/ring.h.
 *
 * The ring is untrusted. Each of its fields is read once and checked in the copy, so that
 * whatever it holds, the result is a rising series of blocks with sound headers.
 */
#ifndef TC_CAPTURE_SNAPSHOT_H
#define TC_CAPTURE_SNAPSHOT_H

#include <stddef.h>

#include "trace/trace.h"

struct tc_snapshot {
	const struct tracecore_ring *ring;
	int fd;			      /* of a ring with holes, or -1 */
	struct tracecore_ring header; /* checked; head is where the snapshot ends */
	struct tracecore_block *open; /* NULL if there is no sound open block */
	char *sealed;		      /* newest first */
	size_t nr_sealed;
};

/*
 * Fixes the snapshot's end by copying the open block of the ring in the @size bytes at @ring.
 * Returns 0, -ENOMEM, or -EBADMSG if the ring's header is not sound.
 */
int tc_snapshot_begin(struct tc_snapshot *snapshot, const void *ring, size_t size);
/* The same for a mapping of the sparse file @fd, whose holes it then leaves untouched. */
int tc_snapshot_begin_sparse(struct tc_snapshot *snapshot, const void *ring, size_t size, int fd);

/*
 * Copies the older blocks, newest first, so that a writer that wraps meanwhile takes only the
 * oldest. Leaves out those that ended before @from_ns. Returns 0 or -ENOMEM.
 */
int tc_snapshot_complete(struct tc_snapshot *snapshot, uint64_t from_ns);

/* In place of that: copies one block below the end. False if it is overwritten or damaged. */
bool tc_snapshot_copy_sealed(const struct tc_snapshot *snapshot, uint64_t seq,
			     struct tracecore_block *copy);

size_t tc_snapshot_nr_blocks(const struct tc_snapshot *snapshot);
/* Oldest first. */
const struct tracecore_block *tc_snapshot_block(const struct tc_snapshot *snapshot, size_t index);

/* Where a copied block leaves off. */
struct tc_block_end {
	uint64_t tsc;		   /* of its last record */
	uint64_t written, dropped; /* events in it */
};

struct tc_block_end tc_block_end(const struct tracecore_block *block);
/* Adds all the events of the ring that ends with @last to @totals' counts of earlier blocks. */
void tc_block_add_totals(struct tracecore_block *totals, const struct tracecore_block *last);

/* With its payload. */
size_t tc_record_words(uint64_t record);
/* Whether a rewind may take it back, while only such records follow it. */
bool tc_record_is_erasable(uint64_t record);

/* When the last record was written, or 0 if unknown. */
uint64_t tc_snapshot_end_ns(const struct tc_snapshot *snapshot, const struct tc_clock *clock);

/* Leaves an empty snapshot, which may be freed again. */
void tc_snapshot_free(struct tc_snapshot *snapshot);

#endif /* TC_CAPTURE_SNAPSHOT_H */
