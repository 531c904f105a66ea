// SPDX-License-Identifier: MIT
/* Tells a running capture of a site's new fact. */
#include "runtime/feedback/event.h"

#include <string.h>
#include <tracecore/tracecore.h>

#include "runtime/feedback/recorder.h"

#define NR_TEXTS 5
/* With its NUL. Five fit the 1024 bytes of an event. */
#define TEXT_SIZE 200

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Cuts between the characters of UTF-8. */
static char *put_text(char *next, const char *text)
{
	size_t size = strnlen(text, TEXT_SIZE - 1);

	while (size && continues_character(text[size]))
		size--;
	next = mempcpy(next, text, size);
	*next = '\0';
	return next + 1;
}

/* A path says most at its end. */
static const char *tail_of(const char *text)
{
	const size_t size = strlen(text);

	if (size < TEXT_SIZE)
		return text;
	for (text += size - (TEXT_SIZE - 1); continues_character(*text);)
		text++;
	return text;
}

void tc_feedback_announce(const struct tc_feedback_site *site, uint64_t key, uint32_t nr_facts)
{
	const struct tracecore_feedback_fact fact = tc_feedback_fact_texts(key);
	struct {
		struct tc_feedback_event head;
		char texts[NR_TEXTS * TEXT_SIZE];
	} event;
	char *next = event.texts;

	if (!tracecore_active || nr_facts > TC_FEEDBACK_EVENTS_MAX)
		return;
	event.head = (struct tc_feedback_event){
		.magic = TC_FEEDBACK_EVENT_MAGIC,
		.offset = site->offset,
		.line = site->line,
		.nr_facts = nr_facts,
		.kind = site->kind,
	};
	next = put_text(next, tail_of(site->function->unit));
	next = put_text(next, site->function->name);
	next = put_text(next, site->label);
	next = put_text(next, fact.shape);
	next = put_text(next, fact.right);
	tracecore_event(TC_FEEDBACK_EVENT_TYPE, &event, next - (char *)&event);
}
