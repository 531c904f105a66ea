// SPDX-License-Identifier: MIT
/* Vector moves, logic and comparisons, as string routines use them. Bytes are unknown one by one. */
#include <string.h>

#include "capture/branches/ahead_machine.h"

enum {
	AND,
	AND_NOT,
	OR,
	XOR,
	ADD,
	SUBTRACT,
	MINIMUM,
	EQUAL,
	GREATER,
	TEST,
	TEST_NOT,
	PREDICATE
};

/* A variant that holds an operation and the logarithm of its elements' size. */
#define LANES(operation, log_size) ((operation) << 2 | (log_size))

void tc_ahead_get_vector(struct ahead_machine *m, const struct ahead_insn *in, uint32_t n,
			 struct ahead_bytes *value)
{
	const struct ahead_operand *op = &in->op[n];
	uint64_t address;

	if (op->kind == KIND_VECTOR) {
		tc_ahead_need_vectors(m);
		*value = m->vector[op->reg];
		return;
	}
	*value = (struct ahead_bytes){};
	if (op->kind != KIND_MEMORY) {
		value->quad[0] = get(m, in, n);
		value->unknown = m->tainted ? low_bits(op->size) : 0;
	} else if (locate(m, in, &address)) {
		value->unknown = tc_ahead_read(m, address, value->byte, op->size);
	} else {
		value->unknown = low_bits(op->size);
	}
}

/* Writes the first operand. SSE keeps the rest of a register, and AVX clears it. */
void tc_ahead_put_vector(struct ahead_machine *m, const struct ahead_insn *in,
			 const struct ahead_bytes *value)
{
	const struct ahead_operand *op = &in->op[0];
	uint64_t unknown = value->unknown & low_bits(op->size), address;

	if (op->kind == KIND_VECTOR) {
		struct ahead_bytes *to = &m->vector[op->reg];

		tc_ahead_need_vectors(m);
		if (in->vex)
			*to = (struct ahead_bytes){};
		memcpy(to->byte, value->byte, op->size);
		to->unknown = (to->unknown & ~low_bits(op->size)) | unknown;
	} else if (op->kind != KIND_MEMORY) {
		m->tainted = unknown;
		put(m, in, 0, value->quad[0]);
	} else if (locate(m, in, &address)) {
		tc_ahead_write(m, address, value->byte, op->size, unknown);
	} else {
		m->ended = true;
	}
}

static void copy_bytes(struct ahead_bytes *to, uint32_t at, const struct ahead_bytes *from,
		       uint32_t start, uint32_t size)
{
	memcpy(to->byte + at, from->byte + start, size);
	to->unknown &= ~(low_bits(size) << at);
	to->unknown |= (from->unknown >> start & low_bits(size)) << at;
}

/* Moves the low @variant bytes and clears the rest, or moves them all. */
static void move(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes value, low = {};

	tc_ahead_get_vector(m, in, 1, &value);
	if (in->variant)
		copy_bytes(&low, 0, &value, 0, in->variant);
	tc_ahead_put_vector(m, in, in->variant ? &low : &value);
}

/* The last two operands but for an immediate, which are the sources in both SSE and AVX. */
void tc_ahead_get_sources(struct ahead_machine *m, const struct ahead_insn *in,
			  struct ahead_bytes *a, struct ahead_bytes *b)
{
	uint32_t last = in->nr_operands - 1 - (in->op[in->nr_operands - 1].kind == KIND_NUMBER);

	tc_ahead_get_vector(m, in, last - 1, a);
	tc_ahead_get_vector(m, in, last, b);
}

static void move_scalar(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes a, b;

	if (in->op[0].kind == KIND_MEMORY || in->op[1].kind == KIND_MEMORY) {
		move(m, in);
		return;
	}
	tc_ahead_get_sources(m, in, &a, &b);
	copy_bytes(&a, 0, &b, 0, in->variant);
	tc_ahead_put_vector(m, in, &a);
}

/* The variant's bit 0 chooses the half that is written, and bit 1 the half that is read. */
static void move_half(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes a = {}, b;

	if (in->op[0].kind == KIND_MEMORY) {
		tc_ahead_get_vector(m, in, 1, &b);
		copy_bytes(&a, 0, &b, in->variant ? 8 : 0, 8);
	} else {
		tc_ahead_get_sources(m, in, &a, &b);
		copy_bytes(&a, in->variant & 1 ? 8 : 0, &b, in->variant & 2 ? 8 : 0, 8);
	}
	tc_ahead_put_vector(m, in, &a);
}

static void broadcast(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes value, result = {};

	tc_ahead_get_vector(m, in, 1, &value);
	for (uint32_t at = 0; at < in->op[0].size; at += in->variant)
		copy_bytes(&result, at, &value, 0, in->variant);
	tc_ahead_put_vector(m, in, &result);
}

