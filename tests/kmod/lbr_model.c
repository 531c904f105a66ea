// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/string.h>

#include "lbr_model.h"

#define LEGACY TRACECORE_LBR_INTEL_LEGACY
#define ARCH TRACECORE_LBR_INTEL_ARCH
#define AMD TRACECORE_LBR_AMD_V2

#define LOW(bits) ((1ull << (bits)) - 1)

const struct lbr_part lbr_parts[] = {
	/* name, kind, model, format, depth, MSRs, filters, call stack, mispredicts, cycles, TSX */
	{ "bonnell", LEGACY, 0x1c, 1, 8, 0x40, 0x60, false, false, false, false, false },
	{ "core2", LEGACY, 0x17, 2, 4, 0x40, 0x60, false, false, false, false, false },
	{ "knights", LEGACY, 0x57, 1, 8, 0x680, 0x6c0, true, false, true, false, false },
	{ "silvermont", LEGACY, 0x37, 3, 8, 0x40, 0x60, true, false, true, false, false },
	{ "nehalem", LEGACY, 0x1a, 3, 16, 0x680, 0x6c0, true, false, true, false, false },
	{ "haswell", LEGACY, 0x3c, 4, 16, 0x680, 0x6c0, true, true, true, false, true },
	{ "haswell-no-tsx", LEGACY, 0x45, 4, 16, 0x680, 0x6c0, true, true, true, false, false },
	{ "skylake", LEGACY, 0x55, 5, 32, 0x680, 0x6c0, true, true, true, true, true },
	{ "goldmont", LEGACY, 0x5c, 6, 32, 0x680, 0x6c0, true, true, true, true, false },
	{ "tremont", LEGACY, 0x86, 7, 32, 0x680, 0x6c0, true, true, true, true, false },
	{ "arch", ARCH, 0x8f, 0x3f, 32, 0, 0, true, true, true, true, true },
	{ "arch-bare", ARCH, 0x8f, 0x3f, 24, 0, 0, false, false, false, false, true },
	{ "zen4", AMD, 0x11, 0, 16, 0, 0, true, false, true, false, false },
	{},
};

const struct lbr_part *lbr_part_find(const char *name)
{
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		if (!strcmp(part->name, name))
			return part;
	}
	return NULL;
}

struct tc_cpuid lbr_model_cpuid(const struct lbr_model *model, __u32 leaf)
{
	const struct lbr_part *part = model->part;
	struct tc_cpuid id = {};

	if (leaf == 0) {
		id.eax = part->kind == ARCH ? 0x20 : 0x10;
		memcpy(&id.ebx, part->kind == AMD ? "Auth" : "Genu", sizeof(id.ebx));
	} else if (leaf == 1) {
		id.eax = (part->model >> 4) << 16 | (part->kind == AMD ? 0xa00f00 : 0x600) |
			 (part->model & 0xf) << 4;
		id.ecx = part->kind == AMD ? 0 : 1 << 15;
	} else if (leaf == 7) {
		id.ebx = part->tsx << 11;
		id.edx = (part->kind == ARCH) << 19;
	} else if (leaf == 0x1c && part->kind == ARCH) {
		id.eax = LOW(part->depth / 8);
		id.ebx = (part->filters ? 3 : 0) | part->call_stack << 2;
		id.ecx = part->mispredicts | part->cycles << 1;
	} else if (leaf == 0x80000000) {
		id.eax = part->kind == AMD ? 0x80000028 : 0x80000008;
	} else if (leaf == 0x80000008) {
		id.eax = 57 << 8 | 52;
	} else if (leaf == 0x80000022 && part->kind == AMD) {
		id.eax = 7;
		id.ebx = 16 << 10 | part->depth << 4 | 6;
	}
	return id;
}

static bool has_info(const struct lbr_part *part)
{
	return part->kind == ARCH || part->format == 5 || part->format == 7;
}

static bool is_recording(const struct lbr_model *model)
{
	return model->control & (model->part->kind == AMD ? 0x40 : 1);
}

static __u32 control_msr(const struct lbr_part *part)
{
	return part->kind == LEGACY ? 0x1d9 : part->kind == ARCH ? 0x14ce : 0xc000010f;
}

static __u32 select_msr(const struct lbr_part *part)
{
	return part->kind == AMD ? 0xc000010e : 0x1c8;
}

static __u64 *find_entry(struct lbr_model *model, __u32 msr)
{
	const struct lbr_part *part = model->part;
	const bool arch = part->kind == ARCH;

	for (__u32 i = 0; i < part->depth; i++) {
		const __u32 amd = 0xc0010300 + 2 * i;

		if (msr == (part->kind == AMD ? amd : i + (arch ? 0x1500 : part->from)))
			return &model->entries[i].from;
		if (msr == (part->kind == AMD ? amd + 1 : i + (arch ? 0x1600 : part->to)))
			return &model->entries[i].to;
		if (has_info(part) && msr == i + (arch ? 0x1200 : 0xdc0))
			return &model->entries[i].info;
	}
	return NULL;
}

/* Returns NULL for an absent register. */
static __u64 *find_register(struct lbr_model *model, __u32 msr, __u64 *writable)
{
	const struct lbr_part *part = model->part;

	if (model->hypervisor == LBR_FAULTS)
		return NULL;
	if (msr == control_msr(part)) {
		if (part->kind == ARCH)
			*writable = 1 | (part->filters ? 0x7f0006 : 0) | part->call_stack << 3;
		else
			*writable = part->kind == AMD ? 0x40 : 0xffc3;
		return &model->control;
	}
	if (msr == select_msr(part) && part->kind != ARCH && part->filters) {
		*writable = part->call_stack ? 0x3ff : 0x1ff;
		return &model->select;
	}
	if (msr == 0x1c9 && part->kind == LEGACY) {
		*writable = part->depth - 1;
		return &model->top;
	}
	*writable = ~0ull;
	return find_entry(model, msr);
}

