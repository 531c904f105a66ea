/* SPDX-License-Identifier: MIT */
/* What an Intel PT capture holds. None of it needs the binaries. */
#ifndef TC_IMPORT_PT_STATISTICS_H
#define TC_IMPORT_PT_STATISTICS_H

#include "base/array.h"
#include "import/open.h"

#define TC_PT_NR_PACKET_KINDS 25
#define TC_PT_NR_EXECUTION_KINDS 5
#define TC_PT_NR_BLOCK_KINDS 2

struct tc_pt_count {
	const char *name; /* as users see it */
	uint64_t count;
};

struct tc_pt_missing_copy {
	char *path, *build_id;
};

struct tc_pt_statistics {
	uint64_t bytes;
	uint64_t unreadable_bytes; /* before a buffer's first PSB, or from a bad packet to a PSB */
	uint64_t losses;	   /* places where packets are missing */
	uint64_t split_blocks, partly_attributed_blocks; /* among the attributed ones */
	struct tc_pt_count blocks[TC_PT_NR_BLOCK_KINDS];
	struct tc_pt_count packets[TC_PT_NR_PACKET_KINDS];
	struct tc_pt_count executions[TC_PT_NR_EXECUTION_KINDS];
	TC_ARRAY(struct tc_pt_missing_copy) missing; /* binaries */
};

/* Returns 1, 0 if @path is another kind of file, or an error. */
int tc_pt_statistics_read(struct tc_pt_statistics *statistics, const char *path,
			  const struct tc_import_options *options, struct tc_error *error);
void tc_pt_statistics_release(struct tc_pt_statistics *statistics);

#endif /* TC_IMPORT_PT_STATISTICS_H */
