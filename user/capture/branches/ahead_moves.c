// SPDX-License-Identifier: MIT
/* Instructions that move data or control: copies, the stack, conditions, branches and strings. */
#include "capture/branches/ahead_machine.h"

#define LONGEST_REPEAT 8192u

enum string_op {
	STRING_COPY,
	STRING_FILL,
	STRING_LOAD,
	STRING_COMPARE,
	STRING_SCAN
};

static void move(struct ahead_machine *m, const struct ahead_insn *in)
{
	put(m, in, 0, get(m, in, 1));
}

static void move_signed(struct ahead_machine *m, const struct ahead_insn *in)
{
	put(m, in, 0, sign_extend(get(m, in, 1), in->op[1].size));
}

static void move_swapped(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, in->nr_operands - 1);

	m->tainted |= in->nr_operands == 1 && in->size == 2; /* undefined */
	put(m, in, 0, __builtin_bswap64(value) >> (64 - 8 * in->size));
}

static void load_address(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t address;

	m->tainted = !locate(m, in, &address);
	put(m, in, 0, address);
}

static void exchange(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t a = get(m, in, 0), b = get(m, in, 1);

	put(m, in, 0, b);
	put(m, in, 1, a);
}

static void widen_accumulator(struct ahead_machine *m, const struct ahead_insn *in)
{
	put_scalar(m, AX, in->size, sign_extend(get_scalar(m, AX, in->size / 2), in->size / 2));
}

static void spread_sign(struct ahead_machine *m, const struct ahead_insn *in)
{
	put_scalar(m, DX, in->size,
		   sign_of(get_scalar(m, AX, in->size), in->size) ? UINT64_MAX : 0);
}

static void push_value(struct ahead_machine *m, uint32_t size, uint64_t value)
{
	m->ended |= m->unknown[SP] != 0;
	m->scalar[SP] -= size;
	tc_ahead_store(m, m->scalar[SP], size, value);
}

static uint64_t pop_value(struct ahead_machine *m, uint32_t size)
{
	m->ended |= m->unknown[SP] != 0;
	m->scalar[SP] += size;
	return tc_ahead_load(m, m->scalar[SP] - size, size);
}

static void push(struct ahead_machine *m, const struct ahead_insn *in)
{
	push_value(m, in->size, get(m, in, 0));
}

static void pop(struct ahead_machine *m, const struct ahead_insn *in)
{
	put(m, in, 0, pop_value(m, in->size));
}

static void leave(struct ahead_machine *m, const struct ahead_insn *in)
{
	put_scalar(m, SP, 8, get_scalar(m, BP, 8));
	put_scalar(m, BP, in->size, pop_value(m, in->size));
}

/* @code is the CPU's: a test in bits 1 to 3, which bit 0 negates. */
static inline bool holds(struct ahead_machine *m, uint32_t code)
{
	static const uint32_t any_of[] = { OF, CF, ZF, CF | ZF, SF, PF, 0, ZF };
	bool result = get_flags(m, any_of[code / 2]);

	if (code >= 12)
		result |= !get_flags(m, SF) != !get_flags(m, OF);
	return result != (code & 1);
}

static void set_if(struct ahead_machine *m, const struct ahead_insn *in)
{
	put(m, in, 0, holds(m, in->variant));
}

static void move_if(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t value = get(m, in, 1);
	bool source_unknown = m->tainted;

	m->tainted = false;
	if (holds(m, in->variant))
		m->tainted |= source_unknown;
	else
		value = get(m, in, 0);
	put(m, in, 0, value);
}

static void go_to(struct ahead_machine *m, uint64_t target)
{
	m->ended |= m->tainted;
	m->ip = target;
	m->jumped = true;
}

static void jump(struct ahead_machine *m, const struct ahead_insn *in)
{
	go_to(m, get(m, in, 0));
}

static void jump_if(struct ahead_machine *m, const struct ahead_insn *in)
{
	if (holds(m, in->variant) && in->number != m->ip)
		go_to(m, in->number);
	m->ended |= m->tainted;
}

static void jump_if_no_count(struct ahead_machine *m, const struct ahead_insn *in)
{
	if (!get_scalar(m, CX, in->variant) && in->number != m->ip)
		go_to(m, in->number);
	m->ended |= m->tainted;
}

static void call(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint64_t target = get(m, in, 0);

	push_value(m, 8, m->ip);
	go_to(m, target);
}

