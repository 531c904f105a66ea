// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * ftrace's own look-up is not exported, and it refuses a whole batch for one bad
 * address. So candidates are picked by their first instruction, and then offered
 * to a scratch filter in small batches, and one by one where a batch fails.
 */
#include <asm/ibt.h>
#include <asm/nops.h>
#include <asm/text-patching.h>
#include <linux/ftrace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "sites.h"

#define BATCH 32

struct batch {
	struct ftrace_ops scratch; /* never registered */
	unsigned long ips[BATCH];
	struct tracecore_function *functions[BATCH];
	unsigned int count;
};

unsigned long tc_site_find(u64 address, enum tracecore_site *site)
{
	static const u8 endbr[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	static const u8 sealed_endbr[] = { 0x66, 0x0f, 0x1f, 0x00 };
	static const u8 nop[] = { BYTES_NOP5 };
	u8 text[sizeof(endbr) + sizeof(nop)];
	size_t offset = 0;

	*site = TRACECORE_SITE_NONE;
	/* Reading at an address from outside the kernel's and modules' images could touch a device. */
	if (address < __START_KERNEL_map || address >= MODULES_END - sizeof(text) ||
	    copy_from_kernel_nofault(text, (const void *)address, sizeof(text)))
		return 0;
	if (!memcmp(text, endbr, sizeof(endbr)) || !memcmp(text, sealed_endbr, sizeof(endbr)))
		offset = sizeof(endbr);

	if (!memcmp(text + offset, nop, sizeof(nop)))
		*site = TRACECORE_SITE_FREE;
	else if (text[offset] == CALL_INSN_OPCODE)
		*site = TRACECORE_SITE_HOOKED;
	return *site == TRACECORE_SITE_NONE ? 0 : address + offset;
}

static int offer(struct batch *batch, unsigned int first, unsigned int count)
{
	return ftrace_set_filter_ips(&batch->scratch, &batch->ips[first], count, 0, 1);
}

static int check_batch(struct batch *batch)
{
	const unsigned int count = batch->count;

	batch->count = 0;
	if (!count || !offer(batch, 0, count))
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		const int err = offer(batch, i, 1);

		if (err == -EINVAL)
			batch->functions[i]->site = TRACECORE_SITE_NONE;
		else if (err)
			return err;
	}
	return 0;
}

int tc_sites_probe(struct tracecore_function *functions, u32 count)
{
	struct batch *batch = kzalloc(sizeof(*batch), GFP_KERNEL);
	int err = 0;

	if (!batch)
		return -ENOMEM;
	for (u32 i = 0; i < count && !err; i++) {
		enum tracecore_site site;
		const unsigned long ip = tc_site_find(functions[i].address, &site);

		functions[i].site = site;
		if (ip) {
			batch->ips[batch->count] = ip;
			batch->functions[batch->count++] = &functions[i];
		}
		if (batch->count == BATCH || i == count - 1)
			err = check_batch(batch);
		if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}
	ftrace_free_filter(&batch->scratch);
	kfree(batch);
	return err;
}
