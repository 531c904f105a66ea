/* SPDX-License-Identifier: MIT */
/* The slow path's stack of open calls and spans: unwinding, tail chains and signal stacks. */
#ifndef TC_RUNTIME_CALLS_H
#define TC_RUNTIME_CALLS_H

#include "runtime/ring.h"

#pragma GCC visibility push(hidden)

/*
 * Begins an event at @sp, the address of the return address of the function that it
 * happens in. Returns NULL, having counted @events as dropped if they are, not to record.
 * tc_thread_put() ends it.
 */
struct tc_thread *tc_calls_begin(uint64_t sp, uint32_t events);

/* Ends the frames that cannot be callers of a function whose return address is at @sp. */
void tc_calls_unwind(struct tc_thread *thread, uint64_t sp);

void tc_calls_enter(struct tc_thread *thread, uint64_t sp, uint32_t cell);
/* @id, which may be 0, names the function in case its entry was not seen. */
void tc_calls_exit(struct tc_thread *thread, uint64_t sp, enum tracecore_kind kind, uint32_t id);
/* A tail call into traced code. */
void tc_calls_jump(struct tc_thread *thread, uint64_t sp, uint32_t id);

void tc_calls_begin_span(struct tc_thread *thread, uint32_t id);
void tc_calls_end_span(struct tc_thread *thread);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_CALLS_H */