/* Interleaves the elements in the low halves (operation 0) or high halves (8) of each 16 bytes. */
static void unpack(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t size = 1u << (in->variant & 3);
	struct ahead_bytes a, b, result = {};

	tc_ahead_get_sources(m, in, &a, &b);
	for (uint32_t at = 0; at < in->op[0].size; at += 2 * size) {
		uint32_t start = (at & ~15u) + (in->variant >> 2) + at % 16 / 2;

		copy_bytes(&result, at, &a, start, size);
		copy_bytes(&result, at + size, &b, start, size);
	}
	tc_ahead_put_vector(m, in, &result);
}

/* Reorders the first four elements of each 16 bytes. */
static void shuffle(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes value, result;
	uint32_t size = in->variant;

	tc_ahead_get_vector(m, in, 1, &value);
	result = value;
	for (uint32_t at = 0; at < in->op[0].size; at += 16)
		for (uint32_t i = 0; i < 4; i++)
			copy_bytes(&result, at + i * size, &value,
				   at + (in->number >> 2 * i & 3) * size, size);
	tc_ahead_put_vector(m, in, &result);
}

static uint64_t combine(uint32_t operation, uint64_t a, uint64_t b, uint32_t size,
			uint8_t predicate)
{
	switch (operation) {
	case AND:
		return a & b;
	case AND_NOT:
		return ~a & b;
	case OR:
		return a | b;
	case XOR:
		return a ^ b;
	case ADD:
		return a + b;
	case SUBTRACT:
		return a - b;
	case MINIMUM:
		return a < b ? a : b;
	case EQUAL:
		return -(uint64_t)(a == b);
	case GREATER:
		return -(uint64_t)(sign_extend(a, size) > sign_extend(b, size));
	case TEST:
		return (a & b) != 0;
	case TEST_NOT:
		return (a & b) == 0;
	default: {
		bool less = sign_extend(a, size) < sign_extend(b, size);
		const bool tests[] = { a == b, less, less || a == b, false };

		return tests[predicate & 3] != (predicate >> 2 & 1);
	}
	}
}

static void each_element(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t size = 1u << (in->variant & 3), width = in->op[1].size;
	struct ahead_bytes a, b, result = {};
	uint64_t bits = 0;

	if (in->mask && in->op[0].kind == KIND_VECTOR) {
		tc_ahead_unmodelled(m, in);
		return;
	}
	tc_ahead_get_sources(m, in, &a, &b);
	for (uint32_t at = 0, i = 0; at < width; at += size, i++) {
		uint64_t x = a.quad[at / 8] >> at % 8 * 8 & low_bytes(size);
		uint64_t y = b.quad[at / 8] >> at % 8 * 8 & low_bytes(size);
		uint64_t z = combine(in->variant >> 2, x, y, size, in->number) & low_bytes(size);

		result.quad[at / 8] |= z << at % 8 * 8;
		bits |= (z & 1) << i;
		if ((a.unknown | b.unknown) >> at & low_bits(size))
			result.unknown |= low_bits(size) << at;
	}
	if (in->op[0].kind == KIND_VECTOR) {
		tc_ahead_put_vector(m, in, &result);
		return;
	}
	m->tainted = result.unknown;
	put(m, in, 0, in->mask ? bits & get_scalar(m, in->mask, 8) : bits);
}

/* For operations whose result, given one register twice, does not depend on its value. */
static void cancelling(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t last = in->nr_operands - 1;
	struct ahead_bytes result = {};

	if (in->mask || in->op[0].kind != KIND_VECTOR ||
	    !same_register(&in->op[last - 1], &in->op[last])) {
		each_element(m, in);
		return;
	}
	memset(result.byte, in->variant >> 2 == EQUAL ? 0xff : 0, sizeof(result.byte));
	tc_ahead_put_vector(m, in, &result);
}

static void gather_signs(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes value;
	uint64_t bits = 0;

	tc_ahead_get_vector(m, in, 1, &value);
	for (uint32_t at = in->variant - 1, i = 0; at < in->op[1].size; at += in->variant, i++) {
		bits |= (uint64_t)(value.byte[at] >> 7) << i;
		m->tainted |= value.unknown >> at & 1;
	}
	put(m, in, 0, bits);
}

static void zero_upper(struct ahead_machine *m, const struct ahead_insn *in)
{
	(void)in;
	tc_ahead_need_vectors(m);
	for (uint32_t i = 0; i < 16; i++) {
		memset(m->vector[i].byte + 16, 0, AHEAD_LINE_SIZE - 16);
		m->vector[i].unknown &= low_bits(16);
	}
}

