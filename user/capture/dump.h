/* SPDX-License-Identifier: MIT */
/* Takes a set of rings into a trace file, as of one moment. */
#ifndef TC_CAPTURE_DUMP_H
#define TC_CAPTURE_DUMP_H

#include "base/array.h"
#include "capture/restamp.h"
#include "capture/snapshot.h"
#include "trace/writer.h"

struct tc_dump_ring {
	struct tc_trace_ring description;
	const void *memory;
	size_t size;
	struct tc_restamp *restamp;  /* NULL unless it is stamped with CLOCK_MONOTONIC */
	struct tc_snapshot snapshot; /* starts zeroed */
};

struct tc_mappings;

struct tc_dump_request {
	uint64_t last_ns;      /* if nonzero, only this much of the history's end */
	uint64_t other_end_ns; /* the end of a stopped history that goes into the same trace */
	uint64_t frozen_ns;    /* if nonzero, when some rings of the same trace were copied */
	struct tc_trace_trigger trigger;
	struct tc_mappings *mappings; /* or NULL */
	/* If not NULL, called as soon as the rings' ends and the time range are fixed. */
	void (*on_range)(void *context, const struct tc_trace_meta *meta);
	void *context;
};

struct tc_dump {
	struct tc_trace_meta meta; /* the machine's names and the time range get filled in */
	bool recording;
	struct tc_dump_request request;
	TC_ARRAY(struct tc_dump_ring) rings;
	size_t nr_copied;
};

/* Sets @dump's time range from the moment when its history ends, and writes its meta. */
int tc_dump_write_meta(struct tc_dump *dump, uint64_t end_ns, struct tc_trace_writer *writer,
		       struct tc_error *error);

/* Fixes the end of every ring, copies the first of them, and writes the meta. */
int tc_dump_begin(struct tc_dump *dump, struct tc_trace_writer *writer, struct tc_error *error);

/* A ring whose header is not sound gives no blocks. */
int tc_dump_write_rings(struct tc_dump *dump, struct tc_trace_writer *writer,
			struct tc_error *error);

/* The rings' memory stays the caller's. */
void tc_dump_free(struct tc_dump *dump);

#endif /* TC_CAPTURE_DUMP_H */
