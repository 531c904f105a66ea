/* SPDX-License-Identifier: MIT */
/* What a program's files say about the names in triggers, before it runs. */
#ifndef TC_CAPTURE_TRIGGER_LOOKUP_H
#define TC_CAPTURE_TRIGGER_LOOKUP_H

#include "capture/trigger.h"

struct tc_lookup_name {
	bool function; /* an instrumented one matches */
	bool text;     /* a string constant does, which may name a span */
	bool unnamed;  /* an instrumented function that might match has no symbol */
	char inlined[TC_TRIGGER_TEXT_MAX];
	char nearest[TC_TRIGGER_TEXT_MAX];
	size_t distance;
};

struct tc_lookup {
	bool instrumented; /* the executable itself */
	bool open_ended;   /* it can load or run other code */
	struct tc_lookup_name names[TC_TRIGGERS_MAX];
};

/* Reads @program, found as by execvp(), and its libraries. What cannot be read says nothing. */
void tc_lookup_program(struct tc_lookup *lookup, const tc_trigger_list *triggers,
		       const char *program);

#endif /* TC_CAPTURE_TRIGGER_LOOKUP_H */
