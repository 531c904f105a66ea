/* SPDX-License-Identifier: MIT */
/* The history of processes' code mappings. Its events may be added in any order. */
#ifndef TC_CAPTURE_MAPPINGS_LOG_H
#define TC_CAPTURE_MAPPINGS_LOG_H

#include <stddef.h>

#include "base/map.h"
#include "trace/trace.h"

/* Past this many events, processes are forgotten: first those that ended longest ago. */
#define TC_MAPPINGS_LOG_MAX (1u << 18)

/* Starts zeroed. */
struct tc_mappings_log {
	struct tc_map processes;
	size_t nr_events;
};

typedef int tc_mapping_visitor(void *context, const struct tc_trace_mapping *mapping);

/* These return 0 or -ENOMEM. */
int tc_mappings_log_map(struct tc_mappings_log *log, const struct tc_trace_mapping *mapping);
int tc_mappings_log_fork(struct tc_mappings_log *log, uint32_t pid, uint32_t parent, uint64_t ns);
int tc_mappings_log_exec(struct tc_mappings_log *log, uint32_t pid, uint64_t ns);
void tc_mappings_log_exit(struct tc_mappings_log *log, uint32_t pid, uint64_t ns);

/* Visits all that @pid has had, also from its parents. Returns the first nonzero result. */
int tc_mappings_log_each(const struct tc_mappings_log *log, uint32_t pid, tc_mapping_visitor *visit,
			 void *context);
void tc_mappings_log_free(struct tc_mappings_log *log);

/* The same for what a process has now. One that has gone has none. */
int tc_mappings_of_process(uint32_t pid, tc_mapping_visitor *visit, void *context);

#endif /* TC_CAPTURE_MAPPINGS_LOG_H */
