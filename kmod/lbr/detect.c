// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which LBR the CPU announces, and whether a hypervisor lets it work. */
#include "registers.h"

#define DEBUGCTL 0x1d9
#define PERF_CAPABILITIES 0x345
#define LEGACY_TOP 0x1c9
#define LEGACY_FROM 0x680
#define LEGACY_TO 0x6c0
#define LEGACY_INFO 0xdc0
#define CORE_FROM 0x40
#define CORE_TO 0x60
#define HAS_HLE (1u << 4)
#define HAS_RTM (1u << 11)

#define ARCH_CONTROL 0x14ce
#define ARCH_DEPTH 0x14cf
#define ARCH_FROM 0x1500
#define ARCH_TO 0x1600
#define ARCH_INFO 0x1200
#define ARCH_LEAF 0x1c

#define AMD_CONTROL 0xc000010f
#define AMD_FROM 0xc0010300
#define AMD_LEAF 0x80000022

/* The first four letters of the vendors' names. */
#define VENDOR_INTEL 0x756e6547
#define VENDOR_AMD 0x68747541

/* By the format number in PERF_CAPABILITIES. Format 0 is for 32-bit CPUs, or means no LBR. */
static const struct legacy_format {
	__u8 depth, from_bits, to_bits;
	__u32 fields;
} legacy_formats[] = {
	[1] = { 0, 64, 64, 0 },
	[2] = { 0, 64, 64, 0 },
	[3] = { 16, 63, 64, TC_LBR_FROM_MISPREDICT },
	[4] = { 16, 61, 64, TC_LBR_FROM_MISPREDICT | TC_LBR_FROM_TSX },
	[5] = { 32, 64, 64, TC_LBR_INFO_MISPREDICT | TC_LBR_INFO_CYCLES | TC_LBR_INFO_TSX },
	[6] = { 32, 63, 48, TC_LBR_FROM_MISPREDICT | TC_LBR_TO_CYCLES },
	[7] = { 32, 64, 64, TC_LBR_INFO_MISPREDICT | TC_LBR_INFO_CYCLES },
};

/*
 * The models whose format does not tell their depth. Probing cannot either: other
 * registers follow a short stack's.
 */
static void adjust_for_model(struct tc_lbr *lbr, __u32 model)
{
	switch (model) {
	case 0x0f: /* Core 2 */
	case 0x16:
	case 0x17:
	case 0x1d:
		lbr->depth = 4;
		lbr->from = CORE_FROM;
		lbr->to = CORE_TO;
		break;
	case 0x1c: /* Bonnell and Saltwell */
	case 0x26:
	case 0x27:
	case 0x35:
	case 0x36:
	case 0x37: /* Silvermont and Airmont */
	case 0x4a:
	case 0x4c:
	case 0x4d:
	case 0x5a:
	case 0x75:
		lbr->depth = 8;
		lbr->from = CORE_FROM;
		lbr->to = CORE_TO;
		break;
	case 0x57: /* Xeon Phi, which announces format 1 and writes format 3 */
	case 0x85:
		lbr->depth = 8;
		lbr->fields = legacy_formats[3].fields;
		lbr->from_bits = legacy_formats[3].from_bits;
		break;
	}
}

static enum tracecore_lbr_kind describe_legacy(struct tc_lbr *lbr)
{
	const struct tc_cpuid id = tc_cpuid(1);
	const bool has_capabilities = id.ecx & 1u << 15;
	const struct legacy_format *format;
	__u64 number;

	if ((id.eax >> 8 & 0xf) != 6 || !has_capabilities)
		return TRACECORE_LBR_NONE;
	if (!tc_msr_read(PERF_CAPABILITIES, &number))
		return TRACECORE_LBR_UNRESPONSIVE;
	number &= 0x3f;
	if (!number || number >= sizeof(legacy_formats) / sizeof(*legacy_formats))
		return TRACECORE_LBR_NONE;
	format = &legacy_formats[number];
	*lbr = (struct tc_lbr){
		.depth = format->depth,
		.control = DEBUGCTL,
		.enable = 1,
		.top = LEGACY_TOP,
		.from = LEGACY_FROM,
		.to = LEGACY_TO,
		.info = format->fields & TC_LBR_INFO_MISPREDICT ? LEGACY_INFO : 0,
		.stride = 1,
		.fields = format->fields,
		.from_bits = format->from_bits,
		.to_bits = format->to_bits,
		.has_call_stack = number >= 4,
	};
	/* Without TSX, its bits are sign bits in the entries that perf has restored. */
	if (!(tc_cpuid(7).ebx & (HAS_HLE | HAS_RTM)))
		lbr->fields &= ~TC_LBR_FROM_TSX;
	adjust_for_model(lbr, (id.eax >> 12 & 0xf0) | (id.eax >> 4 & 0xf));
	return lbr->depth ? TRACECORE_LBR_INTEL_LEGACY : TRACECORE_LBR_NONE;
}

