// SPDX-License-Identifier: MIT
/* Call trees for scripts. There may be millions of lines, so each is written as it comes. */
#include <stdio.h>

#include "base/text.h"
#include "cli/show.h"

static void put(const char *text)
{
	while (*text)
		putchar_unlocked(*text++);
}

/* @key includes the punctuation around it. It is much faster than printf(). */
static void put_number(const char *key, uint64_t value)
{
	char digits[21] = "", *first = digits + sizeof(digits) - 1;

	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	put(key);
	put(first);
}

static void put_text(const char *key, const char *text)
{
	put(key);
	tc_text_print_json(stdout, text);
}

/* @word is ours, and needs no escapes. */
static void put_word(const char *key, const char *word)
{
	put(key);
	putchar_unlocked('"');
	put(word);
	putchar_unlocked('"');
}

static void put_place(const struct tc_thread *thread, uint32_t cpu)
{
	if (thread) {
		put_number(",\"pid\":", thread->pid);
		put_number(",\"tid\":", thread->tid);
		put_text(",\"comm\":", thread->comm);
	}
	put_number(",\"cpu\":", cpu);
}

static void put_flags(uint32_t flags)
{
	static const struct {
		uint32_t flag;
		const char *name;
	} names[] = {
		{ TC_CALL_START_UNKNOWN, "start-unknown" },
		{ TC_CALL_END_UNKNOWN, "end-unknown" },
		{ TC_CALL_SPANS_GAP, "spans-gap" },
		{ TC_CALL_BAD_CLOCK, "bad-clock" },
	};
	const char *separator = "";

	put(",\"flags\":[");
	for (size_t i = 0; i < TC_ARRAY_SIZE(names); i++) {
		if (flags & names[i].flag) {
			put_word(separator, names[i].name);
			separator = ",";
		}
	}
	put("]");
}

static void put_call(const struct tc_call *call)
{
	put_text("{\"type\":\"call\",\"name\":", call->function->name);
	put_word(",\"layer\":", tc_layer_name(call->function->layer));
	put_place(call->thread, call->cpu);
	put_number(",\"start_ns\":", call->start_ns);
	put_number(",\"dur_ns\":", call->dur_ns);
	put_number(",\"self_ns\":", call->self_ns);
	put_word(",\"start\":", call->flags & TC_CALL_START_UNKNOWN ? "unknown" : "enter");
	put_word(",\"end\":", tc_call_end_name(call->end));
	put_flags(call->flags);
	if (call->has_arg)
		put_number(",\"arg\":", call->arg);
}

static void put_mark(const struct tc_mark *mark)
{
	put("{\"type\":\"mark\",\"text\":");
	tc_text_write_json(stdout, mark->data, mark->typed ? 0 : mark->size);
	put_place(mark->thread, mark->cpu);
	put_number(",\"ts_ns\":", mark->ts_ns);
	put_word(",\"side\":", mark->kernel_side ? "kernel" : "user");
	if (mark->typed) {
		put_number(",\"event_type\":", mark->type);
		put(",\"data\":\"");
		for (size_t i = 0; i < mark->size; i++)
			printf("%02x", (unsigned char)mark->data[i]);
		put("\"");
	}
}

static void put_gap(const struct tc_gap *gap)
{
	put_word("{\"type\":\"gap\",\"cause\":", tc_gap_cause_name(gap->cause));
	put_place(gap->thread, gap->cpu);
	put_number(",\"start_ns\":", gap->start_ns);
	put_number(",\"end_ns\":", gap->end_ns);
	if (gap->events)
		put_number(",\"events\":", gap->events);
}

void tc_show_json(const struct tc_item *item)
{
	if (item->kind == TC_ITEM_CALL)
		put_call(&item->call);
	else if (item->kind == TC_ITEM_MARK)
		put_mark(&item->mark);
	else
		put_gap(&item->gap);
	put_number(",\"depth\":", item->depth);
	put("}\n");
}
