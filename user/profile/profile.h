/* SPDX-License-Identifier: MIT */
/* From files of branch samples to a profile of one binary. */
#ifndef TC_PROFILE_PROFILE_H
#define TC_PROFILE_PROFILE_H

#include <stdio.h>

#include "base/array.h"
#include "import/samples.h"
#include "profile/code.h"
#include "profile/counters.h"

/* Each is weighted by its sample's count. */
struct tc_profile_tally {
	uint64_t samples;	/* all that were read */
	uint64_t used;		/* with a branch in the binary, and passed on */
	uint64_t unsure_stacks; /* dropped for a leaf in a prologue or an epilogue */
	uint64_t simulated;
	uint64_t call_stacks;	       /* dropped for holding only the open calls */
	uint64_t ranges, bogus_ranges; /* whoever forms ranges adds to these; bogus ones to both */
};

struct tc_profile_job {
	struct tc_code *code;
	char *const *paths; /* ends with NULL */
	tc_id_list pids;    /* empty for all */
	struct tc_import_options import;
	void (*warn)(const char *format, ...) __attribute__((format(printf, 1, 2)));
	bool ignores_stacks; /* a format that has no use for them sets this */
	bool ignores_flags;  /* likewise for flags and cycles, which lets equal samples merge */
	struct tc_profile_tally tally;
	bool json;	      /* for the report */
	bool keeps_recursion; /* in contexts */
};

/* Each address is one of the binary's instructions, as linked, or TC_EXTERNAL. */
struct tc_profile_sample {
	uint64_t count;
	/* Newest first, at least one, and none with both ends external. */
	const struct tracecore_branch *branches;
	/* The leaf, which is the newest branch's target, then the calls that led to it. */
	const uint64_t *frames;
	uint32_t nr_branches;
	uint32_t nr_counted; /* the newest; one beyond them only starts a range */
	uint32_t nr_frames;  /* 0 if the sample has no stack */
};

/* Returns 0 to go on, or -ENOMEM; or another negative code, once it has set the error itself. */
typedef int tc_profile_visit(void *context, const struct tc_profile_sample *sample);

/* Reads every file. Fails if no sample is of the binary, or if a file is of another build. */
int tc_profile_read(struct tc_profile_job *job, tc_profile_visit *visit, void *context,
		    struct tc_error *error);
/* Reads every file into zeroed @counters, which come back sorted. Release them in any case. */
int tc_profile_count(struct tc_profile_job *job, struct tc_counters *counters,
		     struct tc_error *error);

/* A format: it reads the job's files, then prints. The caller checks @out for errors. */
typedef int tc_profile_writer(struct tc_profile_job *job, FILE *out, struct tc_error *error);

tc_profile_writer tc_profile_flat;
tc_profile_writer tc_profile_counts;
tc_profile_writer tc_profile_context;
tc_profile_writer tc_profile_context_counts;
tc_profile_writer tc_profile_bolt;
tc_profile_writer tc_profile_report;

#endif /* TC_PROFILE_PROFILE_H */
