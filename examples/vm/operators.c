// SPDX-License-Identifier: MIT
/* Arithmetic and comparison: the generic path, and versions for two ints and for two floats. */
#include <math.h>
#include <string.h>

#include "vm.h"

const char *const op_names[NR_OPS] = { "+", "-", "*", "/", "%", "<", "=" };

static inline struct value integer(int64_t n)
{
	return (struct value){ INT, .integer = n };
}

static inline struct value real(double x)
{
	return (struct value){ FLOAT, .real = x };
}

static inline struct value on_ints(const struct node *node, enum op op, int64_t a, int64_t b)
{
	int64_t n;

	switch (op) {
	case ADD:
		if (__builtin_add_overflow(a, b, &n))
			break;
		return integer(n);
	case SUB:
		if (__builtin_sub_overflow(a, b, &n))
			break;
		return integer(n);
	case MUL:
		if (__builtin_mul_overflow(a, b, &n))
			break;
		return integer(n);
	case DIV:
	case MOD:
		if (!b)
			fail(node->line, "division by zero");
		if (a == INT64_MIN && b == -1)
			break;
		return integer(op == DIV ? a / b : a % b);
	default:
		return integer(op == LESS ? a < b : a == b);
	}
	fail(node->line, "integer overflow");
}

static inline struct value on_floats(enum op op, double a, double b)
{
	switch (op) {
	case ADD:
		return real(a + b);
	case SUB:
		return real(a - b);
	case MUL:
		return real(a * b);
	case DIV:
		return real(a / b);
	case MOD:
		return real(fmod(a, b));
	default:
		return integer(op == LESS ? a < b : a == b);
	}
}

static bool is_number(struct value value)
{
	return value.type == INT || value.type == FLOAT;
}

static double to_float(struct value value)
{
	return value.type == INT ? (double)value.integer : value.real;
}

static struct value on_others(const struct node *node, struct value a, struct value b)
{
	if (a.type == STRING && b.type == STRING) {
		if (node->op == LESS || node->op == EQUAL)
			return on_ints(node, node->op, strcmp(a.string, b.string), 0);
		if (node->op == ADD) {
			char *sum = allocate(node->line, strlen(a.string) + strlen(b.string) + 1);

			stpcpy(stpcpy(sum, a.string), b.string);
			return (struct value){ STRING, .string = sum };
		}
	}
	if (node->op == EQUAL)
		return integer(a.type == b.type && (a.type == NIL || a.object == b.object));
	fail(node->line, "cannot apply %s to %s and %s", op_names[node->op], type_names[a.type],
	     type_names[b.type]);
}

static inline struct value generic(const struct node *node, struct value a, struct value b)
{
	if (a.type == INT && b.type == INT)
		return on_ints(node, node->op, a.integer, b.integer);
	if (is_number(a) && is_number(b))
		return on_floats(node->op, to_float(a), to_float(b));
	return on_others(node, a, b);
}

struct value eval_operator(struct node *node, struct value *locals)
{
	struct value a = eval(node->args[0], locals);
	struct value b = eval(node->args[1], locals);

	if (node->site)
		tracecore_feedback_types(node->site, vm.type_ids[a.type], vm.type_ids[b.type]);
	return generic(node, a, b);
}

static __attribute__((noinline)) struct value miss(const struct node *node, struct value a,
						   struct value b)
{
	vm.nr_misses++;
	return generic(node, a, b);
}

/* With the operator a constant, only a guard and the operation itself are left. */
#define SPECIALISED(name, guarded, result)                                \
	static struct value name(struct node *node, struct value *locals) \
	{                                                                 \
		struct value a = eval(node->args[0], locals);             \
		struct value b = eval(node->args[1], locals);             \
                                                                          \
		if (a.type != (guarded) || b.type != (guarded))           \
			return miss(node, a, b);                          \
		return result;                                            \
	}
#define EACH_OP(X) X(ADD) X(SUB) X(MUL) X(DIV) X(MOD) X(LESS) X(EQUAL)
#define DEFINE(op)                                                           \
	SPECIALISED(ints_##op, INT, on_ints(node, op, a.integer, b.integer)) \
	SPECIALISED(floats_##op, FLOAT, on_floats(op, a.real, b.real))
#define INTS(op) [op] = ints_##op,
#define FLOATS(op) [op] = floats_##op,

EACH_OP(DEFINE)
eval_fn *const eval_ints[NR_OPS] = { EACH_OP(INTS) };
eval_fn *const eval_floats[NR_OPS] = { EACH_OP(FLOATS) };
