/* SPDX-License-Identifier: MIT */
/* What --trigger asks for, and what a writer reports when one fires. */
#ifndef TC_CAPTURE_TRIGGER_H
#define TC_CAPTURE_TRIGGER_H

#include "base/array.h"
#include "base/error.h"
#include "trace/trace.h"

#define TC_TRIGGERS_MAX 32
#define TC_TRIGGER_TEXT_MAX 512
#define TC_LAYER_BIT(layer) (1u << (layer))

struct tc_trigger {
	char text[TC_TRIGGER_TEXT_MAX]; /* as it was typed */
	char glob[TC_TRIGGER_TEXT_MAX];
	bool mark;	   /* it is about marks' text, and the rest is zero */
	bool qualified;	   /* the user named the layer */
	bool span;	   /* as span:, whose name may be made up at run time */
	bool needs_kernel; /* it cannot be meant for programs alone */
	bool hooked;	   /* it matches a function of --uprobe */
	uint32_t layers;   /* TC_LAYER_BIT()s; final by the time that a source starts */
	uint64_t ns;
};

typedef TC_ARRAY(struct tc_trigger) tc_trigger_list;

enum tc_firing_kind {
	TC_FIRING_NONE,
	TC_FIRING_CALL,
	TC_FIRING_MARK,
	TC_FIRING_REQUEST, /* tracecore_trigger() */
	TC_FIRING_SIGNAL,
};

struct tc_firing {
	enum tc_firing_kind kind;
	enum tc_layer layer; /* of a call */
	uint32_t mark_index; /* which of the triggers on marks, counting only those */
	uint32_t pid, tid;
	uint64_t tsc;	    /* just after the event */
	uint64_t ticks;	    /* a call's length */
	uint64_t held_back; /* others that a source has only counted since it was asked */
	char name[TC_TRIGGER_TEXT_MAX]; /* of the call or the signal; a mark's text, if known */
};

/* Adds "[LAYER:]GLOB>DURATION" or "mark:GLOB". */
int tc_triggers_add(tc_trigger_list *triggers, const char *text, struct tc_error *error);

/* @copy starts empty. Returns 0 or -ENOMEM. */
int tc_triggers_copy(tc_trigger_list *copy, const tc_trigger_list *triggers);

bool tc_trigger_matches(const struct tc_trigger *trigger, enum tc_layer layer, const char *name);
/* The index of the trigger with the shortest duration on this call, or -1. */
int tc_triggers_find(const tc_trigger_list *triggers, enum tc_layer layer, const char *name);
/* The length from which a call fires; never 0. */
uint64_t tc_trigger_ticks(const struct tc_trigger *trigger, const struct tc_clock *clock);

/* The trigger that @firing is of, or NULL. */
const struct tc_trigger *tc_firing_trigger(const struct tc_firing *firing,
					   const tc_trigger_list *triggers);

#define TC_MARK_PATTERNS_SIZE 1024

/*
 * Writes the globs on marks, each with its NUL, and returns their size. Only * and ? are special
 * in them, so @escaped quotes the rest for fnmatch() and the kernel's glob_match().
 */
size_t tc_triggers_mark_globs(const tc_trigger_list *triggers, bool escaped, char *globs);

#endif /* TC_CAPTURE_TRIGGER_H */
