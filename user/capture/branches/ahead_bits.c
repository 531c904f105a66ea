// SPDX-License-Identifier: MIT
/* Shifts, rotations, bit tests and counts, and BMI. */
#include "capture/branches/ahead_machine.h"

enum {
	LEFT,
	RIGHT,
	RIGHT_SIGNED,
	ROTATE_LEFT,
	ROTATE_RIGHT,
	DOUBLE_LEFT,
	DOUBLE_RIGHT
};
enum {
	BIT_KEEP,
	BIT_SET,
	BIT_CLEAR,
	BIT_FLIP
};
enum {
	LOWEST_CLEAR,
	LOWEST_ISOLATE,
	LOWEST_MASK
};

/* @fill gives the bits that a double shift brings in. */
static uint64_t shifted(uint32_t how, uint64_t value, uint64_t fill, uint32_t count, uint32_t size)
{
	uint32_t bits = 8 * size;

	if (how == LEFT)
		return value << count;
	if (how == RIGHT)
		return value >> count;
	if (how == RIGHT_SIGNED)
		return sign_extend(value, size) >> count;
	count &= bits - 1;
	if (!count)
		return value;
	if (how == ROTATE_LEFT || how == DOUBLE_LEFT)
		return value << count | fill >> (bits - count);
	return value >> count | fill << (bits - count);
}

static uint32_t shift_count(struct ahead_machine *m, const struct ahead_insn *in)
{
	return get(m, in, in->nr_operands - 1) & (in->size == 8 ? 63 : 31);
}

static void shift(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t how = in->variant, size = in->size, count = shift_count(m, in), flags;
	bool still = !count && !m->tainted, carry;
	uint64_t value = get(m, in, 0), fill = how >= DOUBLE_LEFT ? get(m, in, 1) : value;
	uint64_t result = shifted(how, value, fill, count, size);
	uint32_t undefined = count == 1 ? 0 : OF;

	m->tainted |= how >= DOUBLE_LEFT && count >= 8 * size;
	put(m, in, 0, result);
	if (still)
		return;
	flags = sign_of(result ^ value, size) ? OF : 0;
	if (how == ROTATE_LEFT || how == ROTATE_RIGHT) {
		carry = how == ROTATE_LEFT ? result & 1 : sign_of(result, size);
		put_flags(m, CF | OF, flags | carry, undefined);
		return;
	}
	if (how == LEFT || how == DOUBLE_LEFT)
		carry = sign_of(value << ((count - 1) & 63), size);
	else
		carry = value >> ((count - 1) & 63) & 1;
	put_flags(m, STATUS_FLAGS, flags | carry | result_flags(result, size),
		  undefined | AF | (count >= 8 * size ? CF : 0));
}

static void shift_flagless(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1);

	put(m, in, 0, shifted(in->variant, value, value, shift_count(m, in), in->size));
}

static void test_bit(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t number = get(m, in, 1), bit = 1ull << (number & (8 * in->size - 1)), value;
	struct ahead_insn moved;

	/* A register's bit number reaches beyond a memory operand. */
	if (in->op[0].kind == KIND_MEMORY && in->op[1].kind != KIND_NUMBER) {
		m->ended |= m->tainted;
		moved = *in;
		moved.displacement += (sign_extend(number, in->size) >> 3) & -(int64_t)in->size;
		in = &moved;
	}
	value = get(m, in, 0);
	put_flags(m, CF, value & bit ? CF : 0, OF | SF | AF | PF);
	if (in->variant == BIT_FLIP)
		put(m, in, 0, value ^ bit);
	else if (in->variant != BIT_KEEP)
		put(m, in, 0, in->variant == BIT_SET ? value | bit : value & ~bit);
}

static void scan_bits(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1);

	put_flags(m, ZF, value ? 0 : ZF, STATUS_FLAGS & ~ZF);
	if (!value || m->tainted)
		m->unknown[in->op[0].reg] = UINT64_MAX;
	else
		put(m, in, 0,
		    in->variant == LEFT ? 63 - __builtin_clzll(value) : __builtin_ctzll(value));
}