static void move_mask(struct ahead_machine *m, const struct ahead_insn *in)
{
	put(m, in, 0, get(m, in, 1) & low_bytes(in->variant));
}

static void test_masks(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t all = low_bytes(in->variant), either = (get(m, in, 0) | get(m, in, 1)) & all;

	put_flags(m, STATUS_FLAGS, (either ? 0 : ZF) | (either == all ? CF : 0), 0);
}

#define LOGIC(name, handler, operation)                           \
	MODEL_V(P##name, handler, LANES(operation, 3)),           \
		MODEL_V(name##PS, handler, LANES(operation, 3)),  \
		MODEL_V(name##PD, handler, LANES(operation, 3)),  \
		MODEL(VP##name##D, handler, LANES(operation, 3)), \
		MODEL(VP##name##Q, handler, LANES(operation, 3))
#define SIZES(model, name, handler, operation)                \
	model(name##B, handler, LANES(operation, 0)),         \
		model(name##W, handler, LANES(operation, 1)), \
		model(name##D, handler, LANES(operation, 2)), \
		model(name##Q, handler, LANES(operation, 3))

const struct ahead_model tc_ahead_vectors[] = {
	MODEL_V(MOVAPS, move, 0),
	MODEL_V(MOVAPD, move, 0),
	MODEL_V(MOVUPS, move, 0),
	MODEL_V(MOVUPD, move, 0),
	MODEL_V(MOVDQA, move, 0),
	MODEL_V(MOVDQU, move, 0),
	MODEL(VMOVDQA32, move, 0),
	MODEL(VMOVDQA64, move, 0),
	MODEL(VMOVDQU8, move, 0),
	MODEL(VMOVDQU32, move, 0),
	MODEL(VMOVDQU64, move, 0),
	MODEL_V(MOVD, move, 4),
	MODEL_V(MOVQ, move, 8),
	MODEL_V(MOVSS, move_scalar, 4),
	MODEL_V(MOVSD, move_scalar, 8),
	MODEL_V(MOVLPS, move_half, 0),
	MODEL_V(MOVLPD, move_half, 0),
	MODEL_V(MOVHPS, move_half, 1),
	MODEL_V(MOVHPD, move_half, 1),
	MODEL_V(MOVLHPS, move_half, 1),
	MODEL_V(MOVHLPS, move_half, 2),
	MODEL(VPBROADCASTB, broadcast, 1),
	MODEL(VPBROADCASTD, broadcast, 4),
	MODEL(VPBROADCASTQ, broadcast, 8),
	MODEL_V(PUNPCKLBW, unpack, LANES(0, 0)),
	MODEL_V(PUNPCKLWD, unpack, LANES(0, 1)),
	MODEL_V(PUNPCKLDQ, unpack, LANES(0, 2)),
	MODEL_V(PUNPCKLQDQ, unpack, LANES(0, 3)),
	MODEL_V(UNPCKLPD, unpack, LANES(0, 3)),
	MODEL_V(PUNPCKHQDQ, unpack, LANES(8, 3)),
	MODEL_V(UNPCKHPD, unpack, LANES(8, 3)),
	MODEL_V(PSHUFD, shuffle, 4),
	MODEL_V(PSHUFLW, shuffle, 2),
	LOGIC(AND, each_element, AND),
	LOGIC(ANDN, cancelling, AND_NOT),
	LOGIC(OR, each_element, OR),
	LOGIC(XOR, cancelling, XOR),
	SIZES(MODEL_V, PADD, each_element, ADD),
	SIZES(MODEL_V, PSUB, cancelling, SUBTRACT),
	SIZES(MODEL, PCMPEQ, cancelling, EQUAL),
	SIZES(MODEL_MASKED, VPCMPEQ, cancelling, EQUAL),
	SIZES(MODEL_V, PCMPGT, cancelling, GREATER),
	SIZES(MODEL_MASKED, VPCMP, each_element, PREDICATE),
	SIZES(MODEL_MASKED, VPTESTM, each_element, TEST),
	SIZES(MODEL_MASKED, VPTESTNM, each_element, TEST_NOT),
	MODEL_V(PMINUB, each_element, LANES(MINIMUM, 0)),
	MODEL_V(PMOVMSKB, gather_signs, 1),
	MODEL_V(MOVMSKPS, gather_signs, 4),
	MODEL_V(MOVMSKPD, gather_signs, 8),
	MODEL(VZEROUPPER, zero_upper, 0),
	MODEL(KMOVD, move_mask, 4),
	MODEL(KMOVQ, move_mask, 8),
	MODEL(KORTESTD, test_masks, 4),
	MODEL(KORTESTQ, test_masks, 8),
	{},
};
