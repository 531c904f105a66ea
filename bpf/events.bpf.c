// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The kernel's events, as kmod/source_*.c record them. */
#include "control.h"
#include "watch.h"
#include "writer.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile bool record_switches, has_triggers;

/* The keeper's: how many of the kernel's recursion misses it has had written to the rings. */
__u64 misses_shown;

/* The count has been in pcpu_hot from Linux 6.2 to 6.14. */
extern const int __preempt_count __ksym __weak;
extern const struct pcpu_hot pcpu_hot __ksym __weak;

static __always_inline void record_syscall(enum tracecore_kind kind, __u32 number)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__u32 id = number & ~X32_SYSCALL_BIT;

	if (id >= TRACECORE_NR_SYSCALLS)
		id = TRACECORE_NR_SYSCALLS - 1;
	if (task->thread_info.status & TS_COMPAT)
		id += TRACECORE_ID_SYSCALL_IA32;
	if (tc_record_task_call(task, kind, id) && has_triggers)
		tc_watch_call(kind, id, 0);
}

SEC("tp_btf/sys_enter")
int syscall_enter(const __u64 *args)
{
	record_syscall(TRACECORE_ENTER, args[1]);
	return 0;
}

SEC("tp_btf/sys_exit")
int syscall_exit(const __u64 *args)
{
	const struct pt_regs___kernel *regs = (const void *)args[0];

	record_syscall(TRACECORE_EXIT, regs->orig_ax);
	return 0;
}

static __always_inline __u32 irq_id(__u32 irq)
{
	return TRACECORE_ID_IRQ + (irq < TRACECORE_NR_IRQS ? irq : TRACECORE_NR_IRQS - 1);
}

SEC("raw_tp/irq_handler_entry")
int irq_enter(const __u64 *args)
{
	tc_record_call(TRACECORE_ENTER, irq_id(args[0]));
	return 0;
}

SEC("raw_tp/irq_handler_exit")
int irq_exit(const __u64 *args)
{
	tc_record_call(TRACECORE_EXIT, irq_id(args[0]));
	return 0;
}

SEC("raw_tp/softirq_entry")
int softirq_enter(const __u64 *args)
{
	tc_record_call(TRACECORE_ENTER, TRACECORE_ID_SOFTIRQ + args[0]);
	return 0;
}

SEC("raw_tp/softirq_exit")
int softirq_exit(const __u64 *args)
{
	tc_record_call(TRACECORE_EXIT, TRACECORE_ID_SOFTIRQ + args[0]);
	return 0;
}

static const __u8 vectors[256] = {
	[LOCAL_TIMER_VECTOR] = TRACECORE_VECTOR_LOCAL_TIMER,
	[RESCHEDULE_VECTOR] = TRACECORE_VECTOR_RESCHEDULE,
	[CALL_FUNCTION_VECTOR] = TRACECORE_VECTOR_CALL_FUNCTION,
	[CALL_FUNCTION_SINGLE_VECTOR] = TRACECORE_VECTOR_CALL_FUNCTION_SINGLE,
	[IRQ_WORK_VECTOR] = TRACECORE_VECTOR_IRQ_WORK,
	[X86_PLATFORM_IPI_VECTOR] = TRACECORE_VECTOR_PLATFORM_IPI,
	[THERMAL_APIC_VECTOR] = TRACECORE_VECTOR_THERMAL,
};

/* These two serve all vectors' tracepoints, which never nest. */
SEC("raw_tp")
int vector_enter(const __u64 *args)
{
	tc_record_call(TRACECORE_ENTER, TRACECORE_ID_VECTOR + vectors[(__u8)args[0]]);
	return 0;
}

SEC("raw_tp")
int vector_exit(const __u64 *args)
{
	tc_record_call(TRACECORE_EXIT, TRACECORE_ID_VECTOR + vectors[(__u8)args[0]]);
	return 0;
}

/* How struct tracecore_peer and struct tracecore_wakeup begin. */
static __always_inline __u64 ids_of(const struct task_struct *task)
{
	return (__u64)task->tgid << 32 | (__u32)task->pid;
}

