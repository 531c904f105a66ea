/* SPDX-License-Identifier: MIT */
/*
 * The machine that ahead.c runs. Every byte of a register or of memory, and every flag, is known
 * or unknown. Reading an unknown one taints the current instruction, and whatever a tainted
 * instruction writes is unknown.
 */
#ifndef TC_CAPTURE_BRANCHES_AHEAD_MACHINE_H
#define TC_CAPTURE_BRANCHES_AHEAD_MACHINE_H

#include <Zydis/Zydis.h>

#include "capture/branches/ahead.h"

#define CF ZYDIS_CPUFLAG_CF
#define PF ZYDIS_CPUFLAG_PF
#define AF ZYDIS_CPUFLAG_AF
#define ZF ZYDIS_CPUFLAG_ZF
#define SF ZYDIS_CPUFLAG_SF
#define DF ZYDIS_CPUFLAG_DF
#define OF ZYDIS_CPUFLAG_OF
#define STATUS_FLAGS (CF | PF | AF | ZF | SF | OF)

#define AHEAD_LINE_SIZE 64u
#define AHEAD_LINES 4096u /* a run ends when it has touched this many */
#define AHEAD_VECTORS 32u
#define AHEAD_OPERANDS 4u

/* The scalar registers: the general ones in the CPU's order, then these. */
enum {
	AX,
	CX,
	DX,
	BX,
	SP,
	BP,
	SI,
	DI,
	MASK0 = 16,
	FS_BASE = 24,
	GS_BASE,
	ZERO,
	AHEAD_SCALARS
};

enum ahead_kind {
	KIND_OTHER,
	KIND_SCALAR,
	KIND_HIGH_BYTE,
	KIND_VECTOR,
	KIND_MEMORY,
	KIND_NUMBER
};

enum ahead_repeat {
	REPEAT_NEVER,
	REPEAT_WHILE_EQUAL,
	REPEAT_WHILE_UNEQUAL
};

struct ahead_operand {
	uint8_t kind, size, reg;
};

struct ahead_machine;
struct ahead_insn;
typedef void ahead_handler(struct ahead_machine *m, const struct ahead_insn *in);

struct ahead_insn {
	ahead_handler *run;
	uint64_t address;
	uint64_t checked; /* the run in which @bytes last matched memory */
	uint64_t number;  /* the immediate, or a branch's target */
	uint64_t displacement;
	struct ahead_operand op[AHEAD_OPERANDS];
	uint8_t length, size, nr_operands, variant;
	uint8_t base, index, scale, segment;
	uint8_t repeat;
	uint8_t mask; /* the AVX-512 write mask's register, or 0 */
	bool short_address, vex;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	/* What it writes, for when it is not modelled. */
	uint16_t loaded_size, stored_size;
	uint32_t scalars_written, vectors_written, flags_written;
};

/* Says which handler runs a mnemonic. A table of these ends with an empty one. */
struct ahead_model {
	ahead_handler *run;
	ZydisMnemonic mnemonic;
	uint8_t variant;
	bool masks; /* it honours a write mask */
};

#define MODEL(name, handler, variant)                          \
	{                                                      \
		handler, ZYDIS_MNEMONIC_##name, variant, false \
	}
#define MODEL_MASKED(name, handler, variant)                  \
	{                                                     \
		handler, ZYDIS_MNEMONIC_##name, variant, true \
	}
