// SPDX-License-Identifier: MIT
/* Call trees for scripts. There may be millions of lines, so each is written as it comes. */
#include "base/line.h"
#include "cli/show.h"
#include "decode/feedback.h"
#include "trace/places.h"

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

static void put_call(struct tc_line *line, const struct tc_call *call, bool estimated)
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
	if (estimated)
		tc_line_put(line, ",\"estimated\":true");
	if (call->has_arg)
		put_number(line, ",\"arg\":", call->arg);
}

static void put_member(struct tc_line *line, const char *key, const char *text)
{
	tc_line_put(line, key);
	tc_line_json(line, text, strlen(text));
}

static void put_feedback(struct tc_line *line, const struct tc_feedback_news *news)
{
	put_member(line, ",\"feedback\":{\"text\":", tc_feedback_news_text(news).text);
	put_member(line, ",\"function\":", news->function);
	put_member(line, ",\"file\":", news->unit);
	put_number(line, ",\"line\":", news->line);
	put_number(line, ",\"offset\":", news->offset);
	put_word(line, ",\"kind\":", tc_feedback_kind_name(news->kind));
	put_member(line, ",\"label\":", news->label);
	put_word(line, ",\"state\":", tc_feedback_state_name(news->state));
	put_number(line, ",\"nr_facts\":", news->nr_facts);
	put_member(line, ",\"shape\":", news->shape);
	if (*news->right)
		put_member(line, ",\"right\":", news->right);
	tc_line_put(line, news->changed ? ",\"changed\":true}" : ",\"changed\":false}");
}

static void put_mark(struct tc_line *line, const struct tc_mark *mark)
{
	struct tc_feedback_news news;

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
	if (tc_feedback_news_parse(mark, &news))
		put_feedback(line, &news);
}

static void put_bool(struct tc_line *line, const char *key, bool value)
{
	tc_line_put(line, key);
	tc_line_put(line, value ? "true" : "false");
}

/* Adds the member @key and, if anything is known of the address, "@key_place". */
static void put_address(struct tc_line *line, const struct tc_trace *trace,
			const struct tc_branches *branches, const char *key, uint64_t address)
{
	const struct tc_location at = tc_trace_locate(trace, branches->thread->pid, branches->ts_ns,
						      address);

	tc_line_printf(line, "\"%s\":\"0x%" PRIx64 "\"", key, address);
	if (!at.mapping && !at.place)
		return;
	tc_line_printf(line, ",\"%s_place\":{", key);
	put_text(line, "\"binary\":", at.mapping ? at.mapping->path : "[kernel]");
	if (at.place && at.place->function) {
		put_text(line, ",\"function\":", at.place->function);
		put_number(line, ",\"offset\":", at.place->within);
	}
	if (at.place && at.place->source) {
		put_text(line, ",\"file\":", at.place->source);
		put_number(line, ",\"line\":", at.place->line);
	}
	tc_line_put(line, "}");
}

static void put_outcome(struct tc_line *line, const struct tracecore_branch *entry)
{
	if (entry->flags & (TRACECORE_BRANCH_MISPREDICTED | TRACECORE_BRANCH_PREDICTED))
		put_bool(line, ",\"mispredicted\":", entry->flags & TRACECORE_BRANCH_MISPREDICTED);
	if (entry->cycles)
		put_number(line, ",\"cycles\":", entry->cycles);
	if (entry->flags & TRACECORE_BRANCH_IN_TRANSACTION)
		put_bool(line, ",\"in_transaction\":", true);
	if (entry->flags & TRACECORE_BRANCH_ABORT)
		put_bool(line, ",\"abort\":", true);
}

static void put_branches(struct tc_line *line, const struct tc_trace *trace,
			 const struct tc_branches *branches)
{
	put_word(line,
		 "{\"type\":\"branches\",\"occasion\":", tc_occasion_name(branches->occasion));
	put_place(line, branches->thread, branches->cpu);
	put_number(line, ",\"ts_ns\":", branches->ts_ns);
	put_word(line, ",\"side\":", branches->kernel_side ? "kernel" : "user");
	put_bool(line, ",\"simulated\":", branches->flags & TRACECORE_BRANCHES_SIMULATED);
	put_bool(line, ",\"software\":", branches->flags & TRACECORE_BRANCHES_SOFTWARE);
	put_bool(line, ",\"call_stack\":", branches->flags & TRACECORE_BRANCHES_CALL_STACK);
	tc_line_put(line, ",\"entries\":[");
	for (uint32_t i = 0; i < branches->nr_entries; i++) {
		tc_line_put(line, i ? ",{" : "{");
		put_address(line, trace, branches, "from", branches->entries[i].from);
		tc_line_put(line, ",");
		put_address(line, trace, branches, "to", branches->entries[i].to);
		put_outcome(line, &branches->entries[i]);
		tc_line_put(line, "}");
	}
	tc_line_put(line, "],\"frames\":[");
	for (uint32_t i = 0; i < branches->nr_frames; i++) {
		tc_line_put(line, i ? ",{" : "{");
		put_address(line, trace, branches, "ip", branches->frames[i]);
		tc_line_put(line, "}");
	}
	tc_line_put(line, "]");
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

void tc_show_json(const struct tc_trace *trace, const struct tc_item *item)
{
	struct tc_line line;

	tc_line_begin(&line, stdout);
	if (item->kind == TC_ITEM_CALL)
		put_call(&line, &item->call, tc_trace_meta(trace)->estimated);
	else if (item->kind == TC_ITEM_MARK)
		put_mark(&line, &item->mark);
	else if (item->kind == TC_ITEM_BRANCHES)
		put_branches(&line, trace, &item->branches);
	else
		put_gap(&line, &item->gap);
	put_number(&line, ",\"depth\":", item->depth);
	tc_line_put(&line, "}\n");
	tc_line_flush(&line);
}
