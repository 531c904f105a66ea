/* SPDX-License-Identifier: MIT */
/* Converts LLVM XRay's flight-recorder logs, version 5. */
#ifndef TC_IMPORT_XRAY_H
#define TC_IMPORT_XRAY_H

#include "import/importer.h"

bool tc_xray_recognise(const void *start, size_t size);
int tc_xray_convert(struct tc_import *import, struct tc_error *error);

/* The rest is what the importer's files share. */

#define TC_XRAY_FUNCTION_SIZE 8
#define TC_XRAY_METADATA_SIZE 16

/* A metadata record's first byte is its kind, then a set bit. */
enum tc_xray_metadata {
	TC_XRAY_THREAD = 0 << 1 | 1,
	TC_XRAY_CPU = 2 << 1 | 1,
	TC_XRAY_TSC = 3 << 1 | 1,
	TC_XRAY_WALL_TIME = 4 << 1 | 1,
	TC_XRAY_CUSTOM = 5 << 1 | 1,
	TC_XRAY_ARGUMENT = 6 << 1 | 1,
	TC_XRAY_EXTENTS = 7 << 1 | 1,
	TC_XRAY_TYPED = 8 << 1 | 1,
	TC_XRAY_PROCESS = 9 << 1 | 1,
};

struct tc_xray_buffer {
	uint64_t start, end; /* offsets of its records, after the opening ones */
	uint64_t tsc, mono_ns;
	uint32_t pid, tid, cpu;
	uint32_t holes_before; /* unreadable stretches earlier in the file */
	bool after_loss;       /* the thread's buffer before it may be missing */
	bool cut;
};

/* Reads a little-endian field. */
static inline uint64_t tc_xray_field(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	__builtin_memcpy(&value, bytes, size);
	return value;
}

/* Converts one thread's buffers, given in time order. Raises *@highest_id to what they use. */
int tc_xray_convert_thread(struct tc_import *import, const struct tc_xray_buffer *buffers,
			   size_t count, uint32_t *highest_id, struct tc_error *error);

/* Writes the names of the binary's functions. Returns the highest id that it has. */
int tc_xray_write_names(struct tc_import *import, struct tc_error *error);

#endif /* TC_IMPORT_XRAY_H */