static void count_zeros(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t bits = 8 * in->size, count = bits;
	uint64_t value;

	/* A CPU without these instructions runs their encodings as BSR and BSF. */
	if (!__builtin_cpu_supports("bmi")) {
		tc_ahead_unmodelled(m, in);
		return;
	}
	value = get(m, in, 1);
	if (value)
		count = in->variant == LEFT ? __builtin_clzll(value << (64 - bits)) :
					      __builtin_ctzll(value);
	put_flags(m, CF | ZF, (value ? 0 : CF) | (count ? 0 : ZF), OF | SF | AF | PF);
	put(m, in, 0, count);
}

static void count_ones(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1);

	put_flags(m, STATUS_FLAGS, value ? 0 : ZF, 0);
	put(m, in, 0, __builtin_popcountll(value));
}

static void finish_bmi(struct ahead_machine *m, const struct ahead_insn *in, uint64_t result,
		       bool carry)
{
	put_flags(m, STATUS_FLAGS, result_flags(result, in->size) | carry, AF | PF);
	put(m, in, 0, result);
}

static void and_not(struct ahead_machine *m, const struct ahead_insn *in)
{
	finish_bmi(m, in, ~get(m, in, 1) & get(m, in, 2), false);
}

static void lowest_bit(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1);

	if (in->variant == LOWEST_ISOLATE)
		finish_bmi(m, in, value & -value, value);
	else
		finish_bmi(m, in,
			   in->variant == LOWEST_MASK ? value ^ (value - 1) : value & (value - 1),
			   !value);
}

static uint64_t keep_low(uint64_t value, uint8_t count)
{
	return count < 64 ? value & ((1ull << count) - 1) : value;
}

static void zero_high_bits(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint8_t count = get(m, in, 2);

	finish_bmi(m, in, keep_low(get(m, in, 1), count), count >= 8 * in->size);
}

static void extract_field(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1), control = get(m, in, 2);
	uint8_t start = control;

	finish_bmi(m, in, start < 64 ? keep_low(value >> start, control >> 8) : 0, false);
	m->unknown_flags |= SF;
}

/* PDEP moves bits left, and PEXT right. */
static void move_bits(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1), result = 0;

	for (uint64_t mask = get(m, in, 2), packed = 1; mask; mask &= mask - 1, packed <<= 1) {
		uint64_t spread = mask & -mask;

		if (value & (in->variant == LEFT ? packed : spread))
			result |= in->variant == LEFT ? spread : packed;
	}
	put(m, in, 0, result);
}

const struct ahead_model tc_ahead_bits[] = {
	MODEL(SHL, shift, LEFT),
	MODEL(SHR, shift, RIGHT),
	MODEL(SAR, shift, RIGHT_SIGNED),
	MODEL(ROL, shift, ROTATE_LEFT),
	MODEL(ROR, shift, ROTATE_RIGHT),
	MODEL(SHLD, shift, DOUBLE_LEFT),
	MODEL(SHRD, shift, DOUBLE_RIGHT),
	MODEL(SHLX, shift_flagless, LEFT),
	MODEL(SHRX, shift_flagless, RIGHT),
	MODEL(SARX, shift_flagless, RIGHT_SIGNED),
	MODEL(RORX, shift_flagless, ROTATE_RIGHT),
	MODEL(BT, test_bit, BIT_KEEP),
	MODEL(BTS, test_bit, BIT_SET),
	MODEL(BTR, test_bit, BIT_CLEAR),
	MODEL(BTC, test_bit, BIT_FLIP),
	MODEL(BSR, scan_bits, LEFT),
	MODEL(BSF, scan_bits, RIGHT),
	MODEL(LZCNT, count_zeros, LEFT),
	MODEL(TZCNT, count_zeros, RIGHT),
	MODEL(POPCNT, count_ones, 0),
	MODEL(ANDN, and_not, 0),
	MODEL(BLSR, lowest_bit, LOWEST_CLEAR),
	MODEL(BLSI, lowest_bit, LOWEST_ISOLATE),
	MODEL(BLSMSK, lowest_bit, LOWEST_MASK),
	MODEL(BZHI, zero_high_bits, 0),
	MODEL(BEXTR, extract_field, 0),
	MODEL(PDEP, move_bits, LEFT),
	MODEL(PEXT, move_bits, RIGHT),
	{},
};
