/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's types, as far as they are used. libbpf finds the fields in the running kernel. */
#ifndef TC_BPF_KERNEL_H
#define TC_BPF_KERNEL_H

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define READ_ONCE(x) (*(const volatile __typeof__(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile __typeof__(x) *)&(x) = (value))

#define TASK_UNINTERRUPTIBLE 0x2
#define __TASK_STOPPED 0x4
#define __TASK_TRACED 0x8
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000

#define SOFTIRQ_OFFSET 0x100
#define HARDIRQ_MASK 0xf0000
#define NMI_MASK 0xf00000

#define TS_COMPAT 0x2
#define X32_SYSCALL_BIT 0x40000000u

#define LOCAL_TIMER_VECTOR 0xec
#define IRQ_WORK_VECTOR 0xf6
#define X86_PLATFORM_IPI_VECTOR 0xf7
#define THERMAL_APIC_VECTOR 0xfa
#define CALL_FUNCTION_SINGLE_VECTOR 0xfb
#define CALL_FUNCTION_VECTOR 0xfc
#define RESCHEDULE_VECTOR 0xfd

#define __relocated __attribute__((preserve_access_index))

struct upid {
	int nr;
} __relocated;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} __relocated;

struct thread_info {
	__u32 status;
} __relocated;

struct sched_entity {
	__u64 nr_migrations;
} __relocated;

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	struct sched_entity se;
	unsigned int in_iowait : 1;
	int pid;
	int tgid;
	struct pid *thread_pid;
	char comm[16];
} __relocated;

/* The suffix is ignored in the search, and leaves the plain name to <asm/ptrace.h>. */
struct pt_regs___kernel {
	unsigned long orig_ax;
} __relocated;

struct bpf_iter__task {
	struct task_struct *task;
} __relocated;

struct pcpu_hot {
	int preempt_count;
} __relocated;

#endif /* TC_BPF_KERNEL_H */
