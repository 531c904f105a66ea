/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface of the trampoline module.
 *
 * A task that sleeps inside a traced function returns into the trampoline, maybe
 * days later, so that code can never be unloaded. It is kept apart, and as small
 * as can be, so that tracecore.ko can. Only a reboot replaces it: any change to
 * this interface needs a new version in the names of the module and its symbol.
 */
#ifndef TRACECORE_TRAMPOLINE_H
#define TRACECORE_TRAMPOLINE_H

/* How much of struct tracecore_frame lies below the saved %rbp. */
#define TRACECORE_FRAME_LOCALS 64

#ifndef __ASSEMBLY__

#include <linux/types.h>

/* On the traced task's stack, from a function's entry until its return. */
struct tracecore_frame {
	unsigned long args[6]; /* on exit, the first two hold the result */

	/* The handlers' own. */
	u32 generation;
	u32 cookie;
	u64 scratch;

	void *bp;	      /* the caller's %rbp */
	unsigned long body;   /* the instruction after the hook */
	unsigned long parent; /* the function's return address; its stack arguments follow */
};

/* In cookie, whichever load of tracecore.ko owns the frame: the function made a tail call. */
#define TRACECORE_FRAME_TAIL (1u << 31)

#define TRACECORE_SKIP (-1)

/* Returns how many stack words to pass on, or TRACECORE_SKIP to run the function untraced. */
typedef int tracecore_enter_fn(struct tracecore_frame *frame);
typedef void tracecore_exit_fn(struct tracecore_frame *frame);

struct tracecore_trampoline {
	unsigned long entry;	   /* for register_ftrace_direct() */
	unsigned long return_site; /* the return address that a traced function sees */

	/* The handlers must not sleep. */
	void (*connect)(tracecore_enter_fn *enter, tracecore_exit_fn *exit);
	/* Returns once no task is inside a handler. */
	void (*disconnect)(void);
	/* A number that no frame holds yet, counting from 1. */
	u32 (*next_generation)(void);
};

extern const struct tracecore_trampoline tracecore_trampoline_v1;

#endif /* __ASSEMBLY__ */
#endif /* TRACECORE_TRAMPOLINE_H */
