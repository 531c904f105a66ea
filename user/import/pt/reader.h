/* SPDX-License-Identifier: MIT */
/* What the readers of a capture's formats share. */
#ifndef TC_IMPORT_PT_READER_H
#define TC_IMPORT_PT_READER_H

#include "base/map.h"
#include "import/pt/capture.h"

/* How much packet data a scan reads before it drops the pages. */
#define TC_PT_SCAN_WINDOW (1u << 20)
#define TC_PT_SHIFT_MAX 63

struct tc_pt_reader {
	struct tc_pt_capture *capture;
	struct tc_import *import;
	struct tc_error *error;
	struct tc_map threads;	/* their indices, by tid */
	struct tc_map cpus;	/* the latest switch, by id */
	struct tc_map binaries; /* where each was found, by a hash of its path and build id */
	const char *first_missing;
	uint64_t nr_missing;	/* binaries */
	uint64_t nr_disordered; /* switches */
	bool used_binary;	/* the one that the options name */
};

enum tc_pt_switch_kind {
	TC_PT_SWITCH_IN,
	TC_PT_SWITCH_OUT,
	TC_PT_SWITCH_PREEMPTED,
	TC_PT_SWITCH_TRACING, /* tracing began in this thread */
};

struct tc_pt_switch {
	enum tc_pt_switch_kind kind;
	uint32_t cpu, pid, tid;
	uint64_t ns;
};

/* Finds or adds a thread. @cpu tells idle threads apart. */
int tc_pt_reader_thread(struct tc_pt_reader *reader, uint32_t pid, uint32_t tid, uint32_t cpu,
			uint32_t *index);
/* A string that lives as long as the capture, or NULL for lack of memory. */
char *tc_pt_reader_string(struct tc_pt_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Maps a whole regular file for as long as the capture lives. An empty one gives NULL. */
int tc_pt_reader_map(struct tc_pt_reader *reader, int fd, const char *path, const uint8_t **data,
		     uint64_t *size);

/* Each CPU's switches come in time order, once the clock is known. */
int tc_pt_switches_take(struct tc_pt_reader *reader, const struct tc_pt_switch *record);
void tc_pt_switches_finish(struct tc_pt_reader *reader);
/* What the misc field of perf's switch record says. */
enum tc_pt_switch_kind tc_pt_switch_kind_of(uint16_t misc);

/* A packet decoder for part of a buffer, or NULL for lack of memory. */
struct pt_packet_decoder *tc_pt_packets_open(const struct tc_pt_capture *capture,
					     const uint8_t *data, uint64_t size);
int tc_pt_blocks_cut(struct tc_pt_capture *capture, struct tc_error *error);

/* A binary of the traced machine. Its strings live as long as the capture. */
struct tc_pt_binary {
	const char *recorded_path;
	const char *build_id; /* or "" */
	const char *path;     /* here, or "" */
};

/* Refuses a --binary that is no x86 ELF file. */
int tc_pt_binaries_begin(struct tc_pt_reader *reader);
/* Reports the files that were not found, and a --binary that stood for none. */
int tc_pt_binaries_finish(struct tc_pt_reader *reader);
/* @copy is where the capture keeps its own copy of the file, or NULL. */
int tc_pt_binary_find(struct tc_pt_reader *reader, const char *recorded_path, const char *build_id,
		      const char *copy, const struct tc_pt_binary **result);
/* For a file that is not to be sought. */
int tc_pt_binary_without_code(struct tc_pt_reader *reader, const char *recorded_path,
			      const struct tc_pt_binary **result);
/* Takes all but the strings from @mapping. */
int tc_pt_binary_map(struct tc_pt_reader *reader, const struct tc_pt_binary *binary,
		     struct tc_trace_mapping mapping);
/* Maps the code of a binary whose first segment lies at @address. */
int tc_pt_binary_load(struct tc_pt_reader *reader, const struct tc_pt_binary *binary, uint32_t pid,
		      uint64_t address);

bool tc_pt_bundle_recognise(const struct tc_import *import);
int tc_pt_bundle_read(struct tc_pt_reader *reader);
bool tc_pt_perf_recognise(const struct tc_import *import);
int tc_pt_perf_read(struct tc_pt_reader *reader);

#endif /* TC_IMPORT_PT_READER_H */
