// SPDX-License-Identifier: MIT
/*
 * usage: feedback_subject STEP...
 *
 * A runtime whose one load site, at line 2 of shapes.toy, sees what it is told to. A step is a
 * shape, which is seen once in a call of interpret(); name=, code=, offset= or label=, which
 * describe the site from then on; or flush, hang or forge.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracecore/feedback.h>
#include <tracecore/tracecore.h>
#include <unistd.h>

#include "../../user/runtime/feedback/event.h"

static const char *name = "area", *code = "v1", *offset = "4", *label = ".x";

static __attribute__((noinline)) void interpret(const char *shape)
{
	static const char *const fields[] = { "x", "y" };
	const uint32_t function = tracecore_feedback_function("shapes.toy", name, 1, code,
							      strlen(code));
	const uint32_t site = tracecore_feedback_site(function, strtoul(offset, NULL, 10),
						      TRACECORE_FEEDBACK_LOAD, 2, label);

	tracecore_feedback_enter(function);
	tracecore_feedback_access(site, tracecore_feedback_shape(shape, 0, fields, 2));
}

/* Every cut of a sound event, then the whole, then the whole with a kind that there is not. */
static void forge(void)
{
	struct {
		struct tc_feedback_event head;
		char strings[12];
	} event = { { TC_FEEDBACK_EVENT_MAGIC, 0, 7, 2, TRACECORE_FEEDBACK_OPERANDS },
		    "u\0f\0+\0int\0\033" };

	for (size_t size = 0; size <= sizeof(event); size++)
		tracecore_event(TC_FEEDBACK_EVENT_TYPE, &event, size);
	event.head.kind = 99;
	tracecore_event(TC_FEEDBACK_EVENT_TYPE, &event, sizeof(event));
}

static int assigns(const char *step, const char *key, const char **value)
{
	if (strncmp(step, key, strlen(key)) != 0)
		return 0;
	*value = step + strlen(key);
	return 1;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];

		if (assigns(step, "name=", &name) || assigns(step, "code=", &code) ||
		    assigns(step, "offset=", &offset) || assigns(step, "label=", &label))
			continue;
		if (!strcmp(step, "flush")) {
			tracecore_feedback_flush();
		} else if (!strcmp(step, "forge")) {
			forge();
		} else if (!strcmp(step, "hang")) {
			printf("%d\n", getpid());
			fflush(stdout);
			sleep(20);
		} else {
			interpret(step);
		}
	}
	return 0;
}
