/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All that the LBR driver asks of the machine. The tests define TC_LBR_MODEL and
 * link a model in its place; tracecore.ko has no such code.
 */
#ifndef TRACECORE_LBR_HARDWARE_H
#define TRACECORE_LBR_HARDWARE_H

#include <linux/compiler.h>
#include <linux/types.h>

struct tc_cpuid {
	__u32 eax, ebx, ecx, edx;
};

#ifdef TC_LBR_MODEL

#define TC_LBR_SIMULATED true

bool tc_msr_read(__u32 msr, __u64 *value);
bool tc_msr_write(__u32 msr, __u64 value);
struct tc_cpuid tc_cpuid(__u32 leaf);

#else

#include <asm/asm.h>
#include <asm/extable_fixup_types.h>
#include <asm/processor.h>

#define TC_LBR_SIMULATED false

/*
 * Both return false if the access faults. The kernel's own safe accessors are calls
 * under paravirtualisation, and would push their branches into the LBR.
 */
static __always_inline bool tc_msr_read(u32 msr, u64 *value)
{
	u32 low, high;
	int err = 0;

	/* clang-format off */
	asm volatile("1: rdmsr\n2:\n" _ASM_EXTABLE_TYPE_REG(1b, 2b, EX_TYPE_RDMSR_SAFE, %[err])
		     : [err] "+r"(err), "=a"(low), "=d"(high)
		     : "c"(msr));
	/* clang-format on */
	*value = (u64)high << 32 | low;
	return likely(!err);
}

static __always_inline bool tc_msr_write(u32 msr, u64 value)
{
	int err = 0;

	/* clang-format off */
	asm volatile("1: wrmsr\n2:\n" _ASM_EXTABLE_TYPE_REG(1b, 2b, EX_TYPE_WRMSR_SAFE, %[err])
		     : [err] "+r"(err)
		     : "c"(msr), "a"((u32)value), "d"((u32)(value >> 32))
		     : "memory");
	/* clang-format on */
	return likely(!err);
}

static inline struct tc_cpuid tc_cpuid(u32 leaf)
{
	struct tc_cpuid result;

	cpuid_count(leaf, 0, &result.eax, &result.ebx, &result.ecx, &result.edx);
	return result;
}

#endif /* TC_LBR_MODEL */

#ifdef __KERNEL__
#include <linux/perf_event.h>

#ifdef TC_LBR_MODEL
struct perf_event *tc_counter_open(struct perf_event_attr *attr, int cpu,
				   perf_overflow_handler_t on_overflow);
#else
static inline struct perf_event *tc_counter_open(struct perf_event_attr *attr, int cpu,
						 perf_overflow_handler_t on_overflow)
{
	return perf_event_create_kernel_counter(attr, cpu, NULL, on_overflow, NULL);
}
#endif
#endif /* __KERNEL__ */

#endif /* TRACECORE_LBR_HARDWARE_H */
