// SPDX-License-Identifier: GPL-2.0 OR MIT
/* When snapshots are taken, and their way into the rings. */
#include <linux/bitmap.h>
#include <linux/export.h>

#include "../record.h"
#include "../sources.h"
#include "../tracecore.h"
#include "lbr.h"

#define SIDES (TRACECORE_LBR_USER | TRACECORE_LBR_KERNEL)
#define FILTERS (SIDES | TRACECORE_LBR_CALL_STACK)
#define FLAGS (FILTERS | TRACECORE_LBR_AT_MARKS | TRACECORE_LBR_AT_TRIGGERS)

struct tc_lbr tc_lbr __read_mostly;
u32 tc_lbr_occasions __read_mostly;

/* Writers read these only inside a write, and they change only while no CPU is recording. */
static u32 filter;
static unsigned long *exits; /* a bit for each traced function */
static u32 nr_functions;

/*
 * Too large for the stack of a traced function, and for the static per-CPU memory that all
 * modules share. Used inside a write, which nothing re-enters.
 */
static struct tracecore_branch __percpu *scratch;

static bool wants(enum tracecore_occasion occasion)
{
	return READ_ONCE(tc_lbr_occasions) & BIT(occasion);
}

static void put_branches(enum tracecore_occasion occasion, u32 side,
			 const struct tracecore_branch *branches, u32 count)
{
	const struct tracecore_branches head = {
		.nr_branches = count,
		.flags = (TC_LBR_SIMULATED ? TRACECORE_BRANCHES_SIMULATED : 0) |
			 (filter & TRACECORE_LBR_CALL_STACK ? TRACECORE_BRANCHES_CALL_STACK : 0),
		.occasion = occasion,
	};
	const struct tc_record record = {
		.type = TRACECORE_BRANCHES,
		.arg = side,
		.head = &head,
		.head_size = sizeof(head),
		.data = branches,
		.data_size = count * sizeof(*branches),
	};

	tc_record_put(raw_cpu_ptr(&tc_cpu), &record);
}

void tc_lbr_put(enum tracecore_occasion occasion, u32 side)
{
	struct tracecore_branch *branches;
	int count;

	if (!wants(occasion) || !tc_lbr_counter_active())
		return;
	branches = raw_cpu_ptr(scratch);
	count = tc_lbr_read(&tc_lbr, filter, branches);
	if (count < 0)
		tc_record_put_loss(raw_cpu_ptr(&tc_cpu), TRACECORE_LOSS_NESTED, 1);
	else
		put_branches(occasion, side, branches, count);
}

void tc_lbr_record(enum tracecore_occasion occasion, u32 side)
{
	unsigned long flags;
	struct tc_cpu *cpu = wants(occasion) ? tc_record_begin_event(&flags) : NULL;

	if (!cpu)
		return;
	tc_lbr_put(occasion, side);
	tc_record_end(cpu, flags);
}

void tracecore_lbr_snapshot(void)
{
	const struct tc_lbr_pause pause = tc_lbr_pause(BIT(TRACECORE_AT_REQUEST));

	if (pause.wanted)
		tc_lbr_record(TRACECORE_AT_REQUEST, TRACECORE_SIDE_KERNEL);
	tc_lbr_resume(pause);
}
EXPORT_SYMBOL_GPL(tracecore_lbr_snapshot);

static u32 copy_from_perf(const struct perf_branch_stack *stack, struct tracecore_branch *branches)
{
	u32 count = 0;

	for (u32 i = 0; i < min_t(u64, stack->nr, TC_LBR_DEPTH_MAX); i++) {
		const struct perf_branch_entry *entry = &stack->entries[i];

		if (!entry->from || entry->spec == PERF_BR_SPEC_WRONG_PATH ||
		    !tc_lbr_ends_on(filter, entry->to))
			continue;
		branches[count++] = (struct tracecore_branch){
			.from = entry->from,
			.to = entry->to,
			.cycles = entry->cycles,
			.flags = (entry->mispred ? TRACECORE_BRANCH_MISPREDICTED : 0) |
				 (entry->predicted ? TRACECORE_BRANCH_PREDICTED : 0) |
				 (entry->in_tx ? TRACECORE_BRANCH_IN_TRANSACTION : 0) |
				 (entry->abort ? TRACECORE_BRANCH_ABORT : 0),
		};
	}
	return count;
}

