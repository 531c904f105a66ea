/* SPDX-License-Identifier: MIT */
/* Tells the keeper of slow calls and of tracecore_trigger(), no more often than it allows. */
#ifndef TC_RUNTIME_WATCH_H
#define TC_RUNTIME_WATCH_H

#include "runtime/thread.h"

#pragma GCC visibility push(hidden)

/* By id; the keeper writes it. */
extern uint8_t tc_span_watches[TC_FIRST_FUNCTION_ID];

/* @frame is a span or a watched call, whose end has just been recorded. */
void tc_watch_ended(struct tc_thread *thread, struct tc_frame frame, uint64_t ticks);
void tc_watch_mark(struct tc_thread *thread, const char *text, size_t size);
void tc_watch_trigger(struct tc_thread *thread, const char *reason, size_t size);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_WATCH_H */
