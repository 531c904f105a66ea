/* SPDX-License-Identifier: MIT */
/* Perfetto's packets, tracks and slices. A failure sticks in the writer, for callers to poll. */
#ifndef TC_EXPORT_PERFETTO_WRITER_H
#define TC_EXPORT_PERFETTO_WRITER_H

#include "export/export.h"
#include "perfetto.pb-c.h"

/* A packet of our only sequence. */
#define TC_PF_PACKET(...)                                                               \
	((Pf__Packet){ PROTOBUF_C_MESSAGE_INIT(&pf__packet__descriptor), .sequence = 1, \
		       __VA_ARGS__ })
/* Any other message, such as TC_PF(Pf__Track, track, .id = 1). */
#define TC_PF(type, name, ...) \
	((type){ PROTOBUF_C_MESSAGE_INIT(&pf__##name##__descriptor), __VA_ARGS__ })

struct tc_pf_writer {
	const struct tc_export *export;
	struct tc_error *error;
	int failure;
	bool names_in_flux; /* the decoder is running */
	uint64_t bytes, slices;
	TC_ARRAY(uint8_t) buffer;
	TC_ARRAY(bool) described; /* by thread: it has a track */
	FILE *text;		  /* writes to @text_data */
	char *text_data;
	size_t text_size;
};

/* A packet without its time, packed once to be written many times. */
struct tc_pf_stencil {
	uint8_t size;
	uint8_t bytes[31];
};

/* The writer is closed even if it fails to open. Both return its failure. */
int tc_pf_open(struct tc_pf_writer *writer, const struct tc_export *export, struct tc_error *error);
int tc_pf_close(struct tc_pf_writer *writer);
int tc_pf_fail_memory(struct tc_pf_writer *writer);

void tc_pf_put(struct tc_pf_writer *writer, Pf__Packet *packet);
void tc_pf_put_event(struct tc_pf_writer *writer, uint64_t ns, Pf__Event *event);

/* @event holds numbers only: a type, a name and a category at most. */
struct tc_pf_stencil tc_pf_stencil(Pf__Event *event);
void tc_pf_stamp(struct tc_pf_writer *writer, uint64_t ns, const struct tc_pf_stencil *stencil);

/* Writes the whole slice that @begin describes, on @track or, for 0, on the default one. */
void tc_pf_put_slice(struct tc_pf_writer *writer, uint64_t track, uint64_t start_ns,
		     uint64_t end_ns, Pf__Event *begin);

/* Users' bytes as valid UTF-8, escaped as `show` does; or in hex. Valid until the next call. */
char *tc_pf_text(struct tc_pf_writer *writer, const char *data, size_t size);
char *tc_pf_hex(struct tc_pf_writer *writer, const char *data, size_t size);

/* Each returns a track's id, having described the track, which is first used at @ns. */
uint64_t tc_pf_thread_track(struct tc_pf_writer *writer, const struct tc_thread *thread,
			    uint64_t ns);
/* Slices that may overlap calls, or each other, go in lanes of their own. */
uint64_t tc_pf_gap_track(struct tc_pf_writer *writer, const struct tc_gap *gap);
uint64_t tc_pf_unknown_track(struct tc_pf_writer *writer, const struct tc_thread *thread,
			     uint64_t ns);
/* Names the processes of the threads that have tracks. */
void tc_pf_name_processes(struct tc_pf_writer *writer);

/* In perfetto_sched.c. It follows a whole run of the decoder, and returns 0 or an error. */
int tc_pf_put_scheduling(struct tc_pf_writer *writer);

#endif /* TC_EXPORT_PERFETTO_WRITER_H */