/*
 * The overflow froze the LBR, and perf copied it. Since Skylake, acknowledging the overflow
 * thaws it, so by now the registers hold the branches of perf's own handler.
 */
static void on_sample(struct perf_event *counter, struct perf_sample_data *data,
		      struct pt_regs *regs)
{
	struct tracecore_branch *branches;
	unsigned long flags;
	struct tc_cpu *cpu;

	if (!wants(TRACECORE_AT_SAMPLE) || !(data->sample_flags & PERF_SAMPLE_BRANCH_STACK))
		return;
	cpu = tc_record_begin_calls(&flags, 1);
	if (!cpu)
		return;
	branches = raw_cpu_ptr(scratch);
	put_branches(TRACECORE_AT_SAMPLE,
		     user_mode(regs) ? TRACECORE_SIDE_USER : TRACECORE_SIDE_KERNEL, branches,
		     copy_from_perf(data->br_stack, branches));
	tc_record_end(cpu, flags);
}

bool tc_lbr_covers_exit(u32 id)
{
	const u32 index = id - TRACECORE_ID_FUNCTION;

	return index < nr_functions && test_bit(index, exits);
}

static void free_tables(void)
{
	free_percpu(scratch);
	scratch = NULL;
	bitmap_free(exits);
	exits = NULL;
	nr_functions = 0;
}

static int set_exits(const struct tc_config *config)
{
	if (!config->start.nr_lbr_exits)
		return 0;
	exits = bitmap_zalloc(config->start.nr_functions, GFP_KERNEL);
	if (!exits)
		return -ENOMEM;
	nr_functions = config->start.nr_functions;
	for (u32 i = 0; i < config->start.nr_lbr_exits; i++) {
		const u32 index = config->lbr_exits[i] - TRACECORE_ID_FUNCTION;

		if (index >= nr_functions)
			return -EINVAL;
		__set_bit(index, exits);
	}
	return 0;
}

static u32 occasions_of(const struct tracecore_start *start)
{
	return BIT(TRACECORE_AT_REQUEST) | (start->lbr_hz ? BIT(TRACECORE_AT_SAMPLE) : 0) |
	       (start->nr_lbr_exits ? BIT(TRACECORE_AT_EXIT) : 0) |
	       (start->lbr_flags & TRACECORE_LBR_AT_MARKS ? BIT(TRACECORE_AT_MARK) : 0) |
	       (start->lbr_flags & TRACECORE_LBR_AT_TRIGGERS ? BIT(TRACECORE_AT_TRIGGER) : 0);
}

static int attach(const struct tc_config *config)
{
	const struct tracecore_start *start = &config->start;
	int err;

	if (!start->lbr_flags)
		return start->lbr_hz || start->nr_lbr_exits ? -EINVAL : 0;
	if (start->lbr_flags & ~FLAGS || start->lbr_hz > TRACECORE_LBR_HZ_MAX)
		return -EINVAL;
	if (!tc_lbr.depth)
		return -ENODEV;
	filter = start->lbr_flags & FILTERS;
	if (!(filter & SIDES))
		filter |= filter & TRACECORE_LBR_CALL_STACK ? TRACECORE_LBR_USER : SIDES;
	if (filter & TRACECORE_LBR_CALL_STACK && !tc_lbr.has_call_stack)
		return -EPROTONOSUPPORT;

	scratch = __alloc_percpu(TC_LBR_DEPTH_MAX * sizeof(*scratch), __alignof__(*scratch));
	if (!scratch)
		return -ENOMEM;
	err = set_exits(config) ?: tc_lbr_counters_start(filter, start->lbr_hz, on_sample);
	if (err)
		free_tables();
	else
		WRITE_ONCE(tc_lbr_occasions, occasions_of(start));
	return err;
}

static void detach(void)
{
	if (!tc_lbr_occasions)
		return;
	WRITE_ONCE(tc_lbr_occasions, 0);
	tc_lbr_counters_stop();
	free_tables();
}

const struct tc_source tc_source_lbr = { attach, detach };

void tc_lbr_init(void)
{
	unsigned long flags;

	local_irq_save(flags);
	tc_lbr_detect(&tc_lbr);
	local_irq_restore(flags);
}
