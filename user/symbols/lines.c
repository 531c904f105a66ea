// SPDX-License-Identifier: MIT
/*
 * libdw finds a unit through .debug_aranges, which clang does not write, and walks the unit
 * anew for each address. So units are indexed by their own ranges, and each is walked once,
 * when it is first asked about.
 */
#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "base/order.h"
#include "symbols/demangle.h"

struct unit {
	Dwarf_Die die;
	bool walked;
};

struct range {
	uint64_t start, end;
	size_t unit;
};

struct tc_lines {
	Dwarf *dwarf;
	TC_ARRAY(struct unit) units;
	TC_ARRAY(struct range) ranges; /* in rising start */
	struct tc_map functions; /* from each range's start to its function's Dwarf_Die.addr */
	struct tc_map paths;	 /* from libdw's string to the whole path */
	TC_ARRAY(char *) names;
};

static int compare_ranges(const void *a, const void *b)
{
	const struct range *left = a, *right = b;

	return TC_ORDER(left->start, right->start);
}

static int index_units(struct tc_lines *lines)
{
	struct unit unit = { 0 };
	Dwarf_CU *cu = NULL;

	while (!dwarf_get_units(lines->dwarf, cu, &cu, NULL, NULL, &unit.die, NULL)) {
		struct range range = { .unit = lines->units.count };
		ptrdiff_t at = 0;
		Dwarf_Addr base;

		if (!unit.die.addr)
			continue;
		if (tc_array_push(&lines->units, unit))
			return -1;
		/* Linkers leave the code that they discard at address 0 or 1. */
		while ((at = dwarf_ranges(&unit.die, at, &base, &range.start, &range.end)) > 0)
			if (range.start > 1 && range.start < range.end &&
			    tc_array_push(&lines->ranges, range))
				return -1;
	}
	if (lines->ranges.count)
		qsort(lines->ranges.items, lines->ranges.count, sizeof(struct range),
		      compare_ranges);
	return 0;
}

struct tc_lines *tc_lines_open(Elf *elf)
{
	struct tc_lines *lines = calloc(1, sizeof(*lines));

	if (!lines)
		return NULL;
	lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!lines->dwarf || index_units(lines)) {
		tc_lines_close(lines);
		return NULL;
	}
	return lines;
}

void tc_lines_close(struct tc_lines *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < lines->names.count; i++)
		free(lines->names.items[i]);
	free(lines->names.items);
	tc_map_clear(&lines->paths, free);
	tc_map_clear(&lines->functions, NULL);
	free(lines->ranges.items);
	free(lines->units.items);
	dwarf_end(lines->dwarf);
	free(lines);
}

static int compare_address(const void *key, const void *item)
{
	const struct range *range = item;
	const uint64_t *address = key;

	return *address < range->start ? -1 : *address >= range->end;
}

static int index_function(Dwarf_Die *function, void *context)
{
	struct tc_lines *lines = context;
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;

	while ((at = dwarf_ranges(function, at, &base, &start, &end)) > 0)
		if (tc_map_put(&lines->functions, start, function->addr))
			return DWARF_CB_ABORT;
	return DWARF_CB_OK;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *whole_path(struct tc_lines *lines, Dwarf_Die *unit, const char *file)
{
	const char *directory = text_of(unit, DW_AT_comp_dir);
	char *path;

	/* A relative directory, as -ffile-prefix-map leaves, would add nothing. */
	if (!file || file[0] == '/' || !directory || directory[0] != '/')
		return file;
	path = tc_map_get(&lines->paths, (uintptr_t)file);
	if (path)
		return path;
	if (asprintf(&path, "%s/%s", directory, file + (strncmp(file, "./", 2) ? 0 : 2)) < 0)
		return file;
	if (tc_map_put(&lines->paths, (uintptr_t)file, path)) {
		free(path);
		return file;
	}
	return path;
}

/* dwarf_decl_file() takes file 0 for none, but in DWARF 5 that is clang's main file. */
static const char *declaration(struct tc_lines *lines, Dwarf_Die *function, int *line)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Word index;
	Dwarf_Die unit;

	/* After link-time optimisation, the attribute is in another unit than the code. */
	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) ||
	    dwarf_decl_line(function, line))
		return NULL;
	return whole_path(lines, &unit, dwarf_filesrc(files, index, NULL, NULL));
}

