// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns the entries of any family and format into branches. */
#include "registers.h"

/* In FROM or INFO, as the format has it. */
#define MISPREDICTED (1ull << 63)
#define IN_TRANSACTION (1ull << 62)
#define ABORTED (1ull << 61)

#define INFO_CYCLES_VALID (1ull << 60)

#define TO_VALID (1ull << 63)	 /* clear if the entry is empty, or from a wrong guess's path */
#define TO_RESERVED (1ull << 61) /* an erratum sets it in entries that are garbage */
#define TO_CYCLES_SHIFT 48

struct entry {
	__u64 from, to, info;
};

static bool read_entry(const struct tc_lbr *lbr, __u32 index, struct entry *entry)
{
	const __u32 offset = index * lbr->stride;

	entry->info = 0;
	return tc_msr_read(lbr->from + offset, &entry->from) &&
	       tc_msr_read(lbr->to + offset, &entry->to) &&
	       (!lbr->info || tc_msr_read(lbr->info + offset, &entry->info));
}

static __u64 sign_extend(__u64 value, unsigned int bits)
{
	return (__s64)(value << (64 - bits)) >> (64 - bits);
}

static __u16 flags_of(__u32 fields, const struct entry *entry)
{
	const __u64 word = fields & TC_LBR_FROM_MISPREDICT ? entry->from : entry->info;
	__u16 flags = 0;

	if (fields & (TC_LBR_FROM_MISPREDICT | TC_LBR_INFO_MISPREDICT))
		flags = word & MISPREDICTED ? TRACECORE_BRANCH_MISPREDICTED :
					      TRACECORE_BRANCH_PREDICTED;
	if (fields & (TC_LBR_FROM_TSX | TC_LBR_INFO_TSX))
		flags |= (word & IN_TRANSACTION ? TRACECORE_BRANCH_IN_TRANSACTION : 0) |
			 (word & ABORTED ? TRACECORE_BRANCH_ABORT : 0);
	return flags;
}

static __u16 cycles_of(__u32 fields, const struct entry *entry)
{
	if (fields & TC_LBR_TO_CYCLES)
		return entry->to >> TO_CYCLES_SHIFT;
	if (fields & TC_LBR_INFO_CYCLES ||
	    (fields & TC_LBR_INFO_CYCLES_IF_VALID && entry->info & INFO_CYCLES_VALID))
		return (__u16)entry->info;
	return 0;
}

int tc_lbr_read(const struct tc_lbr *lbr, __u32 sides, struct tracecore_branch *branches)
{
	__u64 top = 0, control;
	int count = 0;

	if (lbr->top && !tc_msr_read(lbr->top, &top))
		return -1;
	for (__u32 age = 0; age < lbr->depth; age++) {
		struct entry entry;

		if (!read_entry(lbr, lbr->top ? (top - age) & (lbr->depth - 1) : age, &entry))
			return -1;
		if (lbr->fields & TC_LBR_TO_VALID) {
			if (entry.to & TO_RESERVED || !(entry.to & TO_VALID))
				continue;
		} else if (!entry.from) {
			break;
		}
		branches[count] = (struct tracecore_branch){
			.from = sign_extend(entry.from, lbr->from_bits),
			.to = sign_extend(entry.to, lbr->to_bits),
			.cycles = cycles_of(lbr->fields, &entry),
			.flags = flags_of(lbr->fields, &entry),
		};
		if (tc_lbr_ends_on(sides, branches[count].to))
			count++;
	}
	/* perf's NMI handler turns the recording back on, which moves the entries under us. */
	return tc_msr_read(lbr->control, &control) && !(control & lbr->enable) ? count : -1;
}
