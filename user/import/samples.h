/* SPDX-License-Identifier: MIT */
/* Streams the branch samples of any file that holds some, without converting it to a trace. */
#ifndef TC_IMPORT_SAMPLES_H
#define TC_IMPORT_SAMPLES_H

#include "import/open.h"

/* Flags of samples that are cut from a whole history. No file stores them. */
#define TC_SAMPLE_EXACT_STACK (1u << 14) /* it was not found through frame pointers */
#define TC_SAMPLE_CONTINUES (1u << 15)	 /* its oldest branch counted in an earlier sample */

/* What a file does not state is 0. The arrays are valid during the callback. */
struct tc_sample {
	uint32_t pid, tid, cpu;
	uint16_t flags; /* TRACECORE_BRANCHES_* and TC_SAMPLE_* */
	uint64_t ns;
	uint64_t count;				 /* how often it was seen: at least 1 */
	const char *comm;			 /* or NULL */
	const struct tracecore_branch *branches; /* newest first */
	const uint64_t *frames;			 /* the leaf's address, then return addresses */
	uint32_t nr_branches, nr_frames;
};

/*
 * A mapping comes before the samples that it applies to, and a forked child gets its own
 * copy of each. Its strings are valid during the callback. A nonzero result ends the read,
 * which returns it.
 */
struct tc_sample_sink {
	void *context;
	int (*mapping)(void *context, const struct tc_trace_mapping *mapping);
	int (*sample)(void *context, const struct tc_sample *sample);
	/* A sentence on what could not be read, such as how many lines were broken. */
	void (*problem)(void *context, const char *text);
};

/* Reads a trace, an Intel PT capture, a perf.data or `perf script` text. */
int tc_samples_read(const char *path, const struct tc_import_options *options,
		    const struct tc_sample_sink *sink, struct tc_error *error);

#endif /* TC_IMPORT_SAMPLES_H */
