/* SPDX-License-Identifier: MIT */
/* An Intel PT capture, whichever tool stored it. Times are TSC values unless named otherwise. */
#ifndef TC_IMPORT_PT_CAPTURE_H
#define TC_IMPORT_PT_CAPTURE_H

#include <intel-pt.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/map.h"
#include "import/importer.h"

#define TC_PT_NONE UINT32_MAX
#define TC_PT_PROCESS_MAPPINGS_MAX (1u << 16)

/* Packets that follow each other without a loss, in a mapping of their file. */
struct tc_pt_buffer {
	const uint8_t *data;
	uint64_t size;
	uint32_t cpu;	 /* TC_PT_NONE in a per-thread capture */
	uint32_t thread; /* an index; TC_PT_NONE in a per-CPU capture */
	bool after_loss; /* its CPU's or thread's packets before these are missing */
};

struct tc_pt_thread {
	uint32_t pid, tid;
	char comm[TRACECORE_COMM_SIZE + 1];
};

/*
 * When a thread ran on a CPU. An end that no switch record gives is the widest possible: next to
 * the neighbouring record, or else 0 or UINT64_MAX. Each CPU has an idle thread of its own.
 */
struct tc_pt_execution {
	uint64_t start, end;
	uint32_t thread; /* an index */
	uint32_t cpu;
	bool has_start, has_end;
	bool preempted;
};

/* From one PSB to the next. It decodes alone. */
struct tc_pt_block {
	uint32_t buffer; /* an index */
	uint64_t offset, size;
	uint64_t tsc; /* 0 if it has none */
};

/* A file of the traced machine whose code is not here. */
struct tc_pt_missing {
	const char *path;
	const char *build_id; /* or "" */
};

/* ns = zero + (tsc * mult >> shift), in wrapping arithmetic. Unknown if mult is 0. */
struct tc_pt_clock {
	uint64_t zero;
	uint32_t mult;
	uint16_t shift;
};

struct tc_pt_capture {
	struct pt_config config; /* without a buffer */
	struct tc_pt_clock clock;
	bool may_be_cut; /* nothing states how long its buffers should be */
	TC_ARRAY(struct tc_pt_buffer) buffers;
	TC_ARRAY(struct tc_pt_thread) threads;
	TC_ARRAY(struct tc_pt_execution) executions; /* by CPU, then by time */
	TC_ARRAY(struct tc_pt_block) blocks;	     /* by buffer, then by offset */
	/*
	 * In time order. A path is where the file is to be found here, with any build id checked,
	 * or "" if it is nowhere. The kernel's have the pid TC_PT_NONE.
	 */
	TC_ARRAY(struct tc_trace_mapping) mappings;
	struct tc_map mappings_by_pid; /* see tc_pt_mappings_of() */
	tc_string_list recorded_paths; /* for each mapping, its path on the traced machine */
	TC_ARRAY(struct tc_pt_missing) missing;
	bool has_unplaced; /* one of those has no mapping, as only the file tells its extent */

	/* What the pointers above lead into. */
	TC_ARRAY(struct iovec) regions;
	TC_ARRAY(char *) strings;
};

/*
 * Whether @import, which is left at its start, is a perf.data with PT or a trace bundle. A bundle
 * may be a directory, so ask before tc_import_sniff().
 */
bool tc_pt_recognise(struct tc_import *import);
int tc_pt_capture_open(struct tc_pt_capture **result, struct tc_import *import,
		       struct tc_error *error);
void tc_pt_capture_close(struct tc_pt_capture *capture);

/* Returns 0 or -ENOMEM. */
int tc_pt_mappings_add(struct tc_pt_capture *capture, const struct tc_trace_mapping *mapping);
/* The indexes of one process's mappings, rising. */
const tc_id_list *tc_pt_mappings_of(const struct tc_pt_capture *capture, uint32_t pid);
void tc_pt_mappings_release(struct tc_pt_capture *capture);

/* Whether all PSBs come before the first switch record, or all after the last. */
bool tc_pt_clocks_are_apart(const struct tc_pt_capture *capture);

/* Gives back the memory that reading part of a buffer took. It can still be read. */
void tc_pt_drop_pages(const uint8_t *data, uint64_t size);

uint64_t tc_pt_clock_ns(const struct tc_pt_clock *clock, uint64_t tsc);
uint64_t tc_pt_clock_tsc(const struct tc_pt_clock *clock, uint64_t ns);

#endif /* TC_IMPORT_PT_CAPTURE_H */