/* An SSE instruction and its AVX form. */
#define MODEL_V(name, handler, variant) \
	MODEL(name, handler, variant), MODEL(V##name, handler, variant)

struct ahead_bytes {
	union {
		uint8_t byte[AHEAD_LINE_SIZE];
		uint64_t quad[AHEAD_LINE_SIZE / 8];
	};
	uint64_t unknown; /* a bit for each */
};

/* The run's own copy of a piece of memory. */
struct ahead_line {
	uint64_t address;
	uint16_t slot;
	bool code;
	struct ahead_bytes data;
};

struct ahead_machine {
	uint64_t scalar[AHEAD_SCALARS];
	uint64_t unknown[AHEAD_SCALARS]; /* 0xff in each unknown byte */
	uint64_t ip;
	uint32_t flags, unknown_flags;
	bool tainted, jumped, ended;
	bool have_vectors;
	bool default_rounding; /* and all floating-point exceptions are masked */
	const struct tc_ahead_thread *thread;
	struct ahead_bytes vector[AHEAD_VECTORS];

	uint32_t nr_lines;
	uint16_t slots[2 * AHEAD_LINES]; /* in use if the line that it names points back */
	struct ahead_line lines[AHEAD_LINES];
};

extern const struct ahead_model tc_ahead_arithmetic[], tc_ahead_bits[], tc_ahead_moves[],
	tc_ahead_vectors[], tc_ahead_floats[];

/* ahead.c */
void tc_ahead_reset(struct ahead_machine *m, const struct tc_ahead_thread *thread);

/* ahead_decode.c */
bool tc_ahead_decode(struct ahead_machine *m, struct ahead_insn *in);
void tc_ahead_unmodelled(struct ahead_machine *m, const struct ahead_insn *in);

/* ahead_memory.c. A fault ends the run. Sizes are at most AHEAD_LINE_SIZE. */
struct ahead_line *tc_ahead_line(struct ahead_machine *m, uint64_t address);
uint32_t tc_ahead_code(struct ahead_machine *m, uint8_t *bytes, uint32_t size);
uint64_t tc_ahead_read(struct ahead_machine *m, uint64_t address, void *to, uint32_t size);
void tc_ahead_write(struct ahead_machine *m, uint64_t address, const void *from, uint32_t size,
		    uint64_t unknown);
uint64_t tc_ahead_load(struct ahead_machine *m, uint64_t address, uint32_t size);
void tc_ahead_store(struct ahead_machine *m, uint64_t address, uint32_t size, uint64_t value);
uint64_t tc_ahead_get_memory(struct ahead_machine *m, const struct ahead_insn *in, uint32_t size);
void tc_ahead_put_memory(struct ahead_machine *m, const struct ahead_insn *in, uint32_t size,
			 uint64_t value);
void tc_ahead_need_vectors(struct ahead_machine *m);

/* ahead_vectors.c */
void tc_ahead_get_vector(struct ahead_machine *m, const struct ahead_insn *in, uint32_t n,
			 struct ahead_bytes *value);
void tc_ahead_get_sources(struct ahead_machine *m, const struct ahead_insn *in,
			  struct ahead_bytes *a, struct ahead_bytes *b);
void tc_ahead_put_vector(struct ahead_machine *m, const struct ahead_insn *in,
			 const struct ahead_bytes *value);

/* @count is from 1 to 64. */
static inline uint64_t low_bits(uint32_t count)
{
	return UINT64_MAX >> (-count & 63);
}

static inline uint64_t low_bytes(uint32_t size)
{
	return low_bits(8 * size);
}

static inline int64_t sign_extend(uint64_t value, uint32_t size)
{
	return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline bool sign_of(uint64_t value, uint32_t size)
{
	return value >> (8 * size - 1) & 1;
}

static inline uint64_t get_scalar(struct ahead_machine *m, uint32_t reg, uint32_t size)
{
	m->tainted |= (m->unknown[reg] & low_bytes(size)) != 0;
	return m->scalar[reg] & low_bytes(size);
}

static inline void merge_scalar(struct ahead_machine *m, uint32_t reg, uint64_t mask,
				uint64_t value)
{
	m->scalar[reg] = (m->scalar[reg] & ~mask) | (value & mask);
	m->unknown[reg] = (m->unknown[reg] & ~mask) | (m->tainted ? mask : 0);
}

static inline void put_scalar(struct ahead_machine *m, uint32_t reg, uint32_t size, uint64_t value)
{
	if (size < 4) {
		merge_scalar(m, reg, low_bytes(size), value);
		return;
	}
	m->scalar[reg] = value & low_bytes(size);
	m->unknown[reg] = m->tainted ? low_bytes(size) : 0;
}

/* Returns whether the memory operand's address is known. */
static inline bool locate(const struct ahead_machine *m, const struct ahead_insn *in,
			  uint64_t *address)
{
	uint64_t offset = m->scalar[in->base] + m->scalar[in->index] * in->scale + in->displacement;

	*address = m->scalar[in->segment] + (in->short_address ? (uint32_t)offset : offset);
	return !(m->unknown[in->base] | m->unknown[in->index]);
}

/* Operand @n's value, zero-extended. An immediate comes extended as the instruction says. */
static inline uint64_t get(struct ahead_machine *m, const struct ahead_insn *in, uint32_t n)
{
	const struct ahead_operand *op = &in->op[n];

	if (op->kind == KIND_SCALAR)
		return get_scalar(m, op->reg, op->size);
	if (op->kind == KIND_NUMBER)
		return in->number;
	if (op->kind == KIND_MEMORY)
		return tc_ahead_get_memory(m, in, op->size);
	m->tainted |= (m->unknown[op->reg] & 0xff00) != 0;
	return m->scalar[op->reg] >> 8 & 0xff;
}

static inline void put(struct ahead_machine *m, const struct ahead_insn *in, uint32_t n,
		       uint64_t value)
{
	const struct ahead_operand *op = &in->op[n];

	if (op->kind == KIND_SCALAR)
		put_scalar(m, op->reg, op->size, value);
	else if (op->kind == KIND_MEMORY)
		tc_ahead_put_memory(m, in, op->size, value);
	else
		merge_scalar(m, op->reg, 0xff00, value << 8);
}

static inline bool same_register(const struct ahead_operand *a, const struct ahead_operand *b)
{
	return a->kind == b->kind && a->reg == b->reg && a->kind != KIND_MEMORY;
}

static inline uint32_t get_flags(struct ahead_machine *m, uint32_t which)
{
	m->tainted |= (m->unknown_flags & which) != 0;
	return m->flags & which;
}

static inline void put_flags(struct ahead_machine *m, uint32_t which, uint32_t values,
			     uint32_t undefined)
{
	m->flags = (m->flags & ~which) | (values & which);
	m->unknown_flags = (m->unknown_flags & ~which) | (m->tainted ? which : 0) | undefined;
}

/* ZF, SF and PF. */
static inline uint32_t result_flags(uint64_t result, uint32_t size)
{
	return (result & low_bytes(size) ? 0 : ZF) | (sign_of(result, size) ? SF : 0) |
	       (__builtin_parity(result & 0xff) ? 0 : PF);
}

/* The flags of a sum or difference, given the carry or borrow out of each bit. */
static inline uint32_t carry_flags(uint64_t result, uint64_t carries, uint32_t size)
{
	return result_flags(result, size) | (sign_of(carries, size) ? CF : 0) |
	       (sign_of(carries ^ carries << 1, size) ? OF : 0) | (carries & 8 ? AF : 0);
}

static inline uint32_t difference_flags(uint64_t a, uint64_t b, uint64_t result, uint32_t size)
{
	return carry_flags(result, (~a & b) | (~(a ^ b) & result), size);
}

#endif /* TC_CAPTURE_BRANCHES_AHEAD_MACHINE_H */
