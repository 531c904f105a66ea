/* SPDX-License-Identifier: MIT */
/* Messages to the keeper. No descriptor stays open between them. */
#ifndef TC_RUNTIME_MESSAGE_H
#define TC_RUNTIME_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/protocol.h"

#pragma GCC visibility push(hidden)

bool tc_message_init(void);

/* Offers the starting program to a keeper, if there is one, and waits for it. */
void tc_message_find_keeper(void);

/* The rest go to the attached keeper, and end the session if that is gone. */
void tc_message_sync(void);
bool tc_message_ring(uint32_t session, long ring_fd);
void tc_message_slow_call(uint32_t session, uint32_t id, uint64_t ticks);
bool tc_message_text(enum tc_message_type type, uint32_t session, uint32_t id, const char *text,
		     size_t size);
void tc_message_function(uint32_t session, uint32_t id, const char *name, size_t size,
			 const uint8_t *choice);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_MESSAGE_H */
