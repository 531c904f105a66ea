/* SPDX-License-Identifier: MIT */
/* What code.c (the ELF file and its instructions), code_parts.c and code_lines.c share. */
#ifndef TC_PROFILE_CODE_INTERNAL_H
#define TC_PROFILE_CODE_INTERNAL_H

#include <elfutils/libdw.h>
#include <libiberty/hashtab.h>

#include "base/array.h"
#include "base/map.h"
#include "profile/code.h"
#include "symbols/debugfile.h"

/* Bounds the recursion that a damaged file can cause. */
#define TC_MAX_DIE_DEPTH 1024

struct tc_code_segment {
	uint64_t offset, size, address;
};

/* From one symbol to the next: what is disassembled in one go. */
struct tc_code_piece {
	uint64_t start, end;
	const char *symbol; /* or NULL */
	Elf_Scn *section;
};

/* A function, or a call that was inlined into it. */
struct tc_code_scope {
	struct tc_code_frame call; /* where its parent calls it */
	const char *name;	   /* or NULL */
	uint32_t first_line, parent, depth;
};

struct tc_code_dwarf_part {
	struct tc_code_part part;
	Dwarf_Die die;
	size_t order; /* in the file */
	/* These come with the first location that is asked of it. */
	TC_ARRAY(struct tc_code_scope) scopes;
	uint32_t *scope_at; /* the innermost one, for each byte */
};

struct tc_code {
	char *path;
	struct tc_elf_file program, debug;
	bool out_of_memory;
	bool flow_sensitive; /* discriminators are plain numbers */

	TC_ARRAY(struct tc_code_segment) segments;
	TC_ARRAY(struct tc_code_piece) pieces; /* by address; of aliases, the last has the bytes */
	uint64_t low, size;		       /* of the span of all pieces */
	uint8_t *marks;			       /* what is known of each byte in that span */

	bool dwarf_read;
	Dwarf *dwarf;
	TC_ARRAY(struct tc_code_dwarf_part) parts; /* by address */
	htab_t names;
	struct tc_map locations;
};

/* How many of @count sorted items have a leading uint64_t of at most @address. */
size_t tc_code_rank(const void *items, size_t count, size_t size, uint64_t address);
#define TC_RANK(array, address) \
	tc_code_rank((array).items, (array).count, sizeof((array).items[0]), address)

struct tc_code_dwarf_part *tc_code_dwarf_part(struct tc_code *code, uint64_t address);
/* The interned name that profiles give the function of @die, or NULL. */
const char *tc_code_profile_name(struct tc_code *code, Dwarf_Die *die);
void tc_code_release_dwarf(struct tc_code *code);

#endif /* TC_PROFILE_CODE_INTERNAL_H */
