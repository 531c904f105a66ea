// SPDX-License-Identifier: MIT
#include "export/perfetto_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/walk.h"
#include "base/text.h"

#define BUFFER_SIZE ((size_t)256 << 10)

/* The keys of Trace.packet and Packet.timestamp, and the most that they and their numbers take. */
#define PACKET_KEY (1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
#define TIMESTAMP_KEY (8 << 3 | PROTOBUF_C_WIRE_TYPE_VARINT)
#define STAMP_SIZE_MAX 13

enum track_kind {
	TRACK_THREAD = 1,
	TRACK_PROCESS,
	TRACK_UNKNOWN,
	TRACK_USER_GAPS,
	TRACK_KERNEL_GAPS,
	TRACK_CPU_GAPS,
};

int tc_pf_fail_memory(struct tc_pf_writer *writer)
{
	if (!writer->failure)
		writer->failure = tc_fail_memory(writer->error);
	return writer->failure;
}

int tc_pf_open(struct tc_pf_writer *writer, const struct tc_export *export, struct tc_error *error)
{
	*writer = (struct tc_pf_writer){ .export = export, .error = error };
	writer->text = open_memstream(&writer->text_data, &writer->text_size);
	if (!writer->text || tc_array_reserve(&writer->buffer, BUFFER_SIZE))
		return tc_pf_fail_memory(writer);
	return 0;
}

static void flush(struct tc_pf_writer *writer)
{
	const size_t size = writer->buffer.count;

	if (!writer->failure && fwrite(writer->buffer.items, 1, size, writer->export->out) != size)
		writer->failure = tc_fail_errno(writer->error, "cannot write the export");
	writer->bytes += size;
	writer->buffer.count = 0;
}

int tc_pf_close(struct tc_pf_writer *writer)
{
	flush(writer);
	if (writer->text)
		fclose(writer->text);
	free(writer->text_data);
	free(writer->described.items);
	free(writer->buffer.items);
	return writer->failure;
}

void tc_pf_put(struct tc_pf_writer *writer, Pf__Packet *packet)
{
	const Pf__Trace trace = TC_PF(Pf__Trace, trace, .packet = packet);
	const size_t size = pf__trace__get_packed_size(&trace);

	if (writer->buffer.count + size > writer->buffer.capacity)
		flush(writer);
	if (tc_array_reserve(&writer->buffer, size))
		tc_pf_fail_memory(writer);
	else
		writer->buffer.count +=
			pf__trace__pack(&trace, writer->buffer.items + writer->buffer.count);
}

void tc_pf_put_event(struct tc_pf_writer *writer, uint64_t ns, Pf__Event *event)
{
	tc_pf_put(writer, &TC_PF_PACKET(.has_timestamp = true, .timestamp = ns, .event = event));
}

struct tc_pf_stencil tc_pf_stencil(Pf__Event *event)
{
	struct tc_pf_stencil stencil = { 0 };

	stencil.size = (uint8_t)pf__packet__pack(&TC_PF_PACKET(.event = event), stencil.bytes);
	return stencil;
}

/* protobuf-c interprets a message's description as it packs, which is too slow for each call. */
void tc_pf_stamp(struct tc_pf_writer *writer, uint64_t ns, const struct tc_pf_stencil *stencil)
{
	uint8_t *start, *at;

	if (writer->buffer.count + STAMP_SIZE_MAX + sizeof(*stencil) > writer->buffer.capacity)
		flush(writer);
	start = writer->buffer.items + writer->buffer.count;
	start[0] = PACKET_KEY;
	start[2] = TIMESTAMP_KEY;
	for (at = start + 3; ns >= 0x80; ns >>= 7)
		*at++ = (uint8_t)(ns | 0x80);
	*at++ = (uint8_t)ns;
	memcpy(at, stencil->bytes, sizeof(stencil->bytes));
	at += stencil->size;
	start[1] = (uint8_t)(at - start - 2);
	writer->buffer.count += (size_t)(at - start);
}

/* Instants are empty slices too: Perfetto would nest its own kind when they share a time. */
void tc_pf_put_slice(struct tc_pf_writer *writer, uint64_t track, uint64_t start_ns,
		     uint64_t end_ns, Pf__Event *begin)
{
	Pf__Event end = TC_PF(Pf__Event, event, .has_type = true, .type = PF__EVENT__TYPE__END);

	begin->has_type = true;
	begin->type = PF__EVENT__TYPE__BEGIN;
	begin->has_track = end.has_track = track != 0;
	begin->track = end.track = track;
	tc_pf_put_event(writer, start_ns, begin);
	tc_pf_put_event(writer, end_ns, &end);
	writer->slices++;
}

static char *finish_text(struct tc_pf_writer *writer)
{
	if (putc('\0', writer->text) == EOF || fflush(writer->text)) {
		tc_pf_fail_memory(writer);
		return "";
	}
	return writer->text_data;
}

char *tc_pf_text(struct tc_pf_writer *writer, const char *data, size_t size)
{
	rewind(writer->text);
	tc_text_write(writer->text, data, size);
	return finish_text(writer);
}

