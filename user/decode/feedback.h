/* SPDX-License-Identifier: MIT */
/* The typed events of type feedback, and the words for its kinds and states. */
#ifndef TC_DECODE_FEEDBACK_H
#define TC_DECODE_FEEDBACK_H

#include <tracecore/feedback.h>

#include "decode/decode.h"

/* A site's new fact. The strings lie in the mark's data, and are users' text. */
struct tc_feedback_news {
	const char *unit, *function, *label, *shape, *right;
	uint32_t offset, line, nr_facts;
	enum tracecore_feedback_kind kind;
	enum tracecore_feedback_state state;
	bool changed; /* this fact brought the site into its state */
};

/* False unless @mark is a well-formed event of type feedback. */
bool tc_feedback_news_parse(const struct tc_mark *mark, struct tc_feedback_news *news);

struct tc_feedback_text {
	char text[1024];
};

/* "area (shapes.py:12) load .x became megamorphic: Hexagon{x, y}". Escape it to print it. */
struct tc_feedback_text tc_feedback_news_text(const struct tc_feedback_news *news);

/* "operands", "call" and so on, from TRACECORE_FEEDBACK_OPERANDS. Ends with NULL. */
extern const char *const tc_feedback_kind_names[];

const char *tc_feedback_kind_name(uint32_t kind);
const char *tc_feedback_state_name(enum tracecore_feedback_state state);

#endif /* TC_DECODE_FEEDBACK_H */