static void return_near(struct ahead_machine *m, const struct ahead_insn *in)
{
	go_to(m, pop_value(m, 8));
	m->scalar[SP] += in->number;
}

static void set_direction(struct ahead_machine *m, const struct ahead_insn *in)
{
	put_flags(m, DF, in->variant ? DF : 0, 0);
}

/* The address in @reg, which moves on to the next element. */
static uint64_t advance(struct ahead_machine *m, uint32_t reg, uint32_t size)
{
	uint64_t address = m->scalar[reg];

	m->ended |= m->unknown[reg] || (m->unknown_flags & DF);
	m->scalar[reg] += m->flags & DF ? -(uint64_t)size : size;
	return address;
}

/* Returns whether a repeat may go on. */
static bool string_element(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t size = in->size;
	uint64_t a, b;

	m->tainted = false;
	if (in->variant == STRING_FILL || in->variant == STRING_SCAN)
		a = get_scalar(m, AX, size);
	else
		a = tc_ahead_load(m, advance(m, SI, size), size);

	if (in->variant == STRING_LOAD) {
		put_scalar(m, AX, size, a);
		return true;
	}
	if (in->variant == STRING_COPY || in->variant == STRING_FILL) {
		tc_ahead_store(m, advance(m, DI, size), size, a);
		return true;
	}
	b = tc_ahead_load(m, advance(m, DI, size), size);
	put_flags(m, STATUS_FLAGS, difference_flags(a, b, a - b, size), 0);
	m->ended |= m->tainted;
	return (a == b) == (in->repeat == REPEAT_WHILE_EQUAL);
}

static void string(struct ahead_machine *m, const struct ahead_insn *in)
{
	if (!in->repeat) {
		string_element(m, in);
		return;
	}
	m->ended |= m->unknown[CX] != 0;
	for (uint32_t done = 0; m->scalar[CX] && !m->ended; done++) {
		m->ended = done == LONGEST_REPEAT;
		m->scalar[CX]--;
		if (!string_element(m, in))
			break;
	}
}

#define CONDITION(name, code)                                          \
	MODEL(J##name, jump_if, code), MODEL(SET##name, set_if, code), \
		MODEL(CMOV##name, move_if, code)
#define STRING(name, op)                                                                    \
	MODEL(name##B, string, op), MODEL(name##W, string, op), MODEL(name##D, string, op), \
		MODEL(name##Q, string, op)

const struct ahead_model tc_ahead_moves[] = {
	MODEL(MOV, move, 0),
	MODEL(MOVZX, move, 0),
	MODEL(MOVNTI, move, 0),
	MODEL(MOVSX, move_signed, 0),
	MODEL(MOVSXD, move_signed, 0),
	MODEL(MOVBE, move_swapped, 0),
	MODEL(BSWAP, move_swapped, 0),
	MODEL(LEA, load_address, 0),
	MODEL(XCHG, exchange, 0),
	MODEL(CBW, widen_accumulator, 0),
	MODEL(CWDE, widen_accumulator, 0),
	MODEL(CDQE, widen_accumulator, 0),
	MODEL(CWD, spread_sign, 0),
	MODEL(CDQ, spread_sign, 0),
	MODEL(CQO, spread_sign, 0),
	MODEL(PUSH, push, 0),
	MODEL(POP, pop, 0),
	MODEL(LEAVE, leave, 0),
	MODEL(JMP, jump, 0),
	MODEL(CALL, call, 0),
	MODEL(RET, return_near, 0),
	MODEL(JECXZ, jump_if_no_count, 4),
	MODEL(JRCXZ, jump_if_no_count, 8),
	CONDITION(O, 0),
	CONDITION(NO, 1),
	CONDITION(B, 2),
	CONDITION(NB, 3),
	CONDITION(Z, 4),
	CONDITION(NZ, 5),
	CONDITION(BE, 6),
	CONDITION(NBE, 7),
	CONDITION(S, 8),
	CONDITION(NS, 9),
	CONDITION(P, 10),
	CONDITION(NP, 11),
	CONDITION(L, 12),
	CONDITION(NL, 13),
	CONDITION(LE, 14),
	CONDITION(NLE, 15),
	MODEL(CLD, set_direction, 0),
	MODEL(STD, set_direction, 1),
	STRING(MOVS, STRING_COPY),
	STRING(STOS, STRING_FILL),
	STRING(LODS, STRING_LOAD),
	STRING(CMPS, STRING_COMPARE),
	STRING(SCAS, STRING_SCAN),
	{},
};
