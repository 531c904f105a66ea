// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The machine under the simulated build of tracecore.ko: a model for each CPU, and a
 * clock in place of the cycle counter. Its module parameters are:
 *
 *   part        a name from lbr_parts[]
 *   hypervisor  an enum lbr_hypervisor
 *   busy        1 makes perf refuse the LBR
 *   opened      reads as the number of counters that were opened
 *   feed        writing "FROM TO [FLAGS [CYCLES [TYPE]]]" takes a branch on every online CPU.
 *               Addresses are hex, FLAGS is TRACECORE_BRANCH_* and TYPE an enum lbr_type
 *   request     writing calls tracecore_lbr_snapshot()
 */
#include <linux/moduleparam.h>
#include <linux/smp.h>

#include "../../kmod/lbr/lbr.h"
#include "../../kmod/tracecore.h"
#include "lbr_model.h"

/* All that QEMU emulates. The kernel keeps too little per-CPU memory for modules to hold these. */
#define GUEST_CPUS_MAX 256

static struct lbr_model models[GUEST_CPUS_MAX];

static const struct lbr_part *part = lbr_parts;
static unsigned int hypervisor;
module_param(hypervisor, uint, 0644);
static bool busy;
module_param(busy, bool, 0644);
static unsigned int opened;
module_param(opened, uint, 0444);

static struct lbr_model *model_of(unsigned int cpu)
{
	struct lbr_model *model = &models[cpu];

	model->part = part;
	model->hypervisor = hypervisor;
	return model;
}

bool tc_msr_read(u32 msr, u64 *value)
{
	return lbr_model_read(model_of(smp_processor_id()), msr, value);
}

bool tc_msr_write(u32 msr, u64 value)
{
	return lbr_model_write(model_of(smp_processor_id()), msr, value);
}

struct tc_cpuid tc_cpuid(u32 leaf)
{
	return lbr_model_cpuid(model_of(smp_processor_id()), leaf);
}

struct overflow {
	struct lbr_model before;
	struct tracecore_branch branches[TC_LBR_DEPTH_MAX];
	u64 stack[(sizeof(struct perf_branch_stack) +
		   TC_LBR_DEPTH_MAX * sizeof(struct perf_branch_entry)) /
		  sizeof(u64)];
};

static struct overflow overflows[GUEST_CPUS_MAX];
static perf_overflow_handler_t drivers_handler;

static void copy_stack(struct tracecore_branch *branches, struct perf_branch_stack *stack)
{
	tc_lbr_freeze(&tc_lbr);
	stack->nr = max(tc_lbr_read(&tc_lbr, TRACECORE_LBR_USER | TRACECORE_LBR_KERNEL, branches),
			0);
	tc_lbr_thaw(&tc_lbr);
	for (u32 i = 0; i < stack->nr; i++) {
		stack->entries[i] = (struct perf_branch_entry){
			.from = branches[i].from,
			.to = branches[i].to,
			.cycles = branches[i].cycles,
			.mispred = !!(branches[i].flags & TRACECORE_BRANCH_MISPREDICTED),
			.predicted = !!(branches[i].flags & TRACECORE_BRANCH_PREDICTED),
			.in_tx = !!(branches[i].flags & TRACECORE_BRANCH_IN_TRANSACTION),
			.abort = !!(branches[i].flags & TRACECORE_BRANCH_ABORT),
		};
	}
}

/* As perf does: copies the stack, thaws it, and takes branches on the way to the driver. */
static void handle_overflow(struct perf_event *counter, struct perf_sample_data *data,
			    struct pt_regs *regs)
{
	static const struct tracecore_branch perfs_own = { .from = 0xffffffff9e4f0000,
							   .to = 0xffffffff9e4f0040 };
	struct lbr_model *model = model_of(smp_processor_id());
	struct overflow *overflow = &overflows[smp_processor_id()];

	overflow->before = *model;
	data->br_stack = (struct perf_branch_stack *)overflow->stack;
	data->sample_flags |= PERF_SAMPLE_BRANCH_STACK;
	copy_stack(overflow->branches, data->br_stack);
	lbr_model_branch(model, LBR_CALL, &perfs_own);
	drivers_handler(counter, data, regs);
	*model = overflow->before; /* so that tests find what they fed */
}

struct perf_event *tc_counter_open(struct perf_event_attr *attr, int cpu,
				   perf_overflow_handler_t on_overflow)
{
	const u64 wanted = attr->branch_sample_type;
	const u32 filter = (wanted & PERF_SAMPLE_BRANCH_USER ? TRACECORE_LBR_USER : 0) |
			   (wanted & PERF_SAMPLE_BRANCH_KERNEL ? TRACECORE_LBR_KERNEL : 0) |
			   (wanted & PERF_SAMPLE_BRANCH_CALL_STACK ? TRACECORE_LBR_CALL_STACK : 0);
	struct perf_event_attr clock = *attr;

	if (busy)
		return ERR_PTR(-EBUSY);
	if (!lbr_model_start(model_of(cpu), filter))
		return ERR_PTR(-EOPNOTSUPP);
	opened++;
	clock.type = PERF_TYPE_SOFTWARE;
	clock.config = PERF_COUNT_SW_CPU_CLOCK;
	clock.sample_type = 0;
	clock.branch_sample_type = 0;
	drivers_handler = on_overflow;
	return perf_event_create_kernel_counter(&clock, cpu, NULL, handle_overflow, NULL);
}

static int set_part(const char *name, const struct kernel_param *param)
{
	part = lbr_part_find(name);
	return part ? 0 : -EINVAL;
}
module_param_call(part, set_part, NULL, NULL, 0);

struct fed {
	struct tracecore_branch branch;
	unsigned int type;
};

static void take_branch(void *data)
{
	const struct fed *fed = data;

	lbr_model_branch(model_of(smp_processor_id()), fed->type, &fed->branch);
}

static int feed(const char *text, const struct kernel_param *param)
{
	struct fed fed = {};
	const int fields = sscanf(text, "%llx %llx %hu %hu %u", &fed.branch.from, &fed.branch.to,
				  &fed.branch.flags, &fed.branch.cycles, &fed.type);

	if (fields < 2 || fed.type > LBR_RETURN)
		return -EINVAL;
	on_each_cpu(take_branch, &fed, true);
	return 0;
}
module_param_call(feed, feed, NULL, NULL, 0200);

static int request(const char *text, const struct kernel_param *param)
{
	tracecore_lbr_snapshot();
	return 0;
}
module_param_call(request, request, NULL, NULL, 0200);
