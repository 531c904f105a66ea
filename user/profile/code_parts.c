// SPDX-License-Identifier: MIT
/* The functions that DWARF describes, and their names in profiles. */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "profile/code_internal.h"

/* Takes over @text, which may be NULL for lack of memory. */
static const char *intern(struct tc_code *code, char *text)
{
	void **slot = text ? htab_find_slot(code->names, text, INSERT) : NULL;

	if (slot && !*slot)
		return *slot = text;
	free(text);
	code->out_of_memory |= !slot;
	return slot ? *slot : NULL;
}

/* The length of @name without the suffixes that LLVM ignores when it looks a function up. */
static size_t canonical_length(const char *name)
{
	static const char *const suffixes[] = { ".llvm", ".part" };
	size_t length = strlen(name);

	for (size_t i = 0; i < TC_ARRAY_SIZE(suffixes); i++) {
		const char *dot = memrchr(name, '.', length);
		size_t size = strlen(suffixes[i]);

		if (dot && (size_t)(dot - name) >= size && !memcmp(dot - size, suffixes[i], size))
			length = dot - name - size;
	}
	return length;
}

static const char *linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	if (dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) ||
	    dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute))
		return dwarf_formstring(&attribute);
	return dwarf_diename(die);
}

const char *tc_code_profile_name(struct tc_code *code, Dwarf_Die *die)
{
	const char *name = linkage_name(die);

	return name ? intern(code, strndup(name, canonical_length(name))) : NULL;
}

static void add_function(struct tc_code *code, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	const char *name;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct tc_code_dwarf_part part = { .die = *die, .order = code->parts.count };

		/* The linker leaves what it discarded at address 0, or thereabouts. */
		if (start >= end || start < code->low || end > code->low + code->size)
			continue;
		name = linkage_name(die);
		name = name ? intern(code, strdup(name)) : NULL;
		part.part = (struct tc_code_part){ .start = start, .end = end, .name = name };
		if (name && tc_array_push(&code->parts, part))
			code->out_of_memory = true;
	}
}

static void find_functions(struct tc_code *code, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > TC_MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_function(code, &die);
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
			find_functions(code, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* Where several units describe one address, the first in the file sorts last, and so is found. */
static int compare_parts(const void *left, const void *right)
{
	const struct tc_code_dwarf_part *a = left, *b = right;

	if (a->part.start != b->part.start)
		return a->part.start < b->part.start ? -1 : 1;
	return a->order > b->order ? -1 : 1;
}

static void link_siblings(struct tc_code *code)
{
	struct tc_map firsts = { 0 };

	for (size_t i = 0; i < code->parts.count; i++) {
		struct tc_code_part *part = &code->parts.items[i].part;
		struct tc_code_part *first = tc_map_get(&firsts, (uintptr_t)part->name);

		part->sibling = first ? first->sibling : part;
		if (first)
			first->sibling = part;
		else if (tc_map_put(&firsts, (uintptr_t)part->name, part))
			code->out_of_memory = true;
	}
	tc_map_clear(&firsts, NULL);
}

static struct tc_code_dwarf_part *find_part(const struct tc_code *code, uint64_t address)
{
	size_t rank = TC_RANK(code->parts, address);

	if (!rank || address >= code->parts.items[rank - 1].part.end)
		return NULL;
	return &code->parts.items[rank - 1];
}

/* Of a function's several parts, calls enter the one whose symbol has the function's name. */
static void find_entries(struct tc_code *code)
{
	for (size_t i = 0; i < code->pieces.count; i++) {
		struct tc_code_dwarf_part *found = find_part(code, code->pieces.items[i].start);
		const char *symbol = code->pieces.items[i].symbol ?: "";
		size_t length = canonical_length(symbol);

		if (!found || found->part.callee)
			continue;
		if (found->part.sibling == &found->part ||
		    (!strncmp(found->part.name, symbol, length) && !found->part.name[length]))
			found->part.callee = tc_code_profile_name(code, &found->die);
	}
}

static int equal_names(const void *a, const void *b)
{
	return !strcmp(a, b);
}

static void read_dwarf(struct tc_code *code)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die, split;
	uint8_t type;

	if (code->dwarf_read)
		return;
	code->dwarf_read = true;
	code->names = htab_create_alloc(1024, htab_hash_string, equal_names, free, calloc, free);
	if (!code->names) {
		code->out_of_memory = true;
		return;
	}
	code->dwarf = dwarf_begin_elf(code->debug.elf ?: code->program.elf, DWARF_C_READ, NULL);
	while (code->dwarf && !dwarf_get_units(code->dwarf, unit, &unit, NULL, &type, &die, &split))
		if (type == DW_UT_compile)
			find_functions(code, &die, 0);
		else if (type == DW_UT_skeleton && split.addr)
			find_functions(code, &split, 0);
	if (!code->parts.count)
		return;
	qsort(code->parts.items, code->parts.count, sizeof(*code->parts.items), compare_parts);
	link_siblings(code);
	find_entries(code);
}

int tc_code_need_lines(struct tc_code *code, struct tc_error *error)
{
	if (tc_elf_file_section(&code->program, ".pseudo_probe_desc"))
		return tc_fail(error, -ENOTSUP,
			       "%s has pseudo-probes in place of discriminators; build it without "
			       "-fpseudo-probe-for-profiling",
			       code->path);
	read_dwarf(code);
	if (code->parts.count || code->out_of_memory)
		return tc_code_check(code, error);
	return tc_fail(error, -ENODATA,
		       "%s has no line information; build it with -g (with clang, add "
		       "-fdebug-info-for-profiling), or install its debug file",
		       code->path);
}

struct tc_code_dwarf_part *tc_code_dwarf_part(struct tc_code *code, uint64_t address)
{
	read_dwarf(code);
	return find_part(code, address);
}

const struct tc_code_part *tc_code_part(struct tc_code *code, uint64_t address)
{
	const struct tc_code_dwarf_part *found = tc_code_dwarf_part(code, address);

	return found ? &found->part : NULL;
}

const char *tc_code_callee(struct tc_code *code, uint64_t address)
{
	const struct tc_code_part *part = tc_code_part(code, address);

	return part && part->start == address ? part->callee : NULL;
}

void tc_code_release_dwarf(struct tc_code *code)
{
	tc_map_clear(&code->locations, free);
	for (size_t i = 0; i < code->parts.count; i++) {
		free(code->parts.items[i].scopes.items);
		free(code->parts.items[i].scope_at);
	}
	free(code->parts.items);
	if (code->names)
		htab_delete(code->names);
	dwarf_end(code->dwarf);
}
