// SPDX-License-Identifier: MIT
/* Starts the runtime, and keeps the list of modules. The dynamic linker serialises the calls. */
#include "runtime/process.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>

#include "runtime/exports.h"
#include "runtime/layout.h"
#include "runtime/message.h"
#include "runtime/watch.h"

_Static_assert(offsetof(struct tc_control, threshold) == TC_CONTROL_THRESHOLD, "layout.h");
_Static_assert(offsetof(struct tc_control, session) == TC_CONTROL_SESSION, "layout.h");

/* The public header declares this const. */
__attribute__((visibility("default"))) volatile uint8_t tracecore_active;

struct tc_control tc_control __attribute__((aligned(64))) = { .session = 1 };
struct tc_family *tc_family;
uint64_t *tc_function_hashes;

/* Cells of unloaded modules. Their first page, which no site uses, holds this. */
struct retired_cells {
	struct retired_cells *next;
	size_t size;
	uint64_t header; /* the module's */
};

static struct retired_cells *retired;

void tc_process_abandon(uint32_t session)
{
	if (__atomic_compare_exchange_n(&tc_control.session, &session, session | 1, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		tracecore_active = 0;
}

static struct tc_family *map_family(void)
{
	const long fd = tc_create_memory(TC_ANCHOR_NAME, sizeof(struct tc_family));
	struct tc_family *family;

	if (fd < 0)
		return NULL;
	family = tc_map(NULL, sizeof(*family), PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	tc_syscall(close, fd);
	return family;
}

static bool start(void)
{
	const int saved_errno = errno;
	const bool secure = getauxval(AT_SECURE);

	errno = saved_errno;
	if (secure)
		return false;
	tc_family = map_family();
	if (!tc_family || !tc_message_init())
		return false;
	tc_function_hashes = tc_map(NULL, TC_NR_NAMED_IDS * sizeof(uint64_t),
				    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	tc_threads_init();
	tc_control.version = TC_PROTOCOL_VERSION;
	tc_control.span_watches = (uintptr_t)tc_span_watches;
	tc_control.active = (uintptr_t)&tracecore_active;
	tc_family->anchor.control = (uintptr_t)&tc_control;
	/* From here on a keeper may join. */
	__atomic_store_n(&tc_family->anchor.magic, TC_PROTOCOL_MAGIC, __ATOMIC_RELEASE);
	return true;
}

static void find_text(struct tc_module *module)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->header;
	const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->header + header->e_phoff);
	uint64_t bias = 0, start = UINT64_MAX, end = 0;

	for (int i = header->e_phnum - 1; i >= 0; i--) {
		if (segments[i].p_type != PT_LOAD)
			continue;
		/* Segments rise, and the first holds the header. */
		bias = module->header - (segments[i].p_vaddr - segments[i].p_offset);
		if (segments[i].p_flags & PF_X) {
			start = segments[i].p_vaddr;
			end = end ?: start + segments[i].p_memsz;
		}
	}
	module->text_start = (bias + start) & -TC_PAGE_SIZE;
	module->text_end = bias + end;
}

static size_t cells_size(const struct tc_module *module)
{
	return TC_PAGE_SIZE + (module->text_end - module->text_start) + sizeof(uint32_t);
}

static void push_retired(struct retired_cells *cells)
{
	cells->next = TC_READ_ONCE(retired);
	/* Pairs with the exchange in free_retired(). */
	while (!__atomic_compare_exchange_n(&retired, &cells->next, cells, false, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		continue;
}

/* Another object at the same address delays the answer until that has gone too. */
static bool is_unmapped(uint64_t header, const struct tc_module *loading)
{
	struct dl_find_object object;

	return header == loading->header || _dl_find_object((void *)header, &object) ||
	       (uintptr_t)object.dlfo_map_start != header;
}

static void free_retired(const struct tc_module *loading)
{
	struct retired_cells *old = __atomic_exchange_n(&retired, NULL, __ATOMIC_ACQUIRE), *next;

	for (; old; old = next) {
		next = old->next;
		if (is_unmapped(old->header, loading))
			tc_syscall(munmap, old, old->size);
		else
			push_retired(old);
	}
}

/* They cost address space alone until a keeper writes them. */
static void map_cells(struct tc_module *module)
{
	const char *cells;

	free_retired(module);
	cells = tc_map(NULL, cells_size(module), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, -1);
	module->cells = cells ? (uintptr_t)cells + TC_PAGE_SIZE - module->text_start : 0;
}

/*
 * exit() runs destructors without the dynamic linker's lock, and unmaps nothing, so the module's
 * code may go on running. Its cells wait for a load that finds it gone.
 */
static void retire_cells(const struct tc_module *module)
{
	struct retired_cells *old = (void *)(module->cells + module->text_start - TC_PAGE_SIZE);

	if (!module->cells)
		return;
	*old = (struct retired_cells){ .size = cells_size(module), .header = module->header };
	push_retired(old);
}

static void tell_keeper_of_modules(void)
{
	/* Between our store to the list and our load of address_size; the keeper does the reverse. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (TC_READ_ONCE(tc_control.address_size))
		tc_message_sync();
}

void tracecore_v1_load(struct tc_module *module)
{
	static bool tried;
	const bool first = !tried;

	tried = true;
	if (first ? !start() : !tc_control.version)
		return;
	if (module) {
		find_text(module);
		map_cells(module);
		module->next = tc_control.modules;
		/* Pairs with the keeper's reading of the list. */
		__atomic_store_n(&tc_control.modules, (uintptr_t)module, __ATOMIC_RELEASE);
	}
	if (first)
		tc_message_find_keeper();
	else if (module)
		tell_keeper_of_modules();
}

void tracecore_v1_unload(struct tc_module *module)
{
	uint64_t *link = &tc_control.modules;

	tc_thread_note_name();
	/* The executable is never unmapped, and its keeper need not hear of the exit. */
	if (module->header == (getauxval(AT_PHDR) & -TC_PAGE_SIZE))
		return;
	while (*link && *link != (uintptr_t)module)
		link = &((struct tc_module *)*link)->next;
	if (!*link)
		return;
	TC_WRITE_ONCE(*link, module->next);
	tell_keeper_of_modules();
	retire_cells(module);
}

/* For programs that use the API alone. If the executable has a runtime too, this reaches that. */
__attribute__((constructor(101))) static void start_without_module(void)
{
	tracecore_v1_load(NULL);
}
