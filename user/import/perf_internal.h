/* SPDX-License-Identifier: MIT */
/* What the parts of the perf.data reader share. */
#ifndef TC_IMPORT_PERF_INTERNAL_H
#define TC_IMPORT_PERF_INTERNAL_H

#include <zstd.h>

#include "base/array.h"
#include "base/map.h"
#include "import/perf_file.h"

#define TC_PERF_RECORD_MAX 0x10000

struct tc_perf_file {
	struct tc_import *import;
	TC_ARRAY(struct perf_event_attr *) attrs;
	struct tc_map attr_of_id;
	size_t nr_ids; /* with repeats */
	struct {
		uint8_t *data;
		size_t size;
	} features[TC_PERF_NR_FEATURES];

	uint64_t offset, end; /* of the records yet to be read */
	bool cut;
	uint64_t skipped, first_skipped; /* bytes, and an offset */
	uint64_t malformed;		 /* records */

	/* The compressed records form one stream, and a record in it may span two of them. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	bool zstd_failed;
	size_t unpacked_start, unpacked_end;
	uint64_t unpacked_total;
	uint8_t unpacked[2 * TC_PERF_RECORD_MAX];
	uint8_t stored[TC_PERF_RECORD_MAX];
};

/* Each takes the body of a record that a pipe carries in place of the file's header. */
int tc_perf_take_attr(struct tc_perf_file *file, struct tc_perf_bytes body, struct tc_error *error);
int tc_perf_take_feature(struct tc_perf_file *file, struct tc_perf_bytes body,
			 struct tc_error *error);

/* Finds a kernel record's event and reads the fields that all have. False if it is malformed. */
bool tc_perf_identify(const struct tc_perf_file *file, struct tc_perf_record *record);

#endif /* TC_IMPORT_PERF_INTERNAL_H */
