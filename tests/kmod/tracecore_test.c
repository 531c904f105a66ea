// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Kernel functions whose calls are known. Writing a scenario's name to
 * /dev/tracecore_test runs it, and fails with EPROTO if tracing changed a result.
 * It does not depend on tracecore.ko, so it can stay while that comes and goes.
 */
#include <asm/apic.h>
#include <asm/nmi.h>
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/hw_breakpoint.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "../../kmod/tracecore.h"

/* Keeps a function whole, under its own name and calling convention. */
#ifdef __CHECKER__
#define TRACED static noinline
#else
#define TRACED static __attribute__((noipa))
#endif

TRACED long known_leaf(long x)
{
	return x + 1;
}

TRACED long known_tail_b(long x)
{
	return known_leaf(x * 2);
}

TRACED long known_tail_a(long x)
{
	return known_tail_b(x + 3);
}

static bool run_tail(void)
{
	return known_tail_a(4) == 15;
}

struct wide {
	long words[8];
};

struct pair {
	long sum, last;
};

TRACED struct pair known_args(long a, long b, long c, long d, long e, long f, long g, long h,
			      struct wide wide)
{
	long sum = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;

	for (int i = 0; i < 8; i++)
		sum += (9 + i) * wide.words[i];
	return (struct pair){ sum, wide.words[7] };
}

static bool run_args(void)
{
	const struct wide wide = { { 9, 10, 11, 12, 13, 14, 15, 16 } };
	const struct pair pair = known_args(1, 2, 3, 4, 5, 6, 7, 8, wide);

	return pair.sum == 1496 && pair.last == 16; /* the first 16 squares */
}

static bool irq_result;

TRACED void known_irq_work(struct irq_work *work)
{
	irq_result = run_args();
}

/* Near the top of the interrupt stack, above which nothing may be read. */
static bool run_irq(void)
{
	struct irq_work work = IRQ_WORK_INIT_HARD(known_irq_work);

	irq_result = false;
	irq_work_queue(&work);
	irq_work_sync(&work);
	return irq_result;
}

TRACED long known_recurse(long depth)
{
	long below = depth > 1 ? known_recurse(depth - 1) : 0;

	OPTIMIZER_HIDE_VAR(below);
	return below + 1;
}

/* Fits on the stack untraced, and would not with a trampoline's frame at every level. */
static bool run_deep(void)
{
	return known_recurse(300) == 300;
}

static DECLARE_COMPLETION(wakeup);

TRACED long known_sleep(long x)
{
	return wait_for_completion_killable(&wakeup) ? 0 : x + 1;
}

static bool run_sleep(void)
{
	return known_sleep(41) == 42;
}

static bool run_wake(void)
{
	complete(&wakeup);
	return true;
}

TRACED int known_no_return(void *done)
{
	kthread_complete_and_exit(done, 0);
}

static bool run_no_return(void)
{
	DECLARE_COMPLETION_ONSTACK(done);

	if (IS_ERR(kthread_run(known_no_return, &done, "known")))
		return false;
	wait_for_completion(&done);
	return true;
}

TRACED bool known_unwind(void)
{
	unsigned long entries[32];
	const unsigned int count = stack_trace_save(entries, ARRAY_SIZE(entries), 0);
	char name[32];

	for (unsigned int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%ps", (void *)entries[i]);
		if (!strcmp(name, "do_syscall_64"))
			return true;
	}
	return false;
}

#define NR_NMIS 100

static atomic_t nmis_sent, nmis_handled;

TRACED void known_nmi(void)
{
	const u64 end = ktime_get_mono_fast_ns() + 200 * NSEC_PER_USEC;

	while (ktime_get_mono_fast_ns() < end)
		cpu_relax();
	atomic_inc(&nmis_handled);
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	if (atomic_read(&nmis_handled) == atomic_read(&nmis_sent))
		return NMI_DONE;
	known_nmi();
	return NMI_HANDLED;
}

/* Interrupts CPU 1, whatever it is doing, from the caller's CPU. */
static bool run_nmi(void)
{
	if (register_nmi_handler(NMI_LOCAL, on_nmi, NMI_FLAG_FIRST, "known"))
		return false;
	for (int i = 0; i < NR_NMIS; i++) {
		atomic_inc(&nmis_sent);
		apic->send_IPI_mask(cpumask_of(1), NMI_VECTOR);
		while (atomic_read(&nmis_handled) != atomic_read(&nmis_sent))
			usleep_range(500, 1000);
	}
	unregister_nmi_handler(NMI_LOCAL, "known");
	return true;
}

static void on_watchpoint(struct perf_event *event, struct perf_sample_data *data,
			  struct pt_regs *regs)
{
	known_leaf(0);
}

/* To the kernel a watchpoint is an NMI, and this one fires while a write copies its data. */
static bool run_nested(void)
{
	static u8 watched;
	typeof(tracecore_event) *event = symbol_get(tracecore_event);
	struct perf_event *__percpu *watchpoint;
	struct perf_event_attr attr;

	if (!event)
		return false;
	hw_breakpoint_init(&attr);
	attr.bp_addr = (unsigned long)&watched;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	attr.bp_type = HW_BREAKPOINT_RW;
	watchpoint = register_wide_hw_breakpoint(&attr, on_watchpoint, NULL);
	if (!IS_ERR((void __force *)watchpoint)) {
		event(1, &watched, sizeof(watched));
		unregister_wide_hw_breakpoint(watchpoint);
	}
	symbol_put(tracecore_event);
	return !IS_ERR((void __force *)watchpoint);
}

static const struct {
	const char *name;
	bool (*run)(void);
} scenarios[] = {
	{ "tail", run_tail },	    { "args", run_args },     { "irq", run_irq },
	{ "deep", run_deep },	    { "sleep", run_sleep },   { "wake", run_wake },
	{ "nmi", run_nmi },	    { "nested", run_nested }, { "no-return", run_no_return },
	{ "unwind", known_unwind },
};

static ssize_t test_write(struct file *file, const char __user *text, size_t size, loff_t *pos)
{
	char name[16] = "";

	if (size >= sizeof(name) || copy_from_user(name, text, size))
		return -EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
		if (sysfs_streq(name, scenarios[i].name))
			return scenarios[i].run() ? size : -EPROTO;
	return -EINVAL;
}

static const struct file_operations test_operations = {
	.owner = THIS_MODULE,
	.write = test_write,
};

static struct miscdevice test_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "tracecore_test",
	.fops = &test_operations,
};
module_misc_device(test_device);

MODULE_DESCRIPTION("Known calls for tracecore's tests");
MODULE_LICENSE("Dual MIT/GPL");
