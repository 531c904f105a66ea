// SPDX-License-Identifier: MIT
/*
 * Each thread's items are pushed on a stack as they end. Popping them meets each call
 * just before what is inside it, which gives the depths. Holding the call back until
 * those have passed gives the reverse of start order, and a second stack turns that round.
 */
#include "decode/ordered.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "decode/spill.h"

#define MEMORY_LIMIT (8u << 20)
/* More than any record takes beside a mark's data or a snapshot's arrays. */
#define RECORD_ROOM (sizeof(struct tc_item) + 9)
/* A kind of record beside the items' own, which are stored as they stand. */
#define SHORT_CALL 4
#define FORM_BITS 3
#define FORM_MASK ((1u << FORM_BITS) - 1)

/* Nearly every call fits in this. */
struct short_call {
	uint64_t start_ns;
	uint64_t lengths; /* from the top: nr_inside:16, self_ns:24, dur_ns:24 */
	uint32_t function;
	uint16_t cpu;
	uint8_t flags, end;
} __attribute__((packed, may_alias));

struct held_call {
	struct tc_item item;
	uint64_t until; /* the count of popped items at which its inside has passed */
};

struct tc_ordered {
	struct tc_error *error;
	TC_ARRAY(const struct tc_function *) functions; /* by index */

	struct tc_spill_file ended_file;
	TC_ARRAY(struct tc_spill_stack) ended; /* by stack_index() */

	/* These serve one thread at a time. */
	struct tc_spill_file reversed_file;
	struct tc_spill_stack reversed;
	TC_ARRAY(struct held_call) held;

	/* The arrays of the snapshot that was popped last: in a stack they are not aligned. */
	struct tracecore_branch entries[TRACECORE_BRANCHES_MAX];
	uint64_t frames[TRACECORE_FRAMES_MAX];
};

/* A number is its low bytes, then their count, so that it reads backwards. */
static inline unsigned char *put(unsigned char *at, uint64_t value)
{
	unsigned int size = (71 - (unsigned int)__builtin_clzll(value | 1)) / 8;

	memcpy(at, &value, sizeof(value));
	at[size] = (unsigned char)size;
	return at + size + 1;
}

static inline uint64_t take(const unsigned char **end)
{
	unsigned int size = (*end)[-1];
	uint64_t value;

	*end -= size + 1;
	memcpy(&value, *end, sizeof(value));
	return value & (UINT64_MAX >> (64 - 8 * size));
}

static unsigned char *put_bytes(unsigned char *at, const void *data, size_t size)
{
	return size ? mempcpy(at, data, size) : at;
}

static const unsigned char *take_bytes(const unsigned char *end, void *data, size_t size)
{
	memcpy(data, end - size, size);
	return end - size;
}

static inline bool is_short(const struct tc_call *call)
{
	return !(call->has_arg | (call->dur_ns | call->self_ns) >> 24 |
		 (call->nr_inside | call->cpu) >> 16 | call->flags >> 8);
}

static inline unsigned char *put_short(unsigned char *at, const struct tc_call *call)
{
	*(struct short_call *)at = (struct short_call){
		.start_ns = call->start_ns,
		.lengths = call->nr_inside << 48 | call->self_ns << 24 | call->dur_ns,
		.function = call->function->index,
		.cpu = (uint16_t)call->cpu,
		.flags = (uint8_t)call->flags,
		.end = (uint8_t)call->end,
	};
	return at + sizeof(struct short_call);
}

static inline const unsigned char *take_short(const struct tc_ordered *ordered,
					      const unsigned char *end, struct tc_call *call)
{
	const struct short_call *record = (const struct short_call *)end - 1;

	call->function = ordered->functions.items[record->function];
	call->start_ns = record->start_ns;
	call->dur_ns = record->lengths & 0xffffff;
	call->self_ns = record->lengths >> 24 & 0xffffff;
	call->nr_inside = record->lengths >> 48;
	call->arg = 0;
	call->cpu = record->cpu;
	call->flags = record->flags;
	call->end = record->end;
	call->has_arg = false;
	return (const unsigned char *)record;
}

static unsigned char *put_branches(unsigned char *at, const struct tc_branches *branches)
{
	at = put_bytes(at, branches->entries, branches->nr_entries * sizeof(*branches->entries));
	at = put_bytes(at, branches->frames, branches->nr_frames * sizeof(*branches->frames));
	return put_bytes(at, branches, sizeof(*branches));
}