static __always_inline void record_peer(enum tracecore_type type, __u32 arg,
					const struct task_struct *task, const char *comm)
{
	__u64 name[TRACECORE_COMM_SIZE / 8] = {};

	bpf_probe_read_kernel_str(name, sizeof(name), comm);
	tc_record_event(tracecore_extended(type, 3, arg, 0), ids_of(task), name[0], name[1]);
}

static __always_inline __u32 out_reason(bool preempt, const struct task_struct *task, __u32 state)
{
	const __u32 iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) * TRACECORE_OUT_IOWAIT;

	/* A pending signal leaves a task runnable although @state says that it sleeps. */
	if (preempt || !task->__state)
		return TRACECORE_OUT_RUNNABLE;
	if (state & TASK_DEAD)
		return TRACECORE_OUT_DEAD;
	if (state & (__TASK_STOPPED | __TASK_TRACED | TASK_PARKED | TASK_FROZEN))
		return TRACECORE_OUT_STOPPED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return TRACECORE_OUT_UNINTERRUPTIBLE | iowait;
	return TRACECORE_OUT_SLEEPING | iowait;
}

SEC("tp_btf/sched_switch")
int task_switch(const __u64 *args)
{
	const struct task_struct *prev = (const void *)args[1], *next = (const void *)args[2];

	if (record_switches)
		record_peer(TRACECORE_SWITCH, out_reason(args[0], prev, args[3]), next, next->comm);
	tc_forget_task();
	return 0;
}

static __always_inline enum tracecore_context interrupt_level(void)
{
	int count = 0;

	if (&__preempt_count)
		count = *(const int *)bpf_this_cpu_ptr(&__preempt_count);
	else if (&pcpu_hot)
		count = ((const struct pcpu_hot *)bpf_this_cpu_ptr(&pcpu_hot))->preempt_count;
	if (count & NMI_MASK)
		return TRACECORE_IN_NMI;
	if (count & HARDIRQ_MASK)
		return TRACECORE_IN_HARDIRQ;
	return count & SOFTIRQ_OFFSET ? TRACECORE_IN_SOFTIRQ : TRACECORE_IN_TASK;
}

/* For sched_waking, which runs in the waker's context, and sched_wakeup_new. */
SEC("raw_tp")
int task_wakeup(const __u64 *args)
{
	const struct task_struct *task = (const void *)args[0];
	const __u64 ids = (__u64)BPF_CORE_READ(task, tgid) << 32 | (__u32)BPF_CORE_READ(task, pid);

	tc_record_event(tracecore_extended(TRACECORE_WAKEUP, 1, interrupt_level(), 0), ids, 0, 0);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int task_fork(const __u64 *args)
{
	const struct task_struct *parent = (const void *)args[0], *child = (const void *)args[1];

	tc_filter_fork(parent, child);
	record_peer(TRACECORE_FORK, 0, child, child->comm);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int task_exec(const __u64 *args)
{
	tc_forget_task();
	tc_record_event(tracecore_extended(TRACECORE_EXEC, 1, 0, 0), (__u32)args[1], 0, 0);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int task_exit(const __u64 *args __attribute__((unused)))
{
	tc_record_event(tracecore_extended(TRACECORE_TASK_EXIT, 0, 0, 0), 0, 0, 0);
	if (has_triggers)
		tc_watch_task_exit();
	return 0;
}

SEC("tp_btf/task_rename")
int task_rename(const __u64 *args)
{
	record_peer(TRACECORE_RENAME, 0, (const void *)args[0], (const char *)args[1]);
	return 0;
}

/* @args lies in the trampoline's frame, which an enter and its exit share. */
static __always_inline void record_function(enum tracecore_kind kind, const __u64 *args)
{
	__u32 id;

	asm volatile("%0 = %1" : "=r"(id) : "i"(TC_BPF_PLACEHOLDER_ID));
	if (tc_record_call(kind, id) && has_triggers)
		tc_watch_call(kind, id, (__u64)args);
}

/* Templates: the keeper loads a copy of each for every function, as fentry and fexit programs. */
SEC("tc_template")
int function_enter(const __u64 *args)
{
	record_function(TRACECORE_ENTER, args);
	return 0;
}

SEC("tc_template")
int function_exit(const __u64 *args)
{
	record_function(TRACECORE_EXIT, args);
	return 0;
}
