/* SPDX-License-Identifier: MIT */
/* From a linker's symbol to the name that the source gave the function. */
#ifndef TC_SYMBOLS_DEMANGLE_H
#define TC_SYMBOLS_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Demangles C++ and Rust, without parameter types, ABI tags or hashes, and drops the suffixes
 * of the compiler's clones. The caller frees the result, which is NULL when out of memory.
 */
char *tc_demangle(const char *symbol);

/* How much of @symbol comes before its suffixes. Clones share that stem, and overloads do not. */
size_t tc_symbol_stem(const char *symbol);
/* @word is given without its dot: "cold". */
bool tc_symbol_has_suffix(const char *symbol, const char *word);

#endif /* TC_SYMBOLS_DEMANGLE_H */
