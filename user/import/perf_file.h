/* SPDX-License-Identifier: MIT */
/* Reads a perf.data of any age, written to a file or a pipe: its events, features and records. */
#ifndef TC_IMPORT_PERF_FILE_H
#define TC_IMPORT_PERF_FILE_H

#include <linux/perf_event.h>
#include <string.h>

#include "import/importer.h"

/* The records that the perf tool adds to the kernel's. */
enum tc_perf_type {
	TC_PERF_ATTR = 64,
	TC_PERF_TRACING_DATA = 66,
	TC_PERF_BUILD_ID = 67,
	TC_PERF_FINISHED_ROUND = 68,
	TC_PERF_AUXTRACE_INFO = 70,
	TC_PERF_AUXTRACE = 71,
	TC_PERF_TIME_CONV = 79,
	TC_PERF_FEATURE = 80,
	TC_PERF_COMPRESSED = 81,
	TC_PERF_COMPRESSED2 = 83,
	TC_PERF_NR_TYPES = 128,
};

enum tc_perf_feature {
	TC_PERF_FEATURE_BUILD_ID = 2,
	TC_PERF_FEATURE_HOST = 3,
	TC_PERF_FEATURE_RELEASE = 4,
	TC_PERF_FEATURE_CPUID = 9,
	TC_PERF_NR_FEATURES = 256,
};

/* Bytes yet to be read. Reading past their end gives zeros and sets @overrun. */
struct tc_perf_bytes {
	const uint8_t *at;
	size_t size;
	bool overrun;
};

/* Returns NULL after an overrun. */
static inline const uint8_t *tc_perf_take(struct tc_perf_bytes *bytes, uint64_t count, size_t each)
{
	size_t size;

	if (__builtin_mul_overflow(count, each, &size) || size > bytes->size)
		bytes->overrun = true;
	if (bytes->overrun)
		return NULL;
	bytes->at += size;
	bytes->size -= size;
	return bytes->at - size;
}

/* A little-endian field of up to 8 bytes. */
static inline uint64_t tc_perf_number(struct tc_perf_bytes *bytes, size_t size)
{
	const uint8_t *field = tc_perf_take(bytes, 1, size);
	uint64_t value = 0;

	if (field)
		memcpy(&value, field, size);
	return value;
}

/* The string that the bytes start with, or NULL if it has no end. */
static inline const char *tc_perf_string(const struct tc_perf_bytes *bytes)
{
	if (bytes->overrun || !bytes->size || !memchr(bytes->at, '\0', bytes->size))
		return NULL;
	return (const char *)bytes->at;
}

struct tc_perf_record {
	uint32_t type; /* PERF_RECORD_* or enum tc_perf_type */
	uint16_t misc;
	/* Its event's, as long as the file is open. NULL for the tool's own records. */
	const struct perf_event_attr *attr;
	/* From a sample's fields, or another record's trailer; 0 where the event has none. */
	uint32_t pid, tid, cpu;
	uint64_t time, ip;
	/* After the header, and without the trailer. A sample's starts at PERF_SAMPLE_READ. */
	struct tc_perf_bytes body;
	/* Where the data that follows an AUXTRACE or TRACING_DATA record lies in the file. */
	uint64_t payload_offset, payload_size;
};

struct tc_perf_file;

/* @import outlives the file, and receives its problems. */
int tc_perf_open(struct tc_perf_file **result, struct tc_import *import, struct tc_error *error);
void tc_perf_close(struct tc_perf_file *file);

/* A file written to a pipe states its events and features among its first records. */
size_t tc_perf_nr_attrs(const struct tc_perf_file *file);
const struct perf_event_attr *tc_perf_attr(const struct tc_perf_file *file, size_t index);
/* Empty if the file lacks it. */
struct tc_perf_bytes tc_perf_feature(const struct tc_perf_file *file, enum tc_perf_feature feature);

/*
 * Returns 1 and the next record in the file's order, 0 at the end, or an error. Its body is
 * valid until the next call. Compressed records are unpacked, and damage is skipped.
 */
int tc_perf_next(struct tc_perf_file *file, struct tc_perf_record *record, struct tc_error *error);

/* Reads any part of the file, such as a payload, without moving its place. */
int tc_perf_read_at(const struct tc_perf_file *file, uint64_t offset, void *data, size_t size,
		    struct tc_error *error);

/* A nonzero result ends the walk, which returns it. */
typedef int tc_perf_visit(void *context, const struct tc_perf_record *record);

/* Visits the remaining records in time order, and those that have no time as they come. */
int tc_perf_each_in_order(struct tc_perf_file *file, tc_perf_visit *visit, void *context,
			  struct tc_error *error);

#endif /* TC_IMPORT_PERF_FILE_H */
