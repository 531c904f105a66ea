// SPDX-License-Identifier: MIT
/* Call trees for scripts. There may be millions of lines, so each is written as it comes. */
#include "base/line.h"
#include "cli/show.h"

/* @key includes the punctuation around it. */
static inline void put_number(struct tc_line *line, const char *key, uint64_t value)
{
	tc_line_put(line, key);
	tc_line_number(line, value);
}

static inline void put_text(struct tc_line *line, const char *key, const char *text)
{
	tc_line_put(line, key);
	tc_line_json(line, text, strlen(text));
}

/* @word is ours, and needs no escapes. */
static inline void put_word(struct tc_line *line, const char *key, const char *word)
{
	tc_line_put(line, key);
	tc_line_put(line, "\"");
	tc_line_put(line, word);
	tc_line_put(line, "\"");
}

static void put_place(struct tc_line *line, const struct tc_thread *thread, uint32_t cpu)
{
	if (thread) {
		put_number(line, ",\"pid\":", thread->pid);
		put_number(line, ",\"tid\":", thread->tid);
		put_text(line, ",\"comm\":", thread->comm);
	}
	put_number(line, ",\"cpu\":", cpu);
}

static void put_flags(struct tc_line *line, uint32_t flags)
{
	const char *separator = "";

	tc_line_put(line, ",\"flags\":[");
	for (uint32_t flag = 1; flag <= flags; flag <<= 1) {
		if (flags & flag) {
			put_word(line, separator, tc_call_flag_name(flag));
			separator = ",";
		}
	}
	tc_line_put(line, "]");
}

static void put_call(struct tc_line *line, const struct tc_call *call)
{
	put_text(line, "{\"type\":\"call\",\"name\":", call->function->name);
	put_word(line, ",\"layer\":", tc_layer_name(call->function->layer));
	put_place(line, call->thread, call->cpu);
	put_number(line, ",\"start_ns\":", call->start_ns);
	put_number(line, ",\"dur_ns\":", call->dur_ns);
	put_number(line, ",\"self_ns\":", call->self_ns);
	put_word(line, ",\"start\":", call->flags & TC_CALL_START_UNKNOWN ? "unknown" : "enter");
	put_word(line, ",\"end\":", tc_call_end_name(call->end));
	put_flags(line, call->flags);
	if (call->has_arg)
		put_number(line, ",\"arg\":", call->arg);
}

static void put_mark(struct tc_line *line, const struct tc_mark *mark)
{
	tc_line_put(line, "{\"type\":\"mark\",\"text\":");
	tc_line_json(line, mark->data, mark->typed ? 0 : mark->size);
	put_place(line, mark->thread, mark->cpu);
	put_number(line, ",\"ts_ns\":", mark->ts_ns);
	put_word(line, ",\"side\":", mark->kernel_side ? "kernel" : "user");
	if (mark->typed) {
		put_number(line, ",\"event_type\":", mark->type);
		tc_line_put(line, ",\"data\":\"");
		for (size_t i = 0; i < mark->size; i++)
			tc_line_printf(line, "%02x", (unsigned char)mark->data[i]);
		tc_line_put(line, "\"");
	}
}

static void put_gap(struct tc_line *line, const struct tc_gap *gap)
{
	put_word(line, "{\"type\":\"gap\",\"cause\":", tc_gap_cause_name(gap->cause));
	put_place(line, gap->thread, gap->cpu);
	put_number(line, ",\"start_ns\":", gap->start_ns);
	put_number(line, ",\"end_ns\":", gap->end_ns);
	if (gap->events)
		put_number(line, ",\"events\":", gap->events);
}

void tc_show_json(const struct tc_item *item)
{
	struct tc_line line;

	tc_line_begin(&line, stdout);
	if (item->kind == TC_ITEM_CALL)
		put_call(&line, &item->call);
	else if (item->kind == TC_ITEM_MARK)
		put_mark(&line, &item->mark);
	else
		put_gap(&line, &item->gap);
	put_number(&line, ",\"depth\":", item->depth);
	tc_line_put(&line, "}\n");
	tc_line_flush(&line);
}
