/* SPDX-License-Identifier: MIT */
/* Names and lines of a program's or library's functions, also from a separate debug file. */
#ifndef TC_SYMBOLS_BINARY_H
#define TC_SYMBOLS_BINARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct tc_binary;

/*
 * Duplicates @fd. @path is where the file lives below @root (NULL for /), which is
 * where a stripped file's debuglink and build id are looked up. DWARF is read on demand.
 */
int tc_binary_open(struct tc_binary **result, int fd, const char *root, const char *path,
		   struct tc_error *error);
void tc_binary_close(struct tc_binary *binary);

/* Strings live as long as the binary. Addresses are offsets from its mapped ELF header. */

/* In hex, or "" if it has none. */
const char *tc_binary_build_id(const struct tc_binary *binary);
/* The source's name, demangled and without a clone's suffix; NULL if it has no symbol. */
const char *tc_binary_function_name(struct tc_binary *binary, uint64_t address);
/*
 * Is it a piece that the compiler split off its function, and so no call? A .cold part always
 * is. A .part is if the function's own code leads to it; if not, it stands for the function.
 */
bool tc_binary_is_fragment(struct tc_binary *binary, uint64_t address);
/* Where the function is defined. Returns NULL without DWARF. */
const char *tc_binary_function_line(struct tc_binary *binary, uint64_t address, uint32_t *line);
/* The address of the code at @offset in the file, or 0 if there is none. */
uint64_t tc_binary_code_address(const struct tc_binary *binary, uint64_t offset);
/* How far @address is from its function's start; 0 if it has no symbol. */
uint64_t tc_binary_function_offset(struct tc_binary *binary, uint64_t address);
/* The functions that have symbols, in rising address. */
size_t tc_binary_nr_functions(const struct tc_binary *binary);
uint64_t tc_binary_function_address(const struct tc_binary *binary, size_t index);

struct tc_binary_extent {
	uint64_t start, size;
	bool is_plt;
};

/* Finds the PLT or the function around @address, by its symbol or else by the unwind table. */
bool tc_binary_extent(struct tc_binary *binary, uint64_t address, struct tc_binary_extent *extent);
/* The line that an instruction came from. Returns NULL without DWARF. */
const char *tc_binary_instruction_line(struct tc_binary *binary, uint64_t address, uint32_t *line);
/* Returns the name of a function that matches @glob and that DWARF shows inlined, or NULL. */
const char *tc_binary_find_inlined(struct tc_binary *binary, const char *glob);

#endif /* TC_SYMBOLS_BINARY_H */
