/* SPDX-License-Identifier: MIT */
/*
 * Which functions of an ELF file can bear a return hook. Such a hook replaces the return address
 * on the stack, so it misleads whatever reads that address, unwinds past it or moves the stack.
 */
#ifndef TC_SYMBOLS_HOOKABLE_H
#define TC_SYMBOLS_HOOKABLE_H

#include "base/array.h"
#include "base/error.h"
#include "symbols/debugfile.h"

/* In rising severity. */
enum tc_hazard {
	TC_HAZARD_NONE,
	/* These harm only some runs, so users may accept them. */
	TC_HAZARD_CALLBACK,
	TC_HAZARD_COROUTINES,
	TC_HAZARD_EXCEPTIONS,

	TC_HAZARD_FIRST_FATAL,
	TC_HAZARD_INDIRECT = TC_HAZARD_FIRST_FATAL,
	TC_HAZARD_NOT_CALLED,
	TC_HAZARD_ODD_RETURN,
	TC_HAZARD_READS_CALLER,
	TC_HAZARD_GO,
};

/* Completes a sentence whose subject is the function or the file. */
const char *tc_hazard_text(enum tc_hazard hazard);

struct tc_hookable_symbol {
	const char *symbol;
	uint64_t offset;       /* in the file */
	uint64_t address;      /* from the ELF header as it is mapped */
	enum tc_hazard hazard; /* as far as the ELF file shows: see tc_hookable_hazard() */
};

struct tc_hookable {
	struct tc_elf_file program, debug;
	/* By offset. Among aliases, the name that a caller would use comes first. */
	TC_ARRAY(struct tc_hookable_symbol) symbols;
	enum tc_hazard hazard; /* of the file as a whole */
	bool library;
	bool stripped; /* only what it exports has a name */
};

/* Duplicates @fd. tc_hookable_close() is due after a failure too. */
int tc_hookable_open(struct tc_hookable *file, int fd, const char *path, struct tc_error *error);
void tc_hookable_close(struct tc_hookable *file);

/* Of the function whose aliases are the @count symbols from @first. */
enum tc_hazard tc_hookable_hazard(const struct tc_hookable *file, size_t first, size_t count);

#endif /* TC_SYMBOLS_HOOKABLE_H */
