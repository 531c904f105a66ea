// SPDX-License-Identifier: MIT
#include "decode/feedback.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "runtime/feedback/event.h"

const char *const tc_feedback_kind_names[] = {
	"operands", "call", "define", "create", "load", "store", NULL,
};

static bool is_kind(uint32_t kind)
{
	return kind >= TRACECORE_FEEDBACK_OPERANDS && kind <= TRACECORE_FEEDBACK_STORE;
}

const char *tc_feedback_kind_name(uint32_t kind)
{
	return is_kind(kind) ? tc_feedback_kind_names[kind - TRACECORE_FEEDBACK_OPERANDS] :
			       "unknown";
}

const char *tc_feedback_state_name(enum tracecore_feedback_state state)
{
	static const char *const names[] = { "unseen", "monomorphic", "polymorphic",
					     "megamorphic" };

	return names[state];
}

static enum tracecore_feedback_state state_after(uint32_t nr_facts)
{
	if (nr_facts > TRACECORE_FEEDBACK_POLYMORPHIC_MAX)
		return TRACECORE_FEEDBACK_MEGAMORPHIC;
	if (nr_facts > 1)
		return TRACECORE_FEEDBACK_POLYMORPHIC;
	return nr_facts ? TRACECORE_FEEDBACK_MONOMORPHIC : TRACECORE_FEEDBACK_UNSEEN;
}

bool tc_feedback_news_parse(const struct tc_mark *mark, struct tc_feedback_news *news)
{
	const char **const strings[] = { &news->unit, &news->function, &news->label, &news->shape,
					 &news->right };
	struct tc_feedback_event event;
	size_t at = sizeof(event);

	if (!mark->typed || mark->type != TC_FEEDBACK_EVENT_TYPE || mark->size < sizeof(event))
		return false;
	memcpy(&event, mark->data, sizeof(event));
	if (event.magic != TC_FEEDBACK_EVENT_MAGIC || !event.nr_facts || !is_kind(event.kind))
		return false;
	for (size_t i = 0; i < TC_ARRAY_SIZE(strings); i++) {
		*strings[i] = mark->data + at;
		at += strnlen(mark->data + at, mark->size - at) + 1;
		if (at > mark->size)
			return false;
	}
	news->offset = event.offset;
	news->line = event.line;
	news->nr_facts = event.nr_facts;
	news->kind = event.kind;
	news->state = state_after(event.nr_facts);
	news->changed = news->state != state_after(event.nr_facts - 1);
	return true;
}

struct tc_feedback_text tc_feedback_news_text(const struct tc_feedback_news *news)
{
	const bool turned = news->changed && news->nr_facts > 1;
	const char *verb = news->changed ? "first saw" : "also saw";
	struct tc_feedback_text result;

	snprintf(result.text, sizeof(result.text),
		 "%.200s (%.100s:%u) %s%s%.100s %s%s: %.250s%s%.250s", news->function,
		 basename(news->unit), news->line, tc_feedback_kind_name(news->kind),
		 *news->label ? " " : "", news->label, turned ? "became " : verb,
		 turned ? tc_feedback_state_name(news->state) : "", news->shape,
		 *news->right ? ", " : "", news->right);
	return result;
}
