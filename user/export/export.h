/* SPDX-License-Identifier: MIT */
/* Writes the selected part of a trace in a viewer's or a database's format. */
#ifndef TC_EXPORT_EXPORT_H
#define TC_EXPORT_EXPORT_H

#include <stdio.h>

#include "analysis/filter.h"

/* Which time a flame graph is made of. */
enum tc_export_time {
	TC_EXPORT_WALL,
	TC_EXPORT_ON_CPU,
	TC_EXPORT_OFF_CPU,
};

struct tc_label {
	const char *key, *value;
};

/* Says why @key cannot name a column beside the rows' own and @others. */
int tc_label_check_key(const char *key, const struct tc_label *others, size_t nr_others,
		       struct tc_error *error);

struct tc_export {
	const struct tc_trace *trace;
	struct tc_decoder *decoder;
	const char *path; /* of the trace, as the user gave it */
	const struct tc_filter *filter;
	uint64_t levels; /* as in struct tc_walk */
	enum tc_export_time time;
	const struct tc_label *labels;
	size_t nr_labels;
	FILE *out; /* the caller flushes it, and checks it for errors */
	/* Tells the user what limits the result, such as its being too large for its viewer. */
	void (*warn)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

/* Returns 0, or a negative code with @error set. */
typedef int tc_exporter(const struct tc_export *export, struct tc_error *error);

tc_exporter tc_export_perfetto;
tc_exporter tc_export_flamegraph;
tc_exporter tc_export_folded;
tc_exporter tc_export_html;
tc_exporter tc_export_ndjson;
tc_exporter tc_export_csv;

#endif /* TC_EXPORT_EXPORT_H */