char *tc_pf_hex(struct tc_pf_writer *writer, const char *data, size_t size)
{
	rewind(writer->text);
	for (size_t i = 0; i < size; i++)
		fprintf(writer->text, "%02x", (unsigned char)data[i]);
	return finish_text(writer);
}

static uint64_t track_id(enum track_kind kind, uint32_t owner, uint32_t cpu)
{
	return (uint64_t)cpu << 35 | (uint64_t)owner << 3 | kind;
}

/* A track may be described again. The time tells the uses of a tid apart. */
static uint64_t describe(struct tc_pf_writer *writer, uint64_t ns, Pf__Track *track)
{
	tc_pf_put(writer, &TC_PF_PACKET(.has_timestamp = true, .timestamp = ns, .track = track));
	return track->id;
}

static char *name_of(struct tc_pf_writer *writer, const struct tc_thread *thread)
{
	return thread->comm[0] ? tc_pf_text(writer, thread->comm, strlen(thread->comm)) : NULL;
}

uint64_t tc_pf_thread_track(struct tc_pf_writer *writer, const struct tc_thread *thread,
			    uint64_t ns)
{
	Pf__Track track = TC_PF(Pf__Track, track, .id = track_id(TRACK_THREAD, thread->index, 0));
	Pf__Track__Thread identity = TC_PF(Pf__Track__Thread, track__thread,
					   .pid = (int32_t)(thread->pid ?: thread->tid),
					   .tid = (int32_t)thread->tid);

	if (tc_array_reserve(&writer->described, (size_t)thread->index + 1)) {
		tc_pf_fail_memory(writer);
		return track.id;
	}
	if (writer->described.items[thread->index])
		return track.id;
	writer->described.items[thread->index] = true;
	/* Perfetto has one thread 0, where each CPU has its own. */
	if (thread->tid)
		track.thread = &identity;
	else
		track.name = name_of(writer, thread) ?: "idle";
	/* Scheduling names the threads that it shows, since the decoder's names are in flux then. */
	if (thread->tid && !writer->names_in_flux)
		identity.name = name_of(writer, thread);
	return describe(writer, ns, &track);
}

static uint64_t describe_lane(struct tc_pf_writer *writer, const struct tc_thread *thread,
			      uint64_t ns, uint64_t id, char *name)
{
	const uint64_t parent = tc_pf_thread_track(writer, thread, ns);

	return describe(writer, ns,
			&TC_PF(Pf__Track, track, .id = id, .name = name, .has_parent = true,
			       .parent = parent));
}

uint64_t tc_pf_gap_track(struct tc_pf_writer *writer, const struct tc_gap *gap)
{
	const struct tc_thread *thread = gap->thread;
	char name[32];

	if (thread && !gap->kernel_side)
		return describe_lane(writer, thread, gap->start_ns,
				     track_id(TRACK_USER_GAPS, thread->index, 0), "Gaps");
	snprintf(name, sizeof(name), "Gaps on CPU %" PRIu32, gap->cpu);
	if (thread)
		return describe_lane(writer, thread, gap->start_ns,
				     track_id(TRACK_KERNEL_GAPS, thread->index, gap->cpu), name);
	return describe(writer, gap->start_ns,
			&TC_PF(Pf__Track, track, .id = track_id(TRACK_CPU_GAPS, 0, gap->cpu),
			       .name = name));
}

uint64_t tc_pf_unknown_track(struct tc_pf_writer *writer, const struct tc_thread *thread,
			     uint64_t ns)
{
	return describe_lane(writer, thread, ns, track_id(TRACK_UNKNOWN, thread->index, 0),
			     "Unknown state");
}

static void name_process(struct tc_pf_writer *writer, const struct tc_thread *leader)
{
	Pf__Track__Process process = TC_PF(Pf__Track__Process, track__process,
					   .pid = (int32_t)leader->pid,
					   .name = name_of(writer, leader));

	describe(writer, tc_decoder_totals(writer->export->decoder)->first_ns,
		 &TC_PF(Pf__Track, track, .id = track_id(TRACK_PROCESS, leader->pid, 0),
			.process = &process));
}

void tc_pf_name_processes(struct tc_pf_writer *writer)
{
	const struct tc_decoder *decoder = writer->export->decoder;
	const struct tc_thread **threads = tc_walk_threads(decoder), *leader = NULL;
	bool shown = false;

	if (!threads || tc_array_reserve(&writer->described, tc_decoder_nr_threads(decoder)))
		tc_pf_fail_memory(writer);
	for (size_t i = 0; threads && !writer->failure && threads[i]; i++) {
		const struct tc_thread *thread = threads[i];

		shown |= writer->described.items[thread->index];
		if (thread->tid && thread->tid == thread->pid)
			leader = thread;
		if (threads[i + 1] && threads[i + 1]->pid == thread->pid)
			continue;
		if (shown && leader)
			name_process(writer, leader);
		shown = false;
		leader = NULL;
	}
	free((void *)threads);
}
