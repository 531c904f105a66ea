// SPDX-License-Identifier: MIT
/*
 * A site is a first byte, which switches it, and a body that holds the call.
 *
 *                       as compiled        armed and off              on
 *   nop                 0f 1f 44 00 00     a9 REL32 (test eax)        e8 REL32
 *   entry or tail sled  eb 09 (9 unused)   eb 09 0f 1f 40 00 e8 REL32 a8 09 ... (test al)
 *   exit sled           c3 (10 unused)     c3 e8 REL32 c3             90 ...
 *
 * Other threads keep running. All that they can see is a change of one byte between two
 * valid instructions of the same extent, so either version is right, and no thread is ever
 * left inside an instruction. A body is written only while it is unreachable or the operand
 * of a test whose result nobody reads, and is never taken away, since a thread may still be
 * in the hook that it calls. Every state between two writes is thus a valid one to run, to
 * fork from, and to start patching from.
 */
#include "capture/patch.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/map.h"

#define PAGE_BYTES 4096u
#define SITE_MAX 11
#define MAX_CPUS 8192
#define INT3 0xcc

static const uint8_t nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };

struct shape {
	uint8_t on[SITE_MAX]; /* with a displacement of 0 */
	uint8_t off;	      /* the first byte */
	uint8_t size;
	uint8_t body;	 /* where it starts */
	uint8_t resume;	 /* the call's return address */
	uint16_t starts; /* a bit for each byte of the body that starts an instruction */
};

static const struct shape nop_shape = {
	.on = { 0xe8 },
	.off = 0xa9,
	.size = 5,
	.body = 1,
	.resume = 5,
};
static const struct shape jump_sled_shape = {
	.on = { 0xa8, 0x09, 0x0f, 0x1f, 0x40, 0x00, 0xe8 },
	.off = 0xeb,
	.size = 11,
	.body = 2,
	.resume = 11,
	.starts = 1 << 2 | 1 << 6,
};
static const struct shape exit_sled_shape = {
	.on = { 0x90, 0xe8, 0, 0, 0, 0, 0xc3 },
	.off = 0xc3,
	.size = 7,
	.body = 1,
	.resume = 6,
	.starts = 1 << 1 | 1 << 6,
};

/* Every CPU has dropped what it fetched before one step by the time that the next starts. */
enum step {
	STEP_OPEN, /* entries go off, and nops become tests */
	STEP_ARM,  /* exits go off, and bodies are written */
	STEP_EXITS_ON,
	STEP_ENTRIES_ON,
	NR_STEPS
};

struct edit {
	uint64_t address;
	uint8_t bytes[SITE_MAX];
	uint8_t size;
};

struct plan {
	TC_ARRAY(struct edit) steps[NR_STEPS];
};

struct page {
	bool dirty;
	uint8_t bytes[PAGE_BYTES];
};

/* One site, as it was found. */
struct site {
	const struct shape *shape;
	uint64_t address;
	uint8_t on[SITE_MAX];
	bool in_range; /* it has a cell, and a call reaches its hook */
	bool is_on, is_nop, armed;
	bool usable; /* all of its bytes are ours */
};

/* Errors stay in target->result, after which nothing more is read or written. */
struct planner {
	struct tc_patch_target *target;
	struct plan *plan;
	bool unstarted;
	struct tc_map pages; /* copies of the program's, by page number */
	TC_ARRAY(struct site) sites;
};

static void check_transfer(struct tc_patch_target *target, ssize_t done, size_t size)
{
	/* The file of a program that has exited, or called exec, is empty. */
	if (done != (ssize_t)size)
		target->result = done < 0 ? tc_error_negate(errno) : done ? -EIO : -ESRCH;
}

static void write_memory(struct tc_patch_target *target, uint64_t address, const void *bytes,
			 size_t size)
{
	if (!target->result)
		check_transfer(target, pwrite(target->memory, bytes, size, (off_t)address), size);
}

static struct page *get_page(struct planner *planner, uint64_t number)
{
	struct tc_patch_target *target = planner->target;
	struct page *page = tc_map_get(&planner->pages, number);

	if (target->result)
		return NULL;
	if (page)
		return page;
	page = calloc(1, sizeof(*page));
	if (!page || tc_map_put(&planner->pages, number, page)) {
		free(page);
		target->result = -ENOMEM;
		return NULL;
	}
	check_transfer(target,
		       pread(target->memory, page->bytes, PAGE_BYTES, (off_t)(number * PAGE_BYTES)),
		       PAGE_BYTES);
	return target->result ? NULL : page;
}