static const unsigned char *take_branches(struct tc_ordered *ordered, const unsigned char *end,
					  struct tc_branches *branches)
{
	end = take_bytes(end, branches, sizeof(*branches));
	branches->entries = ordered->entries;
	branches->frames = ordered->frames;
	end = take_bytes(end, ordered->frames, branches->nr_frames * sizeof(*branches->frames));
	return take_bytes(end, ordered->entries, branches->nr_entries * sizeof(*branches->entries));
}

static inline size_t data_size(enum tc_item_kind kind, const void *body)
{
	const struct tc_branches *branches = body;
	const struct tc_mark *mark = body;

	if (kind == TC_ITEM_BRANCHES)
		return branches->nr_entries * sizeof(*branches->entries) +
		       branches->nr_frames * sizeof(*branches->frames);
	return kind == TC_ITEM_MARK ? mark->size : 0;
}

/* @body is the call, mark, gap or snapshot. */
static inline int push(struct tc_spill_file *file, struct tc_spill_stack *stack,
		       enum tc_item_kind kind, const void *body, uint64_t depth,
		       struct tc_error *error)
{
	const struct tc_mark *mark = body;
	size_t room = RECORD_ROOM + data_size(kind, body);
	const unsigned int form = kind == TC_ITEM_CALL && is_short(body) ? SHORT_CALL : kind;
	unsigned char *at;

	if (stack->used + room > stack->capacity) {
		int ret = tc_spill_reserve(file, stack, room, error);

		if (ret)
			return ret;
	}
	at = stack->data + stack->used;
	if (form == SHORT_CALL)
		at = put_short(at, body);
	else if (kind == TC_ITEM_CALL)
		at = put_bytes(at, body, sizeof(struct tc_call));
	else if (kind == TC_ITEM_MARK)
		at = put_bytes(put_bytes(at, mark->data, mark->size), mark, sizeof(*mark));
	else if (kind == TC_ITEM_BRANCHES)
		at = put_branches(at, body);
	else
		at = put_bytes(at, body, sizeof(struct tc_gap));
	stack->used = (size_t)(put(at, depth << FORM_BITS | form) - stack->data);
	return 0;
}

/* Returns 1 and an item that lacks a call's thread, 0 at the bottom, or an error. */
static inline int pop(struct tc_ordered *ordered, struct tc_spill_file *file,
		      struct tc_spill_stack *stack, struct tc_item *item)
{
	int ret = stack->used ? 1 : tc_spill_refill(file, stack, ordered->error);
	const unsigned char *end;
	uint64_t tag;

	if (ret <= 0)
		return ret;
	end = stack->data + stack->used;
	tag = take(&end);
	item->kind = (enum tc_item_kind)(tag & FORM_MASK);
	item->depth = tag >> FORM_BITS;
	if ((tag & FORM_MASK) == SHORT_CALL) {
		item->kind = TC_ITEM_CALL;
		end = take_short(ordered, end, &item->call);
	} else if (item->kind == TC_ITEM_CALL) {
		end = take_bytes(end, &item->call, sizeof(item->call));
	} else if (item->kind == TC_ITEM_MARK) {
		end = take_bytes(end, &item->mark, sizeof(item->mark));
		end -= item->mark.size;
		item->mark.data = (const char *)end;
	} else if (item->kind == TC_ITEM_BRANCHES) {
		end = take_branches(ordered, end, &item->branches);
	} else {
		end = take_bytes(end, &item->gap, sizeof(item->gap));
	}
	stack->used = (size_t)(end - stack->data);
	return 1;
}

static size_t stack_index(const struct tc_thread *thread)
{
	return thread ? (size_t)thread->index + 1 : 0;
}

static int evict_all(struct tc_ordered *ordered)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < ordered->ended.capacity; i++)
		ret = tc_spill_evict(&ordered->ended_file, &ordered->ended.items[i],
				     ordered->error);
	return ret;
}

static inline int collect(struct tc_ordered *ordered, const struct tc_thread *thread,
			  enum tc_item_kind kind, const void *body)
{
	size_t index = stack_index(thread);
	int ret;

