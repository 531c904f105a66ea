// SPDX-License-Identifier: MIT
#include "trace/meta.h"

#include <string.h>

#include "base/array.h"
#include "trace/format.h"

enum field_type {
	FIELD_TEXT,
	FIELD_U64,
	FIELD_U32,
	FIELD_BOOL
};

static const struct field {
	const char *key;
	enum field_type type;
	size_t offset;
} fields[] = {
	{ "source", FIELD_TEXT, offsetof(struct tc_trace_meta, source) },
	{ "host", FIELD_TEXT, offsetof(struct tc_trace_meta, host) },
	{ "kernel", FIELD_TEXT, offsetof(struct tc_trace_meta, kernel) },
	{ "command", FIELD_TEXT, offsetof(struct tc_trace_meta, command) },
	{ "tsc_hz", FIELD_U64, offsetof(struct tc_trace_meta, clock.hz) },
	{ "tsc", FIELD_U64, offsetof(struct tc_trace_meta, clock.tsc) },
	{ "mono_ns", FIELD_U64, offsetof(struct tc_trace_meta, clock.mono_ns) },
	{ "real_ns", FIELD_U64, offsetof(struct tc_trace_meta, clock.real_ns) },
	{ "threshold_ns", FIELD_U64, offsetof(struct tc_trace_meta, threshold_ns) },
	{ "events", FIELD_U32, offsetof(struct tc_trace_meta, events) },
	{ "tsc_unstable", FIELD_BOOL, offsetof(struct tc_trace_meta, tsc_unstable) },
	{ "estimated", FIELD_BOOL, offsetof(struct tc_trace_meta, estimated) },
	{ "uncalibrated", FIELD_BOOL, offsetof(struct tc_trace_meta, uncalibrated) },
	{ "from_ns", FIELD_U64, offsetof(struct tc_trace_meta, from_ns) },
	{ "complete_until_ns", FIELD_U64, offsetof(struct tc_trace_meta, complete_until_ns) },
	{ "trigger_kind", FIELD_TEXT, offsetof(struct tc_trace_meta, trigger.kind) },
	{ "trigger_text", FIELD_TEXT, offsetof(struct tc_trace_meta, trigger.text) },
	{ "trigger_name", FIELD_TEXT, offsetof(struct tc_trace_meta, trigger.name) },
	{ "trigger_layer", FIELD_TEXT, offsetof(struct tc_trace_meta, trigger.layer) },
	{ "trigger_pid", FIELD_U32, offsetof(struct tc_trace_meta, trigger.pid) },
	{ "trigger_tid", FIELD_U32, offsetof(struct tc_trace_meta, trigger.tid) },
	{ "trigger_end_ns", FIELD_U64, offsetof(struct tc_trace_meta, trigger.end_ns) },
	{ "trigger_dur_ns", FIELD_U64, offsetof(struct tc_trace_meta, trigger.dur_ns) },
};

static struct json_object *to_value(enum field_type type, const void *member)
{
	const char *const *text = member;

	switch (type) {
	case FIELD_TEXT:
		return json_object_new_string_len(*text, (int)strnlen(*text, TC_TEXT_MAX));
	case FIELD_U64:
		return json_object_new_uint64(*(const uint64_t *)member);
	case FIELD_U32:
		return json_object_new_uint64(*(const uint32_t *)member);
	default:
		return json_object_new_boolean(*(const bool *)member);
	}
}

static void from_value(enum field_type type, void *member, struct json_object *value)
{
	switch (type) {
	case FIELD_TEXT:
		*(const char **)member = json_object_get_string(value);
		break;
	case FIELD_U64:
		*(uint64_t *)member = json_object_get_uint64(value);
		break;
	case FIELD_U32:
		*(uint32_t *)member = (uint32_t)json_object_get_uint64(value);
		break;
	default:
		*(bool *)member = json_object_get_boolean(value);
	}
}

struct json_object *tc_meta_to_json(const struct tc_trace_meta *meta)
{
	struct json_object *object = json_object_new_object();

	for (size_t i = 0; object && i < TC_ARRAY_SIZE(fields); i++) {
		const void *member = (const char *)meta + fields[i].offset;
		struct json_object *value;

		if (fields[i].type == FIELD_TEXT && !*(const char *const *)member)
			continue;
		value = to_value(fields[i].type, member);
		if (!value || json_object_object_add(object, fields[i].key, value)) {
			json_object_put(value);
			json_object_put(object);
			return NULL;
		}
	}
	return object;
}

struct json_object *tc_meta_parse(struct tc_trace_meta *meta, const char *text, size_t size)
{
	struct json_tokener *tokener = size <= TC_META_SIZE_MAX ? json_tokener_new() : NULL;
	struct json_object *object;

	if (!tokener)
		return NULL;
	object = json_tokener_parse_ex(tokener, text, (int)size);
	json_tokener_free(tokener);
	if (!json_object_is_type(object, json_type_object)) {
		json_object_put(object);
		return NULL;
	}
	for (size_t i = 0; i < TC_ARRAY_SIZE(fields); i++)
		from_value(fields[i].type, (char *)meta + fields[i].offset,
			   json_object_object_get(object, fields[i].key));
	return object;
}
