/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's LBR, register by register, for the unit tests and the guest. It shares no
 * constant with the driver. Absent registers and reserved bits fault.
 */
#ifndef TRACECORE_LBR_MODEL_H
#define TRACECORE_LBR_MODEL_H

#include "../../kmod/lbr/registers.h"

struct lbr_part {
	const char *name;
	enum tracecore_lbr_kind kind;
	__u8 model, format, depth;
	__u32 from, to; /* a legacy part's first MSRs */
	bool filters, call_stack, mispredicts, cycles, tsx;
};

/* Ends with an entry that has no name. */
extern const struct lbr_part lbr_parts[];

enum lbr_hypervisor {
	LBR_PASSES,
	LBR_FAULTS,	   /* on every register of the LBR */
	LBR_IGNORES,	   /* they read as 0 */
	LBR_IGNORES_STACK, /* only the control register works */
};

struct lbr_model {
	const struct lbr_part *part;
	enum lbr_hypervisor hypervisor;
	__u64 control, select, top;
	struct {
		__u64 from, to, info;
	} entries[64];
	unsigned int faults;
};

enum lbr_type {
	LBR_JUMP,
	LBR_CALL,
	LBR_RETURN
};

/* Returns NULL if there is none of that name. */
const struct lbr_part *lbr_part_find(const char *name);

struct tc_cpuid lbr_model_cpuid(const struct lbr_model *model, __u32 leaf);
bool lbr_model_read(struct lbr_model *model, __u32 msr, __u64 *value);
bool lbr_model_write(struct lbr_model *model, __u32 msr, __u64 value);

/* Wipes the LBR and starts it with a filter of TRACECORE_LBR_* bits, as perf does. */
bool lbr_model_start(struct lbr_model *model, __u32 filter);
/* The CPU takes a branch. */
void lbr_model_branch(struct lbr_model *model, enum lbr_type type,
		      const struct tracecore_branch *branch);

#endif /* TRACECORE_LBR_MODEL_H */
