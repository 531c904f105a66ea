/* SPDX-License-Identifier: MIT */
/* The bounds of code that has no symbol. */
#ifndef TC_SYMBOLS_UNNAMED_H
#define TC_SYMBOLS_UNNAMED_H

#include "symbols/binary.h"
#include "symbols/debugfile.h"

/* As tc_binary_extent(), but addresses are those that @file was linked at. */
bool tc_unnamed_extent(const struct tc_elf_file *file, uint64_t address,
		       struct tc_binary_extent *extent);

#endif /* TC_SYMBOLS_UNNAMED_H */
