/* SPDX-License-Identifier: MIT */
/* What DWARF says about functions. Addresses are those that the file was linked at. */
#ifndef TC_SYMBOLS_LINES_H
#define TC_SYMBOLS_LINES_H

#include <libelf.h>
#include <stdint.h>

struct tc_lines;

/* Returns NULL if @elf, which outlives the result, has no usable DWARF. */
struct tc_lines *tc_lines_open(Elf *elf);
void tc_lines_close(struct tc_lines *lines);

/* Strings live as long as @lines. */

/* Where the function that starts at @address is defined, or NULL. */
const char *tc_lines_find(struct tc_lines *lines, uint64_t address, uint32_t *line);
/* The line that the instruction at @address came from, in inlined code too; or NULL. */
const char *tc_lines_find_instruction(struct tc_lines *lines, uint64_t address, uint32_t *line);
/* The name of an inlined function that matches @glob, or NULL. */
const char *tc_lines_find_inlined(struct tc_lines *lines, const char *glob);

#endif /* TC_SYMBOLS_LINES_H */
