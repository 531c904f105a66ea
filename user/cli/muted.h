/* SPDX-License-Identifier: MIT */
/* How reading commands tell of the functions that --max-overhead muted. */
#ifndef TC_CLI_MUTED_H
#define TC_CLI_MUTED_H

#include "base/json.h"
#include "trace/reader.h"

/* A table, with times counted from @first_ns; or nothing, if none was muted. */
void tc_muted_print(const struct tc_trace *trace, uint64_t first_ns);
/* Adds "muted" to the document. */
void tc_muted_add(struct tc_json *json, const struct tc_trace *trace);
/* One line on stderr, if any was muted. */
void tc_muted_note(const struct tc_trace *trace);

#endif /* TC_CLI_MUTED_H */
