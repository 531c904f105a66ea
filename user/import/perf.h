/* SPDX-License-Identifier: MIT */
/* Reads the branch samples that Linux's perf recorded: its perf.data, or `perf script` text. */
#ifndef TC_IMPORT_PERF_H
#define TC_IMPORT_PERF_H

#include "import/importer.h"
#include "import/samples.h"

/* How much of a file's start it takes to tell text, which may open with a long stack. */
#define TC_PERF_SNIFF_SIZE 16384
/* A sample keeps this many of its newest branches, and of its innermost frames. */
#define TC_PERF_DEPTH_MAX 1024u

bool tc_perf_script_recognise(const void *start, size_t size);
bool tc_perf_data_recognise(const void *start, size_t size);

/* A reader needs no writer in @import, and leaves its problems there. */
typedef int tc_perf_reader(struct tc_import *import, const struct tc_sample_sink *sink,
			   struct tc_error *error);

tc_perf_reader tc_perf_script_read;
tc_perf_reader tc_perf_data_read;

int tc_perf_script_convert(struct tc_import *import, struct tc_error *error);
int tc_perf_data_convert(struct tc_import *import, struct tc_error *error);

#endif /* TC_IMPORT_PERF_H */
