/* SPDX-License-Identifier: MIT */
/* Disassembles and names the instructions of a capture's processes. */
#ifndef TC_IMPORT_PT_LISTING_H
#define TC_IMPORT_PT_LISTING_H

#include "base/map.h"
#include "import/pt/capture.h"

/* Starts as { .capture, .sysroot }. */
struct tc_pt_listing {
	const struct tc_pt_capture *capture;
	const char *sysroot; /* where debug files are sought; or NULL */
	struct tc_map files;
};

/* Its strings live as long as the listing. */
struct tc_pt_disassembly {
	const struct tc_trace_mapping *mapping;
	struct tc_trace_place place;
	const char *target; /* the function or slot that a branch states, or NULL */
	uint32_t target_within;
	uint64_t from_ns, to_ns; /* when the address meant this; both ends belong */
	uint8_t size;
	char text[128]; /* in AT&T syntax */
};

/* What process @pid had at @address on the traced machine, or NULL. */
const char *tc_pt_listing_recorded_path(const struct tc_pt_capture *capture, uint32_t pid,
					uint64_t ns, uint64_t address);
/* Reads the file each time, so keep the result. Returns -EILSEQ if no instruction is there. */
int tc_pt_listing_read(struct tc_pt_listing *listing, uint32_t pid, uint64_t ns, uint64_t address,
		       struct tc_pt_disassembly *instruction, struct tc_error *error);
void tc_pt_listing_release(struct tc_pt_listing *listing);

#endif /* TC_IMPORT_PT_LISTING_H */
