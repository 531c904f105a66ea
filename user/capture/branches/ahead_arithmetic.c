// SPDX-License-Identifier: MIT
/* Integer arithmetic and logic. */
#include "capture/branches/ahead_machine.h"

enum {
	WITH_CARRY = 1,
	FLAGS_ONLY = 2,
	SIGNED = 4
};

static uint32_t sum_flags(uint64_t a, uint64_t b, uint64_t sum, uint32_t size)
{
	return carry_flags(sum, (a & b) | ((a | b) & ~sum), size);
}

static void add(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0), b = get(m, in, 1);
	uint64_t sum = a + b + get_flags(m, in->variant & WITH_CARRY ? CF : 0);

	put_flags(m, STATUS_FLAGS, sum_flags(a, b, sum, in->size), 0);
	put(m, in, 0, sum);
}

static void subtract(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0), b = get(m, in, 1), difference;

	if (m->tainted && same_register(&in->op[0], &in->op[1]))
		m->tainted = false;
	difference = a - b - get_flags(m, in->variant & WITH_CARRY ? CF : 0);
	put_flags(m, STATUS_FLAGS, difference_flags(a, b, difference, in->size), 0);
	if (!(in->variant & FLAGS_ONLY))
		put(m, in, 0, difference);
}

static void increment(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0);

	put_flags(m, STATUS_FLAGS & ~CF, sum_flags(a, 1, a + 1, in->size), 0);
	put(m, in, 0, a + 1);
}

static void decrement(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0);

	put_flags(m, STATUS_FLAGS & ~CF, difference_flags(a, 1, a - 1, in->size), 0);
	put(m, in, 0, a - 1);
}

static void negate(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0);

	put_flags(m, STATUS_FLAGS, difference_flags(0, a, -a, in->size), 0);
	put(m, in, 0, -a);
}

static inline void finish_logic(struct ahead_machine *m, const struct ahead_insn *in,
				uint64_t result)
{
	put_flags(m, STATUS_FLAGS, result_flags(result, in->size), AF);
	if (!(in->variant & FLAGS_ONLY))
		put(m, in, 0, result);
}

static void logic_and(struct ahead_machine *m, const struct ahead_insn *in)
{
	finish_logic(m, in, get(m, in, 0) & get(m, in, 1));
}

static void logic_or(struct ahead_machine *m, const struct ahead_insn *in)
{
	finish_logic(m, in, get(m, in, 0) | get(m, in, 1));
}

static void logic_xor(struct ahead_machine *m, const struct ahead_insn *in)
{
	finish_logic(m, in,
		     same_register(&in->op[0], &in->op[1]) ? 0 : get(m, in, 0) ^ get(m, in, 1));
}

static void logic_not(struct ahead_machine *m, const struct ahead_insn *in)
{
	put(m, in, 0, ~get(m, in, 0));
}

static void exchange_add(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0), b = get(m, in, 1);

	put_flags(m, STATUS_FLAGS, sum_flags(a, b, a + b, in->size), 0);
	put(m, in, 0, a + b);
	if (!same_register(&in->op[0], &in->op[1]))
		put(m, in, 1, a);
}

static void compare_exchange(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t expected = get_scalar(m, AX, in->size), found = get(m, in, 0);

	if (m->tainted || in->op[0].kind != KIND_MEMORY) {
		tc_ahead_unmodelled(m, in);
		m->unknown[AX] = UINT64_MAX;
		return;
	}
	put_flags(m, STATUS_FLAGS, difference_flags(expected, found, expected - found, in->size),
		  0);
	if (expected == found)
		put(m, in, 0, get(m, in, 1));
	else
		put_scalar(m, AX, in->size, found);
}

/* Writes AL and AH, or the accumulator and the data register. */
static void put_pair(struct ahead_machine *m, uint32_t size, uint64_t low, uint64_t high)
{
	if (size == 1) {
		put_scalar(m, AX, 2, (low & 0xff) | high << 8);
		return;
	}
	put_scalar(m, AX, size, low);
	put_scalar(m, DX, size, high);
}

static void multiply(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t size = in->size, last = in->nr_operands - 1;
	uint64_t a = last ? get(m, in, last - 1) : get_scalar(m, AX, size), b = get(m, in, last);
	__uint128_t product = (__uint128_t)a * b;
	bool overflow = product >> 8 * size;

	if (in->variant & SIGNED) {
		product = (__int128_t)sign_extend(a, size) * sign_extend(b, size);
		overflow = (__int128_t)product != sign_extend(product, size);
	}
	put_flags(m, CF | OF, overflow ? CF | OF : 0, SF | ZF | AF | PF);
	if (last)
		put(m, in, 0, product);
	else
		put_pair(m, size, product, product >> 8 * size);
}

static void multiply_flagless(struct ahead_machine *m, const struct ahead_insn *in)
{
	__uint128_t product = (__uint128_t)get_scalar(m, DX, in->size) * get(m, in, 2);

	put(m, in, 1, product);
	put(m, in, 0, product >> 8 * in->size);
}

/* Works on magnitudes, so that no input can make this process trap. */
static void divide(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t size = in->size;
	uint64_t divisor = get(m, in, 0), limit = low_bytes(size), remainder;
	uint64_t high = size == 1 ? get_scalar(m, AX, 2) >> 8 : get_scalar(m, DX, size);
	bool is_signed = in->variant & SIGNED;
	bool negative = is_signed && sign_of(high, size);
	bool opposite = is_signed && negative != sign_of(divisor, size);
	__uint128_t dividend = negative ? (uint64_t)sign_extend(high, size) : high, quotient;

	dividend = dividend << 8 * size | get_scalar(m, AX, size);
	if (negative)
		dividend = -(dividend | ~(__uint128_t)0 << (16 * size - 1));
	if (is_signed) {
		limit = limit / 2 + opposite;
		if (sign_of(divisor, size))
			divisor = -divisor & low_bytes(size);
	}
	quotient = divisor ? dividend / divisor : 0;
	remainder = dividend - quotient * divisor;
	m->ended |= !m->tainted && (!divisor || quotient > limit);
	put_pair(m, size, opposite ? -quotient : quotient, negative ? -remainder : remainder);
	put_flags(m, 0, 0, STATUS_FLAGS);
}

const struct ahead_model tc_ahead_arithmetic[] = {
	MODEL(ADD, add, 0),
	MODEL(ADC, add, WITH_CARRY),
	MODEL(SUB, subtract, 0),
	MODEL(SBB, subtract, WITH_CARRY),
	MODEL(CMP, subtract, FLAGS_ONLY),
	MODEL(INC, increment, 0),
	MODEL(DEC, decrement, 0),
	MODEL(NEG, negate, 0),
	MODEL(AND, logic_and, 0),
	MODEL(TEST, logic_and, FLAGS_ONLY),
	MODEL(OR, logic_or, 0),
	MODEL(XOR, logic_xor, 0),
	MODEL(NOT, logic_not, 0),
	MODEL(XADD, exchange_add, 0),
	MODEL(CMPXCHG, compare_exchange, 0),
	MODEL(MUL, multiply, 0),
	MODEL(IMUL, multiply, SIGNED),
	MODEL(MULX, multiply_flagless, 0),
	MODEL(DIV, divide, 0),
	MODEL(IDIV, divide, SIGNED),
	{},
};
