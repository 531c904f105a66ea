// SPDX-License-Identifier: MIT
#include "capture/dump.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "capture/clock.h"

/*
 * Compressing is far slower than copying, and small rings would wrap while they wait for their
 * turn. So rings are copied ahead, as long as they are this small together.
 */
#define COPY_AHEAD_BYTES (32u << 20)

int tc_dump_write_meta(struct tc_dump *dump, uint64_t end_ns, struct tc_trace_writer *writer,
		       struct tc_error *error)
{
	const struct tc_dump_request *request = &dump->request;
	struct tc_trace_meta meta;
	struct utsname machine;

	if (dump->recording)
		dump->meta.complete_until_ns = request->frozen_ns ?: end_ns;
	else
		end_ns = MAX(end_ns, request->other_end_ns);
	if (request->last_ns && request->last_ns < end_ns)
		dump->meta.from_ns = end_ns - request->last_ns;
	if (request->on_range)
		request->on_range(request->context, &dump->meta);
	uname(&machine);
	meta = dump->meta;
	meta.trigger = request->trigger;
	meta.host = machine.nodename;
	meta.kernel = machine.release;
	return tc_trace_write_meta(writer, &meta, error);
}

static int copy_ahead(struct tc_dump *dump, struct tc_error *error)
{
	for (size_t bytes = 0; dump->nr_copied < dump->rings.count; dump->nr_copied++) {
		struct tc_dump_ring *ring = &dump->rings.items[dump->nr_copied];

		if (bytes && bytes + ring->size > COPY_AHEAD_BYTES)
			break;
		bytes += ring->size;
		if (tc_snapshot_complete(&ring->snapshot, dump->meta.from_ns))
			return tc_fail_memory(error);
	}
	return 0;
}

static uint64_t ring_end_ns(const struct tc_dump_ring *ring, const struct tc_clock *clock)
{
	static const struct tc_clock nanoseconds = { .hz = 1000000000 };

	return tc_snapshot_end_ns(&ring->snapshot, ring->restamp ? &nanoseconds : clock);
}

int tc_dump_begin(struct tc_dump *dump, struct tc_trace_writer *writer, struct tc_error *error)
{
	uint64_t end_ns = dump->recording ? tc_clock_mono_ns() : 0;

	for (size_t i = 0; i < dump->rings.count; i++) {
		struct tc_dump_ring *ring = &dump->rings.items[i];

		if (tc_snapshot_begin(&ring->snapshot, ring->memory, ring->size) == -ENOMEM)
			return tc_fail_memory(error);
		if (!dump->recording)
			end_ns = MAX(end_ns, ring_end_ns(ring, &dump->meta.clock));
	}
	return tc_dump_write_meta(dump, end_ns, writer, error) ?: copy_ahead(dump, error);
}

static int write_ring(struct tc_dump_ring *ring, struct tc_trace_writer *writer,
		      struct tc_error *error)
{
	const int index = tc_trace_write_ring(writer, &ring->description, error);
	int result = MIN(index, 0);

	for (size_t i = 0; !result && i < tc_snapshot_nr_blocks(&ring->snapshot); i++) {
		const struct tracecore_block *block = tc_snapshot_block(&ring->snapshot, i);

		if (ring->restamp)
			block = tc_restamp_block(ring->restamp, block);
		result = tc_trace_write_block(writer, index, block, error);
	}
	tc_snapshot_free(&ring->snapshot);
	return result;
}

int tc_dump_write_rings(struct tc_dump *dump, struct tc_trace_writer *writer,
			struct tc_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < dump->rings.count; i++) {
		if (i == dump->nr_copied)
			result = copy_ahead(dump, error);
		if (!result)
			result = write_ring(&dump->rings.items[i], writer, error);
	}
	return result;
}

void tc_dump_free(struct tc_dump *dump)
{
	for (size_t i = 0; i < dump->rings.count; i++)
		tc_snapshot_free(&dump->rings.items[i].snapshot);
	free(dump->rings.items);
}
