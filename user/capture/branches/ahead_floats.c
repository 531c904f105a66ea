// SPDX-License-Identifier: MIT
/* Scalar floating point. This CPU does the arithmetic, so even a NaN's bits are the thread's. */
#include <emmintrin.h>
#include <string.h>

#include "capture/branches/ahead_machine.h"

enum {
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	MINIMUM,
	MAXIMUM,
	ROOT,
	RESIZE
};

/* A variant is an operation, with this bit if it works on doubles. */
#define DOUBLE 0x80u

static uint32_t float_size(const struct ahead_insn *in)
{
	return in->variant & DOUBLE ? 8 : 4;
}

static __m128d low_float(struct ahead_machine *m, const struct ahead_bytes *value, uint32_t size)
{
	tc_ahead_need_vectors(m);
	m->tainted |= (value->unknown & low_bits(size)) || !m->default_rounding;
	return _mm_castsi128_pd(_mm_cvtsi64_si128((int64_t)value->quad[0]));
}

/* Widening is exact, so comparisons and truncations need only work on doubles. */
static double as_double(struct ahead_machine *m, const struct ahead_bytes *value, uint32_t size)
{
	__m128d x = low_float(m, value, size);

	return size == 8 ? x[0] : _mm_castpd_ps(x)[0];
}

/* In assembly, since a compiler may swap operands, which changes which NaN survives. */
#define BOTH(operation, single, twice)                        \
	case operation:                                       \
		__asm__(single " %1, %0" : "+x"(x) : "x"(y)); \
		break;                                        \
	case (operation) | DOUBLE:                            \
		__asm__(twice " %1, %0" : "+x"(x) : "x"(y));  \
		break

static __m128d compute(uint32_t variant, __m128d x, __m128d y)
{
	switch (variant) {
		BOTH(ADD, "addss", "addsd");
		BOTH(SUBTRACT, "subss", "subsd");
		BOTH(MULTIPLY, "mulss", "mulsd");
		BOTH(DIVIDE, "divss", "divsd");
		BOTH(MINIMUM, "minss", "minsd");
		BOTH(MAXIMUM, "maxss", "maxsd");
		BOTH(ROOT, "sqrtss", "sqrtsd");
		BOTH(RESIZE, "cvtsd2ss", "cvtss2sd");
	default:
		break;
	}
	return x;
}

static void finish(struct ahead_machine *m, const struct ahead_insn *in, struct ahead_bytes *rest,
		   const void *low)
{
	uint32_t size = float_size(in);

	memcpy(rest->byte, low, size);
	rest->unknown = (rest->unknown & ~low_bits(size)) | (m->tainted ? low_bits(size) : 0);
	tc_ahead_put_vector(m, in, rest);
}

static void arithmetic(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t operation = in->variant & ~DOUBLE, size = float_size(in);
	struct ahead_bytes a, b;
	__m128d x, y;

	tc_ahead_get_sources(m, in, &a, &b);
	y = low_float(m, &b, operation == RESIZE ? 12 - size : size);
	x = compute(in->variant, operation >= ROOT ? y : low_float(m, &a, size), y);
	finish(m, in, &a, &x);
}

static void from_integer(struct ahead_machine *m, const struct ahead_insn *in)
{
	uint32_t last = in->nr_operands - 1;
	int64_t value = sign_extend(get(m, in, last), in->op[last].size);
	double twice = (double)value;
	float single = (float)value;
	struct ahead_bytes rest;

	tc_ahead_get_vector(m, in, last - 1, &rest);
	m->tainted |= !m->default_rounding;
	finish(m, in, &rest, in->variant & DOUBLE ? (void *)&twice : &single);
}

static void to_integer(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes value;
	__m128d x;

	tc_ahead_get_vector(m, in, 1, &value);
	x = _mm_set_sd(as_double(m, &value, float_size(in)));
	put(m, in, 0, in->op[0].size == 8 ? _mm_cvttsd_si64(x) : _mm_cvttsd_si32(x));
}

/* Gives the flags as COMISD sets them. */
static uint32_t order(struct ahead_machine *m, const struct ahead_insn *in, struct ahead_bytes *a)
{
	struct ahead_bytes b;
	double x, y;

	tc_ahead_get_sources(m, in, a, &b);
	x = as_double(m, a, float_size(in));
	y = as_double(m, &b, float_size(in));
	if (__builtin_isunordered(x, y))
		return ZF | PF | CF;
	return (x == y ? ZF : 0) | (x < y ? CF : 0);
}

static void compare_to_flags(struct ahead_machine *m, const struct ahead_insn *in)
{
	struct ahead_bytes a;

	put_flags(m, STATUS_FLAGS, order(m, in, &a), 0);
}

static void compare_to_mask(struct ahead_machine *m, const struct ahead_insn *in)
{
	static const uint32_t any_of[] = { ZF, CF, CF | ZF, 0 };
	struct ahead_bytes a;
	uint32_t flags;
	uint64_t mask;
	bool holds;

	if (in->op[0].kind != KIND_VECTOR) {
		tc_ahead_unmodelled(m, in);
		return;
	}
	flags = order(m, in, &a);
	if (flags & PF)
		holds = ((in->number & 3) == 3) != (in->vex && (in->number & 8));
	else
		holds = flags & any_of[in->number & 3];
	mask = holds != (in->number >> 2 & 1) ? UINT64_MAX : 0;
	finish(m, in, &a, &mask);
}

#define FLOATS(name, handler, operation) \
	MODEL_V(name##SS, handler, operation), MODEL_V(name##SD, handler, (operation) | DOUBLE)

const struct ahead_model tc_ahead_floats[] = {
	FLOATS(ADD, arithmetic, ADD),
	FLOATS(SUB, arithmetic, SUBTRACT),
	FLOATS(MUL, arithmetic, MULTIPLY),
	FLOATS(DIV, arithmetic, DIVIDE),
	FLOATS(MIN, arithmetic, MINIMUM),
	FLOATS(MAX, arithmetic, MAXIMUM),
	FLOATS(SQRT, arithmetic, ROOT),
	MODEL_V(CVTSD2SS, arithmetic, RESIZE),
	MODEL_V(CVTSS2SD, arithmetic, RESIZE | DOUBLE),
	FLOATS(CVTSI2, from_integer, 0),
	MODEL_V(CVTTSS2SI, to_integer, 0),
	MODEL_V(CVTTSD2SI, to_integer, DOUBLE),
	FLOATS(COMI, compare_to_flags, 0),
	FLOATS(UCOMI, compare_to_flags, 0),
	FLOATS(CMP, compare_to_mask, 0),
	{},
};