/* -gsplit-dwarf and -gline-tables-only leave only the line table in the program. */
static const char *first_statement(struct tc_lines *lines, Dwarf_Die *unit, uint64_t address,
				   int *line)
{
	Dwarf_Line *row;
	Dwarf_Lines *rows;
	size_t low = 0, high;
	Dwarf_Addr at;

	if (dwarf_getsrclines(unit, &rows, &high))
		return NULL;
	/* dwarf_getsrc_die() gives the address's last row, which may be an inlined function's. */
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		bool ends = false;

		row = dwarf_onesrcline(rows, middle);
		if (dwarf_lineaddr(row, &at) || dwarf_lineendsequence(row, &ends))
			return NULL;
		if (at < address || (at == address && ends))
			low = middle + 1;
		else
			high = middle;
	}
	row = dwarf_onesrcline(rows, low);
	if (dwarf_lineaddr(row, &at) || at != address || dwarf_lineno(row, line))
		return NULL;
	return whole_path(lines, unit, dwarf_linesrc(row, NULL, NULL));
}

static struct unit *find_unit(struct tc_lines *lines, uint64_t address)
{
	const struct range *range = NULL;

	if (lines->ranges.count)
		range = bsearch(&address, lines->ranges.items, lines->ranges.count, sizeof(*range),
				compare_address);
	return range ? &lines->units.items[range->unit] : NULL;
}

const char *tc_lines_find_instruction(struct tc_lines *lines, uint64_t address, uint32_t *line)
{
	struct unit *unit = find_unit(lines, address);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
	int number;

	/* Line 0 is code that the compiler made up. */
	if (!row || dwarf_lineno(row, &number) || !number)
		return NULL;
	*line = number;
	return whole_path(lines, &unit->die, dwarf_linesrc(row, NULL, NULL));
}

const char *tc_lines_find(struct tc_lines *lines, uint64_t address, uint32_t *line)
{
	struct unit *unit = find_unit(lines, address);
	const char *file = NULL;
	Dwarf_Die function;
	int number = 0;
	void *found;

	if (!unit)
		return NULL;
	if (!unit->walked)
		dwarf_getfuncs(&unit->die, index_function, lines, 0);
	unit->walked = true;
	found = tc_map_get(&lines->functions, address);
	if (found && dwarf_die_addr_die(lines->dwarf, found, &function))
		file = declaration(lines, &function, &number);
	if (!file)
		file = first_statement(lines, &unit->die, address, &number);
	*line = file ? number : 0;
	return file;
}

/* Takes over @name. */
static char *qualify(char *name, Dwarf_Die *function)
{
	Dwarf_Die declared = *function, *scopes;
	Dwarf_Attribute attribute;
	int count;

	dwarf_formref_die(dwarf_attr(function, DW_AT_specification, &attribute), &declared);
	count = dwarf_getscopes_die(&declared, &scopes);
	/* The first scope is the function, and the last its unit. */
	for (int i = 1; i < count - 1 && name; i++) {
		const char *scope = dwarf_diename(&scopes[i]);
		char *inner = name;

		if (!scope && dwarf_tag(&scopes[i]) != DW_TAG_namespace)
			continue;
		if (asprintf(&name, "%s::%s", scope ?: "(anonymous namespace)", inner) < 0)
			name = NULL;
		free(inner);
	}
	if (count > 0)
		free(scopes);
	return name;
}

struct search {
	const char *glob;
	bool scoped; /* the unit's language has namespaces */
	char *found;
};

static int match_inlined(Dwarf_Die *function, void *context)
{
	struct search *search = context;
	const char *symbol, *bare;
	char *name = NULL;

	if (dwarf_func_inline(function) <= 0)
		return DWARF_CB_OK;
	symbol = text_of(function, DW_AT_linkage_name);
	bare = text_of(function, DW_AT_name);
	/* gcc gives no linkage name to a function that is local to its file. */
	if (symbol)
		name = tc_demangle(symbol);
	else if (bare)
		name = search->scoped ? qualify(strdup(bare), function) : strdup(bare);
	if (name && !fnmatch(search->glob, name, 0)) {
		search->found = name;
		return DWARF_CB_ABORT;
	}
	free(name);
	return DWARF_CB_OK;
}

const char *tc_lines_find_inlined(struct tc_lines *lines, const char *glob)
{
	struct search search = { .glob = glob };

	for (size_t i = 0; i < lines->units.count && !search.found; i++) {
		Dwarf_Die *unit = &lines->units.items[i].die;
		int language = dwarf_srclang(unit);

		search.scoped = language == DW_LANG_C_plus_plus ||
				language == DW_LANG_C_plus_plus_11 ||
				language == DW_LANG_C_plus_plus_14;
		dwarf_getfuncs(unit, match_inlined, &search, 0);
	}
	if (search.found && tc_array_push(&lines->names, search.found)) {
		free(search.found);
		return NULL;
	}
	return search.found;
}