static void load(struct planner *planner, uint64_t address, uint8_t *bytes, size_t size)
{
	const struct page *page = NULL;

	for (size_t i = 0; i < size; i++, address++) {
		if (!page || address % PAGE_BYTES == 0)
			page = get_page(planner, address / PAGE_BYTES);
		bytes[i] = page ? page->bytes[address % PAGE_BYTES] : 0;
	}
}

/* Only for pages that nobody else is changing: flush() writes them back whole. */
static void store(struct planner *planner, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct page *page = NULL;

	for (size_t i = 0; i < size; i++, address++) {
		if (!page || address % PAGE_BYTES == 0)
			page = get_page(planner, address / PAGE_BYTES);
		if (!page)
			return;
		page->dirty |= page->bytes[address % PAGE_BYTES] != bytes[i];
		page->bytes[address % PAGE_BYTES] = bytes[i];
	}
}

static void flush(struct planner *planner)
{
	for (size_t i = 0; i < planner->pages.capacity; i++) {
		const struct tc_map_entry *entry = &planner->pages.entries[i];
		const struct page *page = entry->value;

		if (page && page->dirty)
			write_memory(planner->target, entry->key * PAGE_BYTES, page->bytes,
				     PAGE_BYTES);
	}
}

static void add_edit(struct planner *planner, enum step step, uint64_t address,
		     const uint8_t *bytes, uint8_t size)
{
	struct edit edit = { .address = address, .size = size };

	if (planner->unstarted) {
		store(planner, address, bytes, size);
		return;
	}
	memcpy(edit.bytes, bytes, size);
	if (tc_array_push(&planner->plan->steps[step], edit))
		planner->target->result = -ENOMEM;
}

static void classify(struct site *site, const uint8_t *now)
{
	const struct shape *shape = site->shape;
	bool breakpoint = false, differs = false;

	if (memcmp(now + 1, site->on + 1, shape->body - 1) != 0)
		return;
	for (unsigned int i = shape->body; i < shape->size; i++) {
		if (now[i] == INT3 && (shape->starts & 1u << i))
			breakpoint = true;
		else if (now[i] != site->on[i])
			differs = true;
	}
	site->armed = !differs;
	site->is_on = now[0] == site->on[0] && site->armed;
	site->is_nop = shape == &nop_shape && !memcmp(now, nop5, sizeof(nop5));
	site->usable = !breakpoint && (site->is_on || site->is_nop || now[0] == shape->off);
}

static struct site examine(struct planner *planner, const struct tc_site *listed)
{
	const struct tc_module *module = &planner->target->module;
	struct site site = { .address = module->header + listed->address };
	uint64_t hook = listed->kind == TC_SITE_ENTER ? module->enter_hook :
			listed->kind == TC_SITE_EXIT  ? module->exit_hook :
							module->tail_hook;
	uint8_t now[SITE_MAX] = { 0 };
	int32_t displacement;
	uint64_t resume;

	if (listed->form == TC_SITE_NOP5)
		site.shape = &nop_shape;
	else
		site.shape = listed->kind == TC_SITE_EXIT ? &exit_sled_shape : &jump_sled_shape;
	resume = site.address + site.shape->resume;
	displacement = (int32_t)(hook - resume);
	site.in_range = site.address >= module->text_start && resume < module->text_end &&
			resume + displacement == hook;
	if (!site.in_range)
		return site;
	memcpy(site.on, site.shape->on, SITE_MAX);
	memcpy(site.on + site.shape->resume - sizeof(displacement), &displacement,
	       sizeof(displacement));
	load(planner, site.address, now, site.shape->size);
	classify(&site, now);
	return site;
}

static void plan_site(struct planner *planner, const struct site *site, bool is_entry, bool on)
{
	const struct shape *shape = site->shape;

	if (on == site->is_on)
		return;
	if (!on) {
		add_edit(planner, is_entry ? STEP_OPEN : STEP_ARM, site->address, &shape->off, 1);
		return;
	}
	if (site->is_nop)
		add_edit(planner, STEP_OPEN, site->address, &shape->off, 1);
	if (!site->armed)
		add_edit(planner, STEP_ARM, site->address + shape->body, site->on + shape->body,
			 shape->size - shape->body);
	add_edit(planner, is_entry ? STEP_ENTRIES_ON : STEP_EXITS_ON, site->address, site->on, 1);
}

static void set_cell(struct planner *planner, const struct site *site, uint32_t cell)
{
	uint64_t resume = site->address + site->shape->resume;

	store(planner, planner->target->module.cells + (resume & ~3ull), (const uint8_t *)&cell,
	      sizeof(cell));
}

static void plan_function(struct planner *planner, const struct tc_site_function *function,
			  struct tc_patch_wish wish)
{
	struct tc_patch_target *target = planner->target;
	bool usable = true;

