// SPDX-License-Identifier: MIT
/* Whose a record is, and when it was written: a sample's first fields, or another's trailer. */
#include "import/perf_internal.h"

#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define IN_TRAILER \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

/* Each of these fields takes one word. */
static size_t size_of(uint64_t fields)
{
	return sizeof(uint64_t) * __builtin_popcountll(fields);
}

/* perf makes sure that all events have their id in the same place. */
static const struct perf_event_attr *find_attr(const struct tc_perf_file *file,
					       const struct tc_perf_record *record)
{
	const struct perf_event_attr *first = file->attrs.items[0], *attr;
	const bool is_sample = record->type == PERF_RECORD_SAMPLE;
	const uint64_t type = first->sample_type;
	const bool at_edge = type & PERF_SAMPLE_IDENTIFIER;
	struct tc_perf_bytes body = record->body;
	uint64_t id;

	if (file->attrs.count == 1 || !(at_edge || type & PERF_SAMPLE_ID) ||
	    !(is_sample || first->sample_id_all))
		return first;
	if (is_sample)
		tc_perf_take(&body, 1, at_edge ? 0 : size_of(type & BEFORE_ID));
	else
		tc_perf_take(&body, 1, body.size - 8 - (at_edge ? 0 : size_of(type & AFTER_ID)));
	id = tc_perf_number(&body, 8);
	attr = tc_map_get(&file->attr_of_id, id);
	/* What perf makes up, for tasks that were running before it, has no id. */
	return attr ?: (id && is_sample ? NULL : first);
}

static uint64_t take_if(struct tc_perf_bytes *bytes, uint64_t present)
{
	return present ? tc_perf_number(bytes, 8) : 0;
}

/* A trailer has some of a sample's fields, in the same order. */
static void take_fields(struct tc_perf_record *record, struct tc_perf_bytes *bytes, uint64_t type)
{
	uint64_t task;

	record->ip = take_if(bytes, type & PERF_SAMPLE_IP);
	task = take_if(bytes, type & PERF_SAMPLE_TID);
	record->pid = (uint32_t)task;
	record->tid = task >> 32;
	record->time = take_if(bytes, type & PERF_SAMPLE_TIME);
	tc_perf_take(bytes, 1,
		     size_of(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	record->cpu = (uint32_t)take_if(bytes, type & PERF_SAMPLE_CPU);
	take_if(bytes, type & PERF_SAMPLE_PERIOD);
}

bool tc_perf_identify(const struct tc_perf_file *file, struct tc_perf_record *record)
{
	struct tc_perf_bytes trailer = record->body;
	uint64_t type;

	record->attr = file->attrs.count ? find_attr(file, record) : NULL;
	if (!record->attr)
		return false;
	type = record->attr->sample_type;
	if (record->type == PERF_RECORD_SAMPLE) {
		take_if(&record->body, type & PERF_SAMPLE_IDENTIFIER);
		take_fields(record, &record->body, type);
		return !record->body.overrun;
	}
	if (!record->attr->sample_id_all)
		return true;
	if (record->body.size < size_of(type & IN_TRAILER))
		return false;
	record->body.size -= size_of(type & IN_TRAILER);
	tc_perf_take(&trailer, 1, record->body.size);
	take_fields(record, &trailer, type & IN_TRAILER);
	return true;
}
