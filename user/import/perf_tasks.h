/* SPDX-License-Identifier: MIT */
/* Follows a perf.data's tasks: their names, and their code through mmap, fork and exec. */
#ifndef TC_IMPORT_PERF_TASKS_H
#define TC_IMPORT_PERF_TASKS_H

#include "base/map.h"
#include "import/perf_file.h"
#include "import/samples.h"

/* Set the first two, and zero the rest. */
struct tc_perf_tasks {
	const struct tc_sample_sink *sink; /* receives the mappings */
	struct tc_error *error;
	struct tc_map tasks;  /* by tid */
	struct tc_map files;  /* by a hash of the path and any build id that came with it */
	uint64_t nr_mappings; /* so far, with each inherited one */
	uint64_t malformed;   /* records */
};

/* Takes the build ids in the file's header. */
int tc_perf_tasks_begin(struct tc_perf_tasks *tasks, const struct tc_perf_file *file);
/* Takes any record, in time order. Returns 0, an error, or the sink's result. */
int tc_perf_tasks_take(struct tc_perf_tasks *tasks, const struct tc_perf_record *record);
/* NULL if unknown. It is valid until the next record. */
const char *tc_perf_tasks_comm(const struct tc_perf_tasks *tasks, uint32_t tid);
void tc_perf_tasks_release(struct tc_perf_tasks *tasks);

#endif /* TC_IMPORT_PERF_TASKS_H */
