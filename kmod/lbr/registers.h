/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The LBR's registers: finding, freezing and reading them. perf programs them.
 *
 * This knows no tasks and no rings, so the unit tests compile this very code.
 * Callers keep interrupts off.
 */
#ifndef TRACECORE_LBR_REGISTERS_H
#define TRACECORE_LBR_REGISTERS_H

#include "../uapi/device.h"
#include "../uapi/ring.h"
#include "hardware.h"

#define TC_LBR_DEPTH_MAX 64u

/* Where an entry keeps what. */
#define TC_LBR_FROM_MISPREDICT (1u << 0)
#define TC_LBR_FROM_TSX (1u << 1)
#define TC_LBR_TO_CYCLES (1u << 2)
#define TC_LBR_TO_VALID (1u << 3)
#define TC_LBR_INFO_MISPREDICT (1u << 4)
#define TC_LBR_INFO_TSX (1u << 5)
#define TC_LBR_INFO_CYCLES (1u << 6)
#define TC_LBR_INFO_CYCLES_IF_VALID (1u << 7)

struct tc_lbr {
	enum tracecore_lbr_kind kind;
	__u32 depth;
	__u32 control;	      /* the MSR that holds the enable bit */
	__u64 enable;	      /* that bit */
	__u32 top;	      /* the MSR with the newest entry's index; 0 if that is always 0 */
	__u32 from, to, info; /* entry 0's MSRs; info may be 0 */
	__u32 stride;	      /* from one entry's MSRs to the next's */
	__u32 fields;
	__u8 from_bits, to_bits; /* the width of the addresses */
	bool has_call_stack;
};

/* Leaves the registers as it found them. Without a working LBR, only the kind is set. */
void tc_lbr_detect(struct tc_lbr *lbr);

/* Stops the recording, taking no branch on the way. Returns whether tc_lbr_thaw() must follow. */
static __always_inline bool tc_lbr_freeze(const struct tc_lbr *lbr)
{
	__u64 control;

	return likely(tc_msr_read(lbr->control, &control)) && likely(control & lbr->enable) &&
	       tc_msr_write(lbr->control, control & ~lbr->enable);
}

/* Inline, since in call-stack mode a return without its call would pop a live entry. */
static __always_inline void tc_lbr_thaw(const struct tc_lbr *lbr)
{
	__u64 control;

	if (tc_msr_read(lbr->control, &control))
		tc_msr_write(lbr->control, control | lbr->enable);
}

/* The oldest CPUs have no filter, and on AMD perf's latest user sets it for all. */
static inline bool tc_lbr_ends_on(__u32 sides, __u64 to)
{
	return sides & (to >> 63 ? TRACECORE_LBR_KERNEL : TRACECORE_LBR_USER);
}

/*
 * Reads the frozen LBR, newest first, and keeps the branches that end on one of @sides
 * (TRACECORE_LBR_USER and _KERNEL). Returns their number, or -1 if they cannot be trusted.
 */
int tc_lbr_read(const struct tc_lbr *lbr, __u32 sides, struct tracecore_branch *branches);

#endif /* TRACECORE_LBR_REGISTERS_H */
