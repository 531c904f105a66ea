/* SPDX-License-Identifier: MIT */
/* A trace's description as JSON, to which a later release can add fields. */
#ifndef TC_TRACE_META_H
#define TC_TRACE_META_H

#include <json.h>
#include <stddef.h>

#include "trace/trace.h"

#define TC_META_SIZE_MAX (2u << 20)

/* Returns NULL when out of memory. */
struct json_object *tc_meta_to_json(const struct tc_trace_meta *meta);
/* Returns the object that owns @meta's strings, or NULL, with @meta untouched, if malformed. */
struct json_object *tc_meta_parse(struct tc_trace_meta *meta, const char *text, size_t size);

#endif /* TC_TRACE_META_H */