	if (tc_array_reserve(&planner->sites, function->nr_sites)) {
		target->result = -ENOMEM;
		return;
	}
	for (uint32_t i = 0; i < function->nr_sites; i++) {
		planner->sites.items[i] = examine(planner, &function->sites[i]);
		usable &= planner->sites.items[i].usable;
	}
	/* Its cells go too: a debugger will put back a site that was on under its breakpoint. */
	if (!usable) {
		target->nr_skipped += !target->result && (wish.entry_on || wish.exits_on);
		wish = (struct tc_patch_wish){ 0 };
	}
	for (uint32_t i = 0; i < function->nr_sites; i++) {
		const struct site *site = &planner->sites.items[i];

		if (target->wishes && site->in_range)
			set_cell(planner, site, i ? wish.exit_cell : wish.entry_cell);
		plan_site(planner, site, i == 0, i ? wish.exits_on : wish.entry_on);
	}
}

/* Writes the cells. The code's edits go into @plan or, if @unstarted, straight to the program. */
static void plan_target(struct tc_patch_target *target, struct plan *plan, bool unstarted)
{
	struct planner planner = { .target = target, .plan = plan, .unstarted = unstarted };
	const struct tc_sites *sites = target->sites;

	if (target->wishes && sites->nr_functions && !target->module.cells)
		target->result = -ENOMEM;
	for (size_t i = 0; !target->result && i < sites->nr_functions; i++)
		plan_function(&planner, &sites->functions[i],
			      target->wishes ? target->wishes[i] : (struct tc_patch_wish){ 0 });
	flush(&planner);
	tc_map_clear(&planner.pages, free);
	free(planner.sites.items);
}

/* To run on a CPU is to have switched it out of the program, and the way back loads CR3. */
static void visit_cpus(void)
{
	cpu_set_t before[MAX_CPUS / CPU_SETSIZE], one[MAX_CPUS / CPU_SETSIZE];
	long count = sysconf(_SC_NPROCESSORS_CONF);

	if (sched_getaffinity(0, sizeof(before), before))
		return;
	for (long cpu = 0; cpu < count; cpu++) {
		CPU_ZERO_S(sizeof(one), one);
		CPU_SET_S(cpu, sizeof(one), one);
		/* Refused for a CPU that is offline, or outside our cpuset. */
		sched_setaffinity(0, sizeof(one), one);
	}
	sched_setaffinity(0, sizeof(before), before);
}

/*
 * Cross-modifying code needs a serialising instruction on each CPU that runs it. membarrier's
 * SYNC_CORE commands reach only the caller's own threads. Its global command waits for an RCU
 * grace period, which a CPU that is running the program can end only by entering the kernel and
 * taking a tick or switching tasks: iret and a load of CR3 both serialise. That does not hold
 * for nohz_full CPUs, and there the kernel refuses the command.
 */
static void sync_cores(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		visit_cpus();
}

/* Exits whose entries are off already, as when muting, have nothing to wait for. */
static bool only_turns_exits_off(const struct plan *plans, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (plans[i].steps[STEP_OPEN].count)
			return false;
		for (size_t j = 0; j < plans[i].steps[STEP_ARM].count; j++) {
			if (plans[i].steps[STEP_ARM].items[j].size > 1)
				return false;
		}
	}
	return true;
}

/* Each edit is a write of its own: a debugger or a uprobe may change the bytes in between. */
static void run_step(struct tc_patch_target *targets, const struct plan *plans, size_t count,
		     enum step step)
{
	/* Even after an empty step, as an earlier keeper may have died before its own sync. */
	bool synced = step == STEP_OPEN || (step == STEP_ARM && only_turns_exits_off(plans, count));

	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; !targets[i].result && j < plans[i].steps[step].count; j++) {
			const struct edit *edit = &plans[i].steps[step].items[j];

			if (!synced)
				sync_cores();
			synced = true;
			write_memory(&targets[i], edit->address, edit->bytes, edit->size);
		}
	}
}

void tc_patch_apply(struct tc_patch_target *targets, size_t count, bool unstarted)
{
	struct plan *plans = count ? calloc(count, sizeof(*plans)) : NULL;

	for (size_t i = 0; i < count; i++) {
		targets[i].result = plans ? 0 : -ENOMEM;
		targets[i].nr_skipped = 0;
		if (plans)
			plan_target(&targets[i], &plans[i], unstarted);
	}
	for (enum step step = 0; plans && step < NR_STEPS; step++) {
		run_step(targets, plans, count, step);
		for (size_t i = 0; i < count; i++)
			free(plans[i].steps[step].items);
	}
	free(plans);
}
