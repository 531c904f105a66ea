/* SPDX-License-Identifier: MIT */
/* The typed event by which a site tells a capture of a new fact. Trace files store it as it is. */
#ifndef TC_RUNTIME_FEEDBACK_EVENT_H
#define TC_RUNTIME_FEEDBACK_EVENT_H

#include <stdint.h>

/* Types are the program's to choose, so an event is ours only if it has the magic too. */
#define TC_FEEDBACK_EVENT_TYPE 0xfeedbac1u
#define TC_FEEDBACK_EVENT_MAGIC 0x31424654u /* "TFB1" */

/* A site tells of its first facts alone. */
#define TC_FEEDBACK_EVENTS_MAX 16

/*
 * Five strings follow, each with its NUL and cut to fit the event: the unit, the function, the
 * site's label, the shape and the right operand's shape. The last may be empty, as may the label.
 */
struct tc_feedback_event {
	uint32_t magic;
	uint32_t offset;
	uint32_t line;
	uint16_t nr_facts; /* with this one. The state has changed if it is 1, 2 or 5 */
	uint16_t kind;	   /* enum tracecore_feedback_kind */
};

#endif /* TC_RUNTIME_FEEDBACK_EVENT_H */
