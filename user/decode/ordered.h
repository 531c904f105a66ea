/* SPDX-License-Identifier: MIT */
/*
 * The decoder delivers a call when it ends. This gives each thread's items back in
 * the order of their starts, parents first, with their depths. Time is linear, and
 * memory follows the number of threads and the deepest nesting.
 */
#ifndef TC_DECODE_ORDERED_H
#define TC_DECODE_ORDERED_H

#include "decode/decode.h"

enum tc_item_kind {
	TC_ITEM_CALL,
	TC_ITEM_MARK,
	TC_ITEM_GAP,
	TC_ITEM_BRANCHES,
};

struct tc_item {
	enum tc_item_kind kind;
	uint64_t depth; /* how many calls are around it */
	union {
		struct tc_call call; /* its nr_inside items come next */
		struct tc_mark mark;
		struct tc_gap gap;
		struct tc_branches branches;
	};
};

/* @item is valid during the call. A nonzero result ends the replay, which returns it. */
typedef int tc_item_visitor(void *context, const struct tc_item *item);

struct tc_ordered;

/* Every later failure, the sink's too, is described in @error. */
int tc_ordered_open(struct tc_ordered **ordered, struct tc_error *error);
void tc_ordered_close(struct tc_ordered *ordered);

/* Collects one run of a decoder, which must stay open until the last replay. */
struct tc_sink tc_ordered_sink(struct tc_ordered *ordered);

/* Visits and forgets @thread's items or, for NULL, the gaps that belong to whole CPUs. */
int tc_ordered_replay(struct tc_ordered *ordered, const struct tc_thread *thread,
		      tc_item_visitor *visit, void *context);

#endif /* TC_DECODE_ORDERED_H */
