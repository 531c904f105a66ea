// SPDX-License-Identifier: MIT
/*
 * Repeat observations, for callgrind to count. Each dump is named "FUNCTION FACTS" and covers
 * REPEATS turns of a loop in which a site sees that many facts in rotation. The function "none" is
 * the same loop without an observation. usage: feedback REPEATS PROFILE
 */
#include <stdio.h>
#include <stdlib.h>
#include <tracecore/feedback.h>
#include <valgrind/callgrind.h>

#define MAX_FACTS 64

struct observation {
	uint32_t function, site, left, right;
};

static struct observation script[MAX_FACTS];

/*
 * Every loop loads all four ids on each turn and can keep nothing from the last. The asm has inputs
 * alone: with outputs, gcc adds moves to the bare loop, which would flatter the others.
 */
#define LOOP(name, observe)                                                                    \
	static __attribute__((noinline)) void loop_##name(size_t repeats)                      \
	{                                                                                      \
		for (size_t i = 0; i < repeats; i++) {                                         \
			const struct observation o = script[i % MAX_FACTS];                    \
                                                                                               \
			asm volatile(""                                                        \
				     :                                                         \
				     : "r"(o.function), "r"(o.site), "r"(o.left), "r"(o.right) \
				     : "memory");                                              \
			observe;                                                               \
		}                                                                              \
	}

LOOP(none, (void)0)
LOOP(enter, tracecore_feedback_enter(o.function))
LOOP(types, tracecore_feedback_types(o.site, o.left, o.right))
LOOP(call, tracecore_feedback_call(o.site, o.left))
LOOP(define, tracecore_feedback_define(o.site, o.left))
LOOP(create, tracecore_feedback_create(o.site, o.left))
LOOP(access, tracecore_feedback_access(o.site, o.left))

static const struct subject {
	const char *name;
	void (*loop)(size_t repeats);
	enum tracecore_feedback_kind kind; /* 0 if it has no site */
} subjects[] = {
	{ "none", loop_none, 0 },
	{ "enter", loop_enter, 0 },
	{ "types", loop_types, TRACECORE_FEEDBACK_OPERANDS },
	{ "call", loop_call, TRACECORE_FEEDBACK_CALL },
	{ "define", loop_define, TRACECORE_FEEDBACK_DEFINE },
	{ "create", loop_create, TRACECORE_FEEDBACK_CREATE },
	{ "access", loop_access, TRACECORE_FEEDBACK_LOAD },
};

static void measure(const struct subject *subject, uint32_t nr_facts, size_t repeats)
{
	uint32_t function = tracecore_feedback_function("bench", subject->name, 1, "", 0);
	uint32_t site = 0;
	char text[32];

	if (subject->kind)
		site = tracecore_feedback_site(function, nr_facts, subject->kind, 1, NULL);
	for (uint32_t i = 0; i < MAX_FACTS; i++) {
		uint32_t shape;

		snprintf(text, sizeof(text), "shape%u", i % nr_facts);
		shape = tracecore_feedback_shape(text, 0, NULL, 0);
		script[i] = (struct observation){ function, site, shape, shape };
	}
	snprintf(text, sizeof(text), "%s %u", subject->name, nr_facts);
	subject->loop(MAX_FACTS);
	CALLGRIND_ZERO_STATS;
	subject->loop(repeats);
	CALLGRIND_DUMP_STATS_AT(text);
}

int main(int argc, char **argv)
{
	static const uint32_t facts[] = { 1, 2, 4, 8, MAX_FACTS };

	if (argc != 3)
		return 2;
	for (size_t i = 0; i < sizeof(subjects) / sizeof(*subjects); i++)
		for (size_t j = 0; j < (subjects[i].kind ? sizeof(facts) / sizeof(*facts) : 1); j++)
			measure(&subjects[i], facts[j], strtoul(argv[1], NULL, 10));
	return tracecore_feedback_save(argv[2]) != 0;
}
