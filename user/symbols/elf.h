/* SPDX-License-Identifier: MIT */
/* An ELF file's sections and function symbols. Addresses are those that it was linked at. */
#ifndef TC_SYMBOLS_ELF_H
#define TC_SYMBOLS_ELF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct tc_elf;

struct tc_elf_section {
	const void *data;
	size_t size;
	uint64_t address;
};

int tc_elf_open(struct tc_elf **result, const char *path, struct tc_error *error);
void tc_elf_close(struct tc_elf *elf);

/* What these two give lives as long as @elf. */
bool tc_elf_section(const struct tc_elf *elf, const char *name, struct tc_elf_section *result);
/* The symbol of the function that starts at @address, or NULL. */
const char *tc_elf_function(const struct tc_elf *elf, uint64_t address);

#endif /* TC_SYMBOLS_ELF_H */
