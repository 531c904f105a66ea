/* SPDX-License-Identifier: MIT */
/* A thread's open calls: pairing enters with exits, and rewinding. */
#ifndef TC_DECODE_CALLS_H
#define TC_DECODE_CALLS_H

#include "decode/functions.h"
#include "decode/output.h"
#include "decode/stream.h"

/* Beside the TC_CALL_* flags: the call holds a mark. */
#define TC_FRAME_MARKED (1u << 16)

/* The sink's counter for one function on one stack. It restarts at 0 when the floor moves. */
struct tc_tally {
	const struct tc_function *function;
	const struct tc_stack *stack;
	uint64_t floor_items;
	uint64_t value;
	struct tc_image_entry *entry; /* the only one that may point here, or NULL */
};

struct tc_frame {
	uint32_t id;
	uint32_t flags;	  /* a frame without any takes the fast path */
	uint64_t reading; /* start.time, unless the clock was behind */
	struct tc_point start;
	struct tc_tally *tally;
	uint64_t tally_at_start;
	uint64_t arg;
	uint32_t cpu;
};

/* One side of the user/kernel boundary. */
struct tc_stack {
	struct tc_frame *frames; /* from 1; frames[0] matches no exit */
	uint32_t depth, capacity;
	uint32_t nr_probed;	/* frames that came from uprobes */
	struct tc_image *image; /* of the others; NULL before the first */
	struct tc_point floor;	/* where a call of unknown start is shown to begin */
	struct tc_map tallies;	/* by function */
};

/* Starts zeroed, but for the thread. The kernel's calls lie inside the user's. */
struct tc_calls {
	const struct tc_thread *thread;
	struct tc_point now; /* its last seen event */
	struct tc_stack user, kernel;
	bool forked;  /* it will return from a syscall that its parent entered */
	bool probed;  /* it has had an event from a uprobe */
	bool execing; /* its user calls end with the kernel's */
};

/* An enter or an exit. */
struct tc_call_event {
	__u64 record;
	uint64_t reading;
	uint64_t time; /* not before the reading, nor before the thread's last event */
	uint32_t cpu;
	struct tc_image *probes; /* its image if it came from a uprobe, or NULL */
};

/* Those that return an int return 0, -ENOMEM or the sink's result. */
int tc_calls_event(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		   const struct tc_call_event *event);

/*
 * The fast path. Consumes the stream's records for as long as they are plain enters and
 * exits that are not after @limit. The stream's last record was this thread's.
 */
int tc_calls_run(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		 struct tc_stream *stream, uint64_t limit);

/*
 * Ends the stack's calls at the thread's last event, as open and with @flags. The user's
 * take the kernel's with them.
 */
int tc_calls_abandon(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		     uint32_t flags);

/* As tc_calls_abandon(), then adds a call of @event's function around all, with neither end. */
int tc_calls_enclose(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		     const struct tc_call_event *event, uint32_t flags);

/* The thread has left its image: the user's calls end as soon as the kernel's have. */
int tc_calls_exec(struct tc_output *out, struct tc_calls *calls);

/* Returns how many frames it had counted against TC_DECODE_FRAMES_MAX. */
uint32_t tc_calls_release(struct tc_calls *calls);

/* Gives all open calls TC_CALL_SPANS_GAP, TC_CALL_BAD_CLOCK or TC_FRAME_MARKED. */
static inline void tc_stack_flag(struct tc_stack *stack, uint32_t flag)
{
	/* Each frame hands these to its caller when it ends. */
	if (stack->depth)
		stack->frames[stack->depth].flags |= flag;
}

void tc_stack_set_arg(struct tc_stack *stack, uint64_t arg);

#endif /* TC_DECODE_CALLS_H */
