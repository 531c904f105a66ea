// SPDX-License-Identifier: MIT
/*
 * Threads' rings. Reading a hole through a mapping would commit memory for it, so a ring is
 * mapped only while it is being copied, and is otherwise read with pread().
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

#define NEEDED_SEALS (F_SEAL_GROW | F_SEAL_SHRINK)
#define HEADER_BYTES_MAX (64u << 10)
#define MALLOC_OVERHEAD 64

/* Returns 0 unless @fd is a memfd that can never fault. Only memfds have seals. */
static size_t sealed_size(const struct tc_programs *programs, int fd)
{
	const uint64_t blocks = (uint64_t)programs->block_size * programs->nr_blocks;
	const int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;
	struct statfs fs;

	if (seals < 0 || (seals & NEEDED_SEALS) != NEEDED_SEALS || fstatfs(fd, &fs) ||
	    fs.f_type != TMPFS_MAGIC || fstat(fd, &status))
		return 0;
	return status.st_size - blocks - 1 < HEADER_BYTES_MAX ? status.st_size : 0;
}

void tc_ring_add(struct tc_programs *programs, struct tc_image *image, struct tc_program *program,
		 const struct tc_trace_ring *owner, uid_t uid, int fd)
{
	const size_t size = sealed_size(programs, fd);
	struct tc_ring *ring = size ? malloc(sizeof(*ring)) : NULL;

	if (!ring || !tc_programs_charge(programs, uid, 1)) {
		programs->lost_threads++;
		free(ring);
		close(fd);
		return;
	}
	*ring = (struct tc_ring){ .description = *owner,
				  .image = image,
				  .program = program,
				  .uid = uid,
				  .fd = fd,
				  .size = size };
	ring->description.kind = TC_RING_THREAD;
	ring->description.image = image->number;
	image->nr_rings++;
	if (program)
		program->nr_rings++;
	TAILQ_INSERT_TAIL(&programs->live, ring, link);
	programs->nr_live++;
	tc_budget_watch(programs);
	tc_overhead_watch(programs, program);
}

static bool read_header(const struct tc_ring *ring, struct tc_thread_ring *header)
{
	return pread(ring->fd, header, sizeof(*header), 0) == sizeof(*header);
}

void tc_ring_update_name(struct tc_programs *programs, struct tc_ring *ring)
{
	struct tc_trace_ring *description = &ring->description;
	struct tc_thread_ring header;

	if (!read_header(ring, &header))
		return;
	memcpy(description->comm, header.comm, sizeof(header.comm));
	/* After an exec, the name in /proc is the next program's. */
	if (!header.exited && ring->program && tc_program_check(programs, ring->program))
		tc_proc_thread_name((pid_t)description->pid, (pid_t)description->tid,
				    description->comm);
}

/* Gives back what the snapshot set aside and did not fill. */
static void shrink(struct tc_snapshot *copy)
{
	if (copy->open)
		copy->open = realloc(copy->open, 8ul * tracecore_state_words(copy->open->state)) ?:
				     copy->open;
	if (copy->nr_sealed) {
		copy->sealed = realloc(copy->sealed, copy->nr_sealed * copy->header.block_size) ?:
				       copy->sealed;
	} else {
		free(copy->sealed);
		copy->sealed = NULL;
	}
}

void tc_ring_copy(struct tc_programs *programs, struct tc_ring *ring)
{
	struct tc_snapshot *copy = &ring->copy;
	void *memory;
	size_t count;

	if (ring->copied)
		return;
	ring->copied = true;
	tc_ring_update_name(programs, ring);
	memory = mmap(NULL, ring->size, PROT_READ, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED) {
		programs->lost_threads++;
		return;
	}
	if (tc_snapshot_begin_sparse(copy, memory, ring->size, ring->fd) ||
	    copy->header.block_size != programs->block_size || tc_snapshot_complete(copy, 0) ||
	    (copy->header.head && !tc_snapshot_nr_blocks(copy))) {
		tc_snapshot_free(copy);
		programs->nr_damaged++;
	}
	munmap(memory, ring->size);
	shrink(copy);
	count = tc_snapshot_nr_blocks(copy);
	if (count)
		ring->end_tsc = tc_block_end(tc_snapshot_block(copy, count - 1)).tsc;
}

uint64_t tc_ring_bytes(const struct tc_ring *ring)
{
	const struct tc_snapshot *copy = &ring->copy;

	return sizeof(*ring) + MALLOC_OVERHEAD + copy->nr_sealed * copy->header.block_size +
	       (copy->open ? 8ul * tracecore_state_words(copy->open->state) : 0);
}

static void free_retired(struct tc_programs *programs, struct tc_ring *ring)
{
	tc_feed_forget_ring(programs, ring);
	programs->retired_bytes -= tc_ring_bytes(ring);
	TAILQ_REMOVE(&programs->retired, ring, link);
	ring->image->nr_rings--;
	tc_snapshot_free(&ring->copy);
	free(ring);
}

static void retire(struct tc_programs *programs, struct tc_ring *ring)
{
	const off_t page = sysconf(_SC_PAGESIZE);

	tc_ring_copy(programs, ring);
	programs->watches.held_back += tc_ring_held_back(ring);
	/* A program that has been released still maps it. */
	fallocate(ring->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, page, (off_t)ring->size);
	close(ring->fd);
	ring->fd = -1;
	tc_programs_refund(programs, ring->uid, 1);
	if (ring->program)
		ring->program->nr_rings--;
	ring->program = NULL;

	TAILQ_REMOVE(&programs->live, ring, link);
	programs->nr_live--;
	TAILQ_INSERT_TAIL(&programs->retired, ring, link);
	programs->retired_bytes += tc_ring_bytes(ring);
	tc_feed_retire(programs, ring);
	if (!tc_snapshot_nr_blocks(&ring->copy))
		free_retired(programs, ring);
}

static bool has_ended(const struct tc_ring *ring)
{
	struct tc_thread_ring header;

	if (ring->program ? ring->program->memory < 0 :
			    kill((pid_t)ring->description.pid, 0) && errno == ESRCH)
		return true;
	return !read_header(ring, &header) || header.exited;
}

void tc_rings_sweep(struct tc_programs *programs)
{
	for (struct tc_ring *ring = TAILQ_FIRST(&programs->live), *next; ring; ring = next) {
		next = TAILQ_NEXT(ring, link);
		if (!programs->recording || has_ended(ring))
			retire(programs, ring);
	}
}

void tc_ring_drop_oldest(struct tc_programs *programs, struct tc_ring *ring)
{
	if (tc_snapshot_nr_blocks(&ring->copy) == 1) {
		programs->evicted.description = ring->description;
		tc_block_add_totals(&programs->evicted.totals, tc_snapshot_block(&ring->copy, 0));
		free_retired(programs, ring);
		return;
	}
	ring->copy.nr_sealed--;
	programs->retired_bytes -= ring->copy.header.block_size;
	shrink(&ring->copy);
}

void tc_rings_free(struct tc_programs *programs)
{
	for (struct tc_ring *ring = TAILQ_FIRST(&programs->retired), *next; ring; ring = next) {
		next = TAILQ_NEXT(ring, link);
		free_retired(programs, ring);
	}
}