static enum tracecore_lbr_kind describe_architectural(struct tc_lbr *lbr)
{
	const struct tc_cpuid id = tc_cpuid(ARCH_LEAF);
	__u64 depth;

	/* perf chose the depth, and a write would wipe the entries. Bit n offers 8 * (n + 1). */
	if (!tc_msr_read(ARCH_DEPTH, &depth) || !depth || depth % 8 || depth > TC_LBR_DEPTH_MAX ||
	    !(id.eax & 1u << (depth / 8 - 1)))
		return TRACECORE_LBR_UNRESPONSIVE;
	*lbr = (struct tc_lbr){
		.depth = depth,
		.control = ARCH_CONTROL,
		.enable = 1,
		.from = ARCH_FROM,
		.to = ARCH_TO,
		.info = ARCH_INFO,
		.stride = 1,
		.fields = TC_LBR_INFO_TSX | (id.ecx & 1 ? TC_LBR_INFO_MISPREDICT : 0) |
			  (id.ecx & 2 ? TC_LBR_INFO_CYCLES_IF_VALID : 0),
		.from_bits = 64,
		.to_bits = 64,
		.has_call_stack = (id.ebx & 7) == 7, /* it needs both other filters too */
	};
	return TRACECORE_LBR_INTEL_ARCH;
}

static enum tracecore_lbr_kind describe_amd(struct tc_lbr *lbr)
{
	struct tc_cpuid id;

	if (tc_cpuid(0x80000000).eax < AMD_LEAF)
		return TRACECORE_LBR_NONE;
	id = tc_cpuid(AMD_LEAF);
	*lbr = (struct tc_lbr){
		.depth = id.ebx >> 4 & 0x3f,
		.control = AMD_CONTROL,
		.enable = 1u << 6,
		.from = AMD_FROM,
		.to = AMD_FROM + 1,
		.stride = 2,
		.fields = TC_LBR_FROM_MISPREDICT | TC_LBR_TO_VALID,
	};
	lbr->from_bits = lbr->to_bits = tc_cpuid(0x80000008).eax >> 8 & 0xff;
	return id.eax & 2 && lbr->depth ? TRACECORE_LBR_AMD_V2 : TRACECORE_LBR_NONE;
}

static enum tracecore_lbr_kind describe(struct tc_lbr *lbr)
{
	const struct tc_cpuid id = tc_cpuid(0);

	if (id.ebx == VENDOR_AMD)
		return describe_amd(lbr);
	if (id.ebx != VENDOR_INTEL)
		return TRACECORE_LBR_NONE;
	if (id.eax >= ARCH_LEAF && tc_cpuid(7).edx & 1u << 19)
		return describe_architectural(lbr);
	return describe_legacy(lbr);
}

/* Whether @bits can be flipped. A hypervisor may ignore a write without a fault. */
static bool keeps_writes(__u32 msr, __u64 bits)
{
	__u64 before, after;
	bool kept;

	if (!tc_msr_read(msr, &before) || !tc_msr_write(msr, before ^ bits))
		return false;
	kept = tc_msr_read(msr, &after) && after == (before ^ bits);
	return tc_msr_write(msr, before) && kept;
}

static bool responds(const struct tc_lbr *lbr)
{
	const __u32 last = (lbr->depth - 1) * lbr->stride;
	const bool was_recording = tc_lbr_freeze(lbr);
	__u64 value;
	/* If perf is recording, turning it on for a trial would add our branches to its own. */
	bool works = was_recording ? tc_msr_read(lbr->control, &value) && !(value & lbr->enable) :
				     keeps_writes(lbr->control, lbr->enable);

	works = works && tc_msr_read(lbr->from + last, &value) &&
		(!lbr->info || tc_msr_read(lbr->info + last, &value));
	/* Only a model number announces a legacy stack, and hypervisors pass that on regardless. */
	if (lbr->top)
		works = works && keeps_writes(lbr->top, 3) && keeps_writes(lbr->to + last, 0xffff);
	if (was_recording)
		tc_lbr_thaw(lbr);
	return works;
}

void tc_lbr_detect(struct tc_lbr *lbr)
{
	const enum tracecore_lbr_kind kind = describe(lbr);

	if (kind == TRACECORE_LBR_NONE || kind == TRACECORE_LBR_UNRESPONSIVE)
		*lbr = (struct tc_lbr){ .kind = kind };
	else if (!responds(lbr))
		*lbr = (struct tc_lbr){ .kind = TRACECORE_LBR_UNRESPONSIVE };
	else
		lbr->kind = kind;
}
