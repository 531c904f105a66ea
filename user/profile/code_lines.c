// SPDX-License-Identifier: MIT
/* From an address to its chain of inlined calls, with lines and discriminators. */
#include <dwarf.h>
#include <stdlib.h>

#include "profile/code_internal.h"

#define ATTRIBUTE_DISCRIMINATOR 0x2136 /* DW_AT_GNU_discriminator */

/* Takes the next of the values that LLVM packs into a discriminator. */
static uint32_t take_field(uint32_t *bits)
{
	uint32_t field = *bits;

	if (field & 1) {
		*bits >>= 1;
		return 0;
	}
	*bits >>= field & 0x40 ? 14 : 7;
	return (field >> 1 & 0x1f) | (field & 0x40 ? field >> 2 & 0xfe0 : 0);
}

static struct tc_code_frame make_frame(const struct tc_code *code, const struct tc_code_scope *in,
				       uint32_t line, uint32_t encoded)
{
	struct tc_code_frame frame = { in->name, (line - in->first_line) & 0xffff, encoded, 1,
				       encoded };
	uint32_t bits = encoded;

	if (code->flow_sensitive)
		return frame;
	frame.discriminator = take_field(&bits);
	frame.factor = take_field(&bits) ?: 1;
	/* LLVM reads this pattern as a probe's index, also where gcc meant a plain number. */
	if ((encoded & 7) == 7 && encoded > 7)
		frame.discriminator = encoded >> 3 & 0xffff;
	return frame;
}

static uint32_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

static int add_scope(struct tc_code *code, struct tc_code_dwarf_part *part, Dwarf_Die *die,
		     uint32_t parent)
{
	struct tc_code_scope scope = { .name = tc_code_profile_name(code, die), .parent = parent };
	Dwarf_Addr base, start, end;
	int line = 0;

	dwarf_decl_line(die, &line);
	scope.first_line = line;
	if (!part->scopes.count)
		return tc_array_push(&part->scopes, scope);
	scope.depth = part->scopes.items[parent].depth + 1;
	scope.call = make_frame(code, &part->scopes.items[parent], number_of(die, DW_AT_call_line),
				number_of(die, ATTRIBUTE_DISCRIMINATOR));
	if (tc_array_push(&part->scopes, scope))
		return -ENOMEM;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		for (start = start > part->part.start ? start : part->part.start;
		     start < end && start < part->part.end; start++)
			part->scope_at[start - part->part.start] = part->scopes.count - 1;
	return 0;
}

/* Parents come before their children, so each byte ends up with its innermost scope. */
static int add_inlined(struct tc_code *code, struct tc_code_dwarf_part *part, Dwarf_Die *parent,
		       uint32_t scope, int depth)
{
	Dwarf_Die die;
	int ret = 0;

	if (depth > TC_MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return 0;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine)
			ret = add_scope(code, part, &die, scope) ?:
				      add_inlined(code, part, &die, part->scopes.count - 1,
						  depth + 1);
		else if (tag != DW_TAG_subprogram)
			ret = add_inlined(code, part, &die, scope, depth + 1);
	} while (!ret && !dwarf_siblingof(&die, &die));
	return ret;
}

static int read_scopes(struct tc_code *code, struct tc_code_dwarf_part *part)
{
	if (part->scopes.count)
		return 0;
	part->scope_at = part->scope_at ?:
					  calloc(part->part.end - part->part.start, sizeof(uint32_t));
	if (!part->scope_at)
		return -ENOMEM;
	return add_scope(code, part, &part->die, 0) ?: add_inlined(code, part, &part->die, 0, 0);
}

static struct tc_location *locate(const struct tc_code *code, struct tc_code_dwarf_part *part,
				  uint64_t address)
{
	const struct tc_code_scope *scopes = part->scopes.items;
	const struct tc_code_scope *scope = &scopes[part->scope_at[address - part->part.start]];
	uint32_t depth = scope->depth + 1;
	struct tc_location *location =
		malloc(sizeof(*location) + depth * sizeof(location->frames[0]));
	unsigned int discriminator = 0;
	Dwarf_Line *row;
	Dwarf_Die unit;
	int line = 0;

	if (!location)
		return NULL;
	row = dwarf_getsrc_die(dwarf_diecu(&part->die, &unit, NULL, NULL), address);
	dwarf_lineno(row, &line);
	dwarf_linediscriminator(row, &discriminator);
	*location = (struct tc_location){ dwarf_linesrc(row, NULL, NULL), line, 0 };
	location->frames[scope->depth] = make_frame(code, scope, line, discriminator);
	for (; scope->depth; scope = &scopes[scope->parent])
		location->frames[scope->depth - 1] = scope->call;
	while (location->depth < depth && location->frames[location->depth].function)
		location->depth++;
	return location;
}

const struct tc_location *tc_code_location(struct tc_code *code, uint64_t address)
{
	static const struct tc_location nowhere;
	struct tc_location *location = tc_map_get(&code->locations, address);
	struct tc_code_dwarf_part *part;

	if (location)
		return location;
	part = tc_code_dwarf_part(code, address);
	if (!part)
		return &nowhere;
	location = read_scopes(code, part) ? NULL : locate(code, part, address);
	if (location && !tc_map_put(&code->locations, address, location))
		return location;
	free(location);
	code->out_of_memory = true;
	return &nowhere;
}