static bool is_ignored(const struct lbr_model *model, __u32 msr)
{
	return model->hypervisor == LBR_IGNORES ||
	       (model->hypervisor == LBR_IGNORES_STACK && msr != control_msr(model->part));
}

static bool fault(struct lbr_model *model)
{
	model->faults++;
	return false;
}

bool lbr_model_read(struct lbr_model *model, __u32 msr, __u64 *value)
{
	static const struct tracecore_branch readers_own = { .from = 0xffffffffc0de0000,
							     .to = 0xffffffffc0de0040 };
	const struct lbr_part *part = model->part;
	const __u64 *place;
	__u64 writable;

	*value = 0;
	if (msr == 0x345 && part->kind != AMD) {
		*value = 0x33c0 | part->format;
		return true;
	}
	if (is_ignored(model, msr))
		return true;
	if (msr == 0x14cf && part->kind == ARCH && model->hypervisor != LBR_FAULTS) {
		*value = part->depth;
		return true;
	}
	place = find_register(model, msr, &writable);
	if (!place)
		return fault(model);
	/* A loop that reads the stack takes branches of its own. */
	if (place != &model->control)
		lbr_model_branch(model, LBR_JUMP, &readers_own);
	*value = *place;
	return true;
}

bool lbr_model_write(struct lbr_model *model, __u32 msr, __u64 value)
{
	__u64 writable, *place;

	if (is_ignored(model, msr))
		return true;
	place = find_register(model, msr, &writable);
	if (!place || value & ~writable)
		return fault(model);
	*place = value;
	return true;
}

bool lbr_model_start(struct lbr_model *model, __u32 filter)
{
	const struct lbr_part *part = model->part;
	const __u64 user = !!(filter & TRACECORE_LBR_USER),
		    kernel = !!(filter & TRACECORE_LBR_KERNEL);
	const bool calls = filter & TRACECORE_LBR_CALL_STACK;

	memset(model->entries, 0, sizeof(model->entries));
	if (part->kind == ARCH) {
		const __u64 wanted = kernel << 1 | user << 2 | (calls ? 0x380008 : 0x7f0000);

		return lbr_model_write(model, 0x14ce, part->filters || calls ? wanted | 1 : 1);
	}
	if ((part->filters || calls) &&
	    !lbr_model_write(model, select_msr(part),
			     (3 ^ (kernel | user << 1)) | (calls ? 0x3c4 : 0)))
		return false;
	return lbr_model_write(model, control_msr(part), part->kind == AMD ? 0x40 : 0x801);
}

static bool passes_filter(const struct lbr_model *model, enum lbr_type type, bool kernel)
{
	/* For a conditional jump, a relative call and a return. */
	static const __u8 capture_bits[] = { 16, 19, 21 }, suppress_bits[] = { 2, 3, 5 };

	if (!model->part->filters)
		return true;
	if (model->part->kind == ARCH)
		return model->control & (kernel ? 2 : 4) &&
		       model->control >> capture_bits[type] & 1;
	return !(model->select & (kernel ? 1 : 2)) && !(model->select >> suppress_bits[type] & 1);
}

static void store(struct lbr_model *model, __u32 index, const struct tracecore_branch *branch)
{
	const struct lbr_part *part = model->part;
	const __u64 missed = (__u64) !!(branch->flags & TRACECORE_BRANCH_MISPREDICTED) << 63;
	const __u64 tsx = (__u64) !!(branch->flags & TRACECORE_BRANCH_IN_TRANSACTION) << 62 |
			  (__u64) !!(branch->flags & TRACECORE_BRANCH_ABORT) << 61;
	__u64 from = branch->from, to = branch->to, info = 0;

	if (part->kind == AMD) {
		from = (from & LOW(63)) | missed;
		to = (to & LOW(61)) | 1ull << 63;
	} else if (has_info(part)) {
		/* Fields that a part does not offer are undefined, so they are filled regardless. */
		info = missed | tsx | branch->cycles;
		if (part->kind == ARCH)
			info |= branch->cycles ? 1ull << 60 : 0xbad;
	} else if (part->tsx) {
		from = (from & LOW(61)) | missed | tsx;
	} else if (part->mispredicts) {
		from = (from & LOW(63)) | missed;
	}
	if (part->format == 6)
		to = (to & LOW(48)) | (__u64)branch->cycles << 48;
	model->entries[index].from = from;
	model->entries[index].to = to;
	model->entries[index].info = info;
}

void lbr_model_branch(struct lbr_model *model, enum lbr_type type,
		      const struct tracecore_branch *branch)
{
	const struct lbr_part *part = model->part;
	const size_t size = sizeof(*model->entries), others = (part->depth - 1) * size;
	const bool pops = type == LBR_RETURN &&
			  (part->kind == ARCH ? model->control & 8 : model->select & 0x200);

	if (!is_recording(model) || !passes_filter(model, type, branch->to >> 63))
		return;
	if (part->kind == LEGACY && pops) {
		memset(&model->entries[model->top], 0, size);
		model->top = (model->top + part->depth - 1) % part->depth;
	} else if (part->kind == LEGACY) {
		model->top = (model->top + 1) % part->depth;
		store(model, model->top, branch);
	} else if (pops) {
		memmove(&model->entries[0], &model->entries[1], others);
		memset(&model->entries[part->depth - 1], 0, size);
	} else {
		memmove(&model->entries[1], &model->entries[0], others);
		store(model, 0, branch);
	}
}
