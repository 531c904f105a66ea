// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Kernel functions, through the trampoline module, which calls each function's
 * body between on_enter() and on_exit(). All per-call state is in its frame.
 */
#include <linux/hash.h>
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "hooks.h"
#include "lbr/lbr.h"
#include "record.h"
#include "sites.h"
#include "sources.h"
#include "stack.h"
#include "trampoline/trampoline.h"
#include "watch.h"

/* Kernel and module text lies in the top 2 GB, so an address's low half identifies it. */
struct hook {
	u32 body;  /* 0 in a free entry */
	u32 value; /* the id, the stack words above it, and WATCHED */
};

#define ID_BITS 24
#define ID_MASK GENMASK(ID_BITS - 1, 0)
/* In a hook's value and a frame's cookie. The frame's scratch word is then its first TSC. */
#define WATCHED BIT(30)

/* The table between captures: an ftrace that has shut itself down leaves its hooks in place. */
static struct hook no_hooks[1];

/* Writers read this only inside a write, and it changes only while no CPU is recording. */
static struct {
	struct hook *hooks; /* open addressing, at most half full */
	u32 mask;
	u32 generation; /* 0, which no frame holds, while no functions are traced */
	unsigned long return_site;
} table __read_mostly = { .hooks = no_hooks };

static const struct tracecore_trampoline *trampoline;

static __always_inline struct hook *find_hook(u32 body)
{
	u32 i = hash_32(body, ilog2(TC_FUNCTIONS_MAX) + 1);

	while (unlikely(table.hooks[i & table.mask].body != body) &&
	       table.hooks[i & table.mask].body)
		i++;
	return &table.hooks[i & table.mask];
}

static __always_inline void claim_frame(struct tracecore_frame *frame, u32 id)
{
	frame->generation = table.generation;
	frame->cookie = id;
	/* Only a tail call keeps the trampoline's return address, and it restores %rbp first. */
	if (unlikely(frame->parent == table.return_site))
		container_of(frame->bp, struct tracecore_frame, bp)->cookie |= TRACECORE_FRAME_TAIL;
}

static int record_enter(struct tc_cpu *cpu, struct tracecore_frame *frame)
{
	const struct hook *hook = find_hook(frame->body);
	const u32 value = hook->value;
	struct tc_stack stack;

	if (!hook->body)
		return TRACECORE_SKIP;
	stack = tc_stack_find((unsigned long)frame);
	if (!tc_stack_has_room(stack, (unsigned long)frame)) {
		tc_record_put_loss(cpu, TRACECORE_LOSS_STACK, 2);
		return TRACECORE_SKIP;
	}
	claim_frame(frame, value & (ID_MASK | WATCHED));
	tc_record_put_call(cpu, TRACECORE_ENTER, value & ID_MASK);
	if (value & WATCHED)
		frame->scratch = rdtsc();
	/* The count may be a guess, and the page above a stack is not mapped. */
	return min_t(unsigned long, (value & ~WATCHED) >> ID_BITS,
		     (stack.high - (unsigned long)(frame + 1)) / sizeof(long));
}

static noinline int enter_slow(struct tracecore_frame *frame)
{
	unsigned long flags;
	struct tc_cpu *cpu = tc_record_begin_calls(&flags, 2);
	int result;

	if (!cpu)
		return TRACECORE_SKIP;
	result = record_enter(cpu, frame);
	tc_record_end(cpu, flags);
	return result;
}

/* Takes the common case: no stack arguments, on a task's stack. */
static __always_inline bool try_enter(struct tc_cpu *cpu, struct tracecore_frame *frame)
{
	const struct hook *hook = find_hook(frame->body);
	const u32 id = hook->value;

	/* A free entry's value is 0. */
	if (unlikely(id - 1 >= ID_MASK || !tc_stack_task_has_room((unsigned long)frame)))
		return false;
	claim_frame(frame, id);
	return tc_record_try_put(cpu, TRACECORE_ENTER, id);
}

static int on_enter(struct tracecore_frame *frame)
{
	unsigned long flags;
	struct tc_cpu *cpu;

	if (tc_record_try_begin(&cpu, &flags)) {
		if (likely(try_enter(cpu, frame))) {
			tc_record_end(cpu, flags);
			return 0;
		}
		tc_record_end(cpu, flags);
	}
	return enter_slow(frame);
}

/* A sleeper may return from a call that an earlier capture, or an earlier load, saw. */
static __always_inline bool is_ours(const struct tracecore_frame *frame)
{
	return frame->generation == table.generation;
}