	if (tc_array_reserve(&ordered->ended, index + 1))
		return tc_fail_memory(ordered->error);
	ret = push(&ordered->ended_file, &ordered->ended.items[index], kind, body, 0,
		   ordered->error);
	if (!ret && ordered->ended_file.buffered > MEMORY_LIMIT)
		return evict_all(ordered);
	return ret;
}

static int collect_call(void *context, const struct tc_call *call)
{
	struct tc_ordered *ordered = context;

	if (tc_array_reserve(&ordered->functions, (size_t)call->function->index + 1))
		return tc_fail_memory(ordered->error);
	ordered->functions.items[call->function->index] = call->function;
	return collect(ordered, call->thread, TC_ITEM_CALL, call);
}

static int collect_mark(void *context, const struct tc_mark *mark)
{
	return collect(context, mark->thread, TC_ITEM_MARK, mark);
}

static int collect_gap(void *context, const struct tc_gap *gap)
{
	return collect(context, gap->thread, TC_ITEM_GAP, gap);
}

static int collect_branches(void *context, const struct tc_branches *branches)
{
	return collect(context, branches->thread, TC_ITEM_BRANCHES, branches);
}

struct tc_sink tc_ordered_sink(struct tc_ordered *ordered)
{
	return (struct tc_sink){
		.context = ordered,
		.call = collect_call,
		.mark = collect_mark,
		.gap = collect_gap,
		.branches = collect_branches,
	};
}

static int push_reversed(struct tc_ordered *ordered, const struct tc_item *item)
{
	return push(&ordered->reversed_file, &ordered->reversed, item->kind, &item->call,
		    ordered->held.count, ordered->error);
}

static int release_held(struct tc_ordered *ordered, uint64_t popped)
{
	int ret = 0;

	while (!ret && ordered->held.count &&
	       ordered->held.items[ordered->held.count - 1].until <= popped)
		ret = push_reversed(ordered, &ordered->held.items[--ordered->held.count].item);
	return ret;
}

static int hold(struct tc_ordered *ordered, const struct tc_item *item, uint64_t popped)
{
	if (tc_array_push(&ordered->held,
			  (struct held_call){ *item, popped + item->call.nr_inside }))
		return tc_fail_memory(ordered->error);
	return 0;
}

static int reverse(struct tc_ordered *ordered, struct tc_spill_stack *ended)
{
	struct tc_item item;
	uint64_t popped = 0;
	int ret;

	while ((ret = pop(ordered, &ordered->ended_file, ended, &item)) > 0) {
		popped++;
		if (item.kind == TC_ITEM_CALL && item.call.nr_inside)
			ret = hold(ordered, &item, popped);
		else
			ret = push_reversed(ordered, &item) ?: release_held(ordered, popped);
		if (ret)
			return ret;
	}
	return ret ?: release_held(ordered, UINT64_MAX);
}

int tc_ordered_replay(struct tc_ordered *ordered, const struct tc_thread *thread,
		      tc_item_visitor *visit, void *context)
{
	size_t index = stack_index(thread);
	struct tc_item item;
	int ret;

	if (index >= ordered->ended.capacity)
		return 0;
	ordered->held.count = 0;
	ordered->reversed_file.size = 0;
	ret = reverse(ordered, &ordered->ended.items[index]);
	tc_spill_release(&ordered->ended_file, &ordered->ended.items[index]);
	while (!ret &&
	       (ret = pop(ordered, &ordered->reversed_file, &ordered->reversed, &item)) > 0) {
		if (item.kind == TC_ITEM_CALL) {
			item.call.thread = thread;
			item.call.tally = NULL;
		}
		ret = visit(context, &item);
	}
	tc_spill_release(&ordered->reversed_file, &ordered->reversed);
	return ret;
}

int tc_ordered_open(struct tc_ordered **ordered, struct tc_error *error)
{
	*ordered = calloc(1, sizeof(**ordered));
	if (!*ordered)
		return tc_fail_memory(error);
	(*ordered)->error = error;
	return 0;
}

void tc_ordered_close(struct tc_ordered *ordered)
{
	if (!ordered)
		return;
	for (size_t i = 0; i < ordered->ended.capacity; i++)
		tc_spill_release(&ordered->ended_file, &ordered->ended.items[i]);
	tc_spill_close(&ordered->ended_file);
	tc_spill_close(&ordered->reversed_file);
	free(ordered->ended.items);
	free(ordered->held.items);
	free((void *)ordered->functions.items);
	free(ordered);
}
