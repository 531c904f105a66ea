/* SPDX-License-Identifier: MIT */
/*
 * A binary as a profile sees it: instructions, functions and inline chains, each worked out
 * when it is first asked for. Addresses are those that the file was linked at. What these
 * functions return lives as long as the code, and equal names are equal pointers.
 */
#ifndef TC_PROFILE_CODE_H
#define TC_PROFILE_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Stands for any address that is not the start of one of the binary's instructions. */
#define TC_EXTERNAL UINT64_C(1)

struct tc_code;

enum tc_instruction_kind {
	TC_INSN_NONE, /* no instruction starts here, or it is in .plt */
	TC_INSN_PLAIN,
	TC_INSN_CONDITIONAL,
	TC_INSN_INDIRECT_JUMP,
	/* From here on, a range can only end with one. */
	TC_INSN_JUMP,
	TC_INSN_CALL,
	TC_INSN_RETURN,
};

/* One stretch of a function, which has several if the compiler split it. */
struct tc_code_part {
	uint64_t start, end; /* @end is past it */
	const char *name;    /* the linkage name in DWARF */
	/* That name as profiles give it for a call's target; NULL unless calls enter at @start. */
	const char *callee;
	const struct tc_code_part *sibling; /* a ring of all the parts that have this name */
};

struct tc_code_frame {
	const char *function;
	uint32_t offset;	/* of the line from the function's first, in 16 bits */
	uint32_t discriminator; /* its base value */
	uint32_t factor;	/* how often the compiler duplicated the code: at least 1 */
	uint32_t encoded;	/* the discriminator as DWARF has it */
};

struct tc_location {
	const char *file; /* of the innermost frame, or NULL */
	uint32_t line;
	uint32_t depth;		       /* 0 where DWARF names no function */
	struct tc_code_frame frames[]; /* outermost first */
};

int tc_code_open(struct tc_code **result, const char *path, struct tc_error *error);
void tc_code_close(struct tc_code *code);
/* Fails, and names the fix, if the binary has no line information. */
int tc_code_need_lines(struct tc_code *code, struct tc_error *error);
/* Fails if a lookup since the opening ran out of memory, and so found nothing. */
int tc_code_check(const struct tc_code *code, struct tc_error *error);

const char *tc_code_path(const struct tc_code *code);
/* In hex, or "". */
const char *tc_code_build_id(const struct tc_code *code);
/* The first executable segment's address, rounded down to a page. */
uint64_t tc_code_base(const struct tc_code *code);
/* Does this stretch of the file hold code? If so, @address is where @offset would be linked. */
bool tc_code_place(const struct tc_code *code, uint64_t offset, uint64_t size, uint64_t *address);

enum tc_instruction_kind tc_code_kind(struct tc_code *code, uint64_t address);
/* 0 where no instruction starts. */
unsigned int tc_code_size(struct tc_code *code, uint64_t address);
/* The nearest instruction after, or before, any address; 0 if there is none. */
uint64_t tc_code_next(struct tc_code *code, uint64_t address);
uint64_t tc_code_previous(struct tc_code *code, uint64_t address);
/* The call that returns to @address, or 0. */
uint64_t tc_code_call_of(struct tc_code *code, uint64_t address);
/* Can execution run from one instruction to the other with no branch taken? If not, it is bogus. */
bool tc_code_falls_through(struct tc_code *code, uint64_t first, uint64_t last);

/* The part that holds @address, or NULL. */
const struct tc_code_part *tc_code_part(struct tc_code *code, uint64_t address);
/* The callee's name if a function is entered at @address, or NULL. */
const char *tc_code_callee(struct tc_code *code, uint64_t address);
/* Never NULL. Cached. */
const struct tc_location *tc_code_location(struct tc_code *code, uint64_t address);
/* The ELF symbol at or before @address in its section, or NULL. It needs no DWARF. */
const char *tc_code_symbol(struct tc_code *code, uint64_t address, uint64_t *start);

#endif /* TC_PROFILE_CODE_H */
