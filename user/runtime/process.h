/* SPDX-License-Identifier: MIT */
/* The runtime's state for the whole process. */
#ifndef TC_RUNTIME_PROCESS_H
#define TC_RUNTIME_PROCESS_H

#include "runtime/protocol.h"
#include "runtime/system.h"

#pragma GCC visibility push(hidden)

/* The keeper writes to this at any time. */
extern struct tc_control tc_control;

/* Shared with all forked relatives, which also share ids. */
struct tc_family {
	struct tc_anchor anchor;
	uint64_t span_hashes[TC_FIRST_FUNCTION_ID]; /* by id; 0 where free */
};

extern struct tc_family *tc_family;
/* Shared likewise, and NULL without memory: by id, from TC_FIRST_NAMED_ID. */
extern uint64_t *tc_function_hashes;

/* The session that is recording, or 0. */
static inline uint32_t tc_process_session(void)
{
	/* Pairs with the order of the keeper's writes. */
	const uint32_t session = __atomic_load_n(&tc_control.session, __ATOMIC_ACQUIRE);

	return session & 1 ? 0 : session;
}

/* Ends @session from this side, because its keeper is gone. The sites stay on. */
void tc_process_abandon(uint32_t session);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_PROCESS_H */
