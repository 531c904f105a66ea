// SPDX-License-Identifier: MIT
/* <tracecore/tracecore.h>. */
#define TRACECORE_NO_INLINE
#include <tracecore/tracecore.h>

#include "runtime/calls.h"
#include "runtime/message.h"
#include "runtime/names.h"
#include "runtime/process.h"
#include "runtime/watch.h"

/* Stands for every name that comes after the table is full. */
#define OTHER_SPANS_ID 1u
#define OTHER_SPANS_NAME "(other spans)"
#define FIRST_SPAN_ID 2u

/* The address of the calling function's return address. */
#define RETURN_SLOT() ((uintptr_t)__builtin_frame_address(0) + sizeof(void *))

/* By id, the last session whose keeper was told the span's name. */
static uint32_t span_sessions[TC_FIRST_FUNCTION_ID];

static struct tc_thread *begin(uint64_t sp, uint32_t events)
{
	struct tc_thread *thread = tc_calls_begin(sp, events);

	if (thread)
		tc_calls_unwind(thread, sp);
	return thread;
}

static void record(uint64_t sp, const struct tc_extended *record)
{
	struct tc_thread *thread = begin(sp, record->type >= TRACECORE_FIRST_EVENT);
	struct tc_view view;

	if (!thread)
		return;
	do
		tc_ring_view(thread, &view, sizeof(record->head) + record->data_size);
	while (!tc_ring_put(thread, &view, record));
	tc_thread_put(thread);
}

static void record_mark(uint64_t sp, const char *text, size_t size)
{
	record(sp, &(struct tc_extended){ .type = TRACECORE_MARK,
					  .arg = TRACECORE_SIDE_USER,
					  .data = text,
					  .data_size = size });
}

void tracecore_mark(const char *text)
{
	struct tc_thread *thread = tc_thread_get();
	size_t size;

	if (!thread)
		return;
	size = tc_text_length(text, TRACECORE_DATA_MAX);
	record_mark(RETURN_SLOT(), text, size);
	tc_watch_mark(thread, text, size);
}

void tracecore_event(uint32_t type, const void *data, size_t size)
{
	if (!tc_process_session())
		return;
	if (size > TRACECORE_DATA_MAX)
		size = TRACECORE_DATA_MAX;
	if (!data)
		size = 0;
	record(RETURN_SLOT(), &(struct tc_extended){ .type = TRACECORE_TYPED,
						     .arg = TRACECORE_SIDE_USER,
						     .has_head = true,
						     .head = size << 32 | type,
						     .data = data,
						     .data_size = size });
}

void tracecore_arg(uint64_t value)
{
	if (tc_process_session())
		record(RETURN_SLOT(), &(struct tc_extended){ .type = TRACECORE_ARG,
							     .has_head = true,
							     .head = value });
}

void tracecore_trigger(const char *reason)
{
	struct tc_thread *thread = tc_thread_get();
	size_t size;

	if (!thread)
		return;
	size = tc_text_length(reason, TRACECORE_DATA_MAX);
	record_mark(RETURN_SLOT(), reason, size);
	tc_watch_trigger(thread, reason, size);
}

static uint32_t name_span(uint32_t session, const char *name)
{
	size_t size = tc_text_length(name, TRACECORE_DATA_MAX);
	const uint32_t id =
		tc_name_index(tc_family->span_hashes, FIRST_SPAN_ID, TC_FIRST_FUNCTION_ID, name, size) ?:
			OTHER_SPANS_ID;

	if (id == OTHER_SPANS_ID) {
		name = OTHER_SPANS_NAME;
		size = sizeof(OTHER_SPANS_NAME) - 1;
	}
	if (TC_READ_ONCE(span_sessions[id]) != session) {
		tc_message_text(TC_MESSAGE_SPAN, session, id, name, size);
		TC_WRITE_ONCE(span_sessions[id], session);
	}
	return id;
}

void tracecore_begin(const char *name)
{
	struct tc_thread *thread = begin(RETURN_SLOT(), 1);

	if (!thread)
		return;
	tc_calls_begin_span(thread, name_span(thread->session, name));
	tc_thread_put(thread);
}

void tracecore_end(void)
{
	struct tc_thread *thread = begin(RETURN_SLOT(), 1);

	if (!thread)
		return;
	tc_calls_end_span(thread);
	tc_thread_put(thread);
}