static void record_exit(const struct tracecore_frame *frame)
{
	const bool tail = frame->cookie & TRACECORE_FRAME_TAIL;
	unsigned long flags;
	struct tc_cpu *cpu = tc_record_begin_calls(&flags, 1);

	if (!cpu)
		return;
	if (is_ours(frame)) {
		/* Inside the call, which it thus keeps. */
		if (frame->cookie & WATCHED && tc_lbr_covers_exit(frame->cookie & ID_MASK))
			tc_lbr_put(TRACECORE_AT_EXIT, TRACECORE_SIDE_KERNEL);
		tc_record_put_call(cpu, tail ? TRACECORE_EXIT_TAIL : TRACECORE_EXIT,
				   frame->cookie & ID_MASK);
		if (frame->cookie & WATCHED)
			tc_watch_call_ended(frame->cookie & ID_MASK, frame->scratch);
	}
	tc_record_end(cpu, flags);
}

static noinline void exit_slow(const struct tracecore_frame *frame)
{
	const u32 occasions = BIT(TRACECORE_AT_EXIT) | BIT(TRACECORE_AT_TRIGGER);
	const struct tc_lbr_pause pause = tc_lbr_pause(likely(frame->cookie & WATCHED) ? occasions :
											 0);

	record_exit(frame);
	tc_lbr_resume(pause);
}

static void on_exit(struct tracecore_frame *frame)
{
	unsigned long flags;
	struct tc_cpu *cpu;

	if (likely(frame->cookie <= ID_MASK) && tc_record_try_begin(&cpu, &flags)) {
		if (likely(is_ours(frame) &&
			   tc_record_try_put(cpu, TRACECORE_EXIT, frame->cookie))) {
			tc_record_end(cpu, flags);
			return;
		}
		tc_record_end(cpu, flags);
	}
	exit_slow(frame);
}

static int fill_table(const struct tracecore_function *functions, u32 count, unsigned long *ips)
{
	const u32 size = roundup_pow_of_two(2 * count);
	struct hook *hooks = kvcalloc(size, sizeof(*hooks), GFP_KERNEL);

	if (!hooks)
		return -ENOMEM;
	table.hooks = hooks;
	table.mask = size - 1;
	table.generation = trampoline->next_generation();
	for (u32 i = 0; i < count; i++) {
		enum tracecore_site site;
		struct hook *hook;

		ips[i] = tc_site_find(functions[i].address, &site);
		if (!ips[i])
			return -ENOENT;
		hook = find_hook(ips[i] + MCOUNT_INSN_SIZE);
		if (hook->body)
			return -EINVAL;
		hook->body = ips[i] + MCOUNT_INSN_SIZE;
		hook->value = functions[i].stack_words << ID_BITS | (TRACECORE_ID_FUNCTION + i);
		if (tc_watch_covers(TRACECORE_ID_FUNCTION + i) ||
		    tc_lbr_covers_exit(TRACECORE_ID_FUNCTION + i))
			hook->value |= WATCHED;
	}
	return 0;
}

static void free_table(void)
{
	if (table.hooks != no_hooks)
		kvfree(table.hooks);
	table.hooks = no_hooks;
	table.mask = 0;
	table.generation = 0;
}

/* With kernel.ftrace_enabled=0, ftrace takes the functions and patches none. */
static bool any_hooked(const struct tracecore_function *functions, u32 count)
{
	enum tracecore_site site = TRACECORE_SITE_NONE;

	for (u32 i = 0; i < count && site != TRACECORE_SITE_HOOKED; i++)
		tc_site_find(functions[i].address, &site);
	return site == TRACECORE_SITE_HOOKED;
}

static int attach(const struct tc_config *config)
{
	const u32 count = config->start.nr_functions;
	unsigned long *ips;
	int err;

	if (!count)
		return 0;
	if (!trampoline) {
		trampoline = symbol_get(tracecore_trampoline_v1);
		if (!trampoline)
			return -ENOPKG;
		trampoline->connect(on_enter, on_exit);
	}
	table.return_site = trampoline->return_site;

	ips = kvmalloc_array(count, sizeof(*ips), GFP_KERNEL);
	if (!ips)
		return -ENOMEM;
	err = fill_table(config->functions, count, ips);
	if (!err)
		err = tc_hooks_install(ips, count, trampoline->entry);
	if (!err && !any_hooked(config->functions, count)) {
		tc_hooks_remove(trampoline->entry);
		err = -ESHUTDOWN;
	}
	kvfree(ips);
	if (err)
		free_table();
	return err;
}

static void detach(void)
{
	if (table.hooks == no_hooks)
		return;
	tc_hooks_remove(trampoline->entry);
	free_table();
}

const struct tc_source tc_source_function = { attach, detach };

void tc_function_exit(void)
{
	if (!trampoline)
		return;
	trampoline->disconnect();
	symbol_put(tracecore_trampoline_v1);
}
