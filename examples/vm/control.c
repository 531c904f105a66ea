// SPDX-License-Identifier: MIT
/* Variables, control flow, printing and calls. */
#include <inttypes.h>
#include <tracecore/tracecore.h>

#include "vm.h"

#define MAX_CALL_DEPTH 1000

static const struct value nil;

struct value eval_constant(struct node *node, struct value *locals)
{
	(void)locals;
	return node->constant;
}

struct value eval_local(struct node *node, struct value *locals)
{
	return locals[node->local];
}

struct value eval_let(struct node *node, struct value *locals)
{
	return locals[node->local] = eval(node->args[0], locals);
}

struct value eval_do(struct node *node, struct value *locals)
{
	struct value last = nil;

	for (size_t i = 0; i < node->nr_args; i++)
		last = eval(node->args[i], locals);
	return last;
}

static bool is_true(struct value value)
{
	return value.type == INT ? value.integer != 0 : value.type != NIL;
}

struct value eval_if(struct node *node, struct value *locals)
{
	return eval(node->args[is_true(eval(node->args[0], locals)) ? 1 : 2], locals);
}

struct value eval_while(struct node *node, struct value *locals)
{
	while (is_true(eval(node->args[0], locals)))
		for (size_t i = 1; i < node->nr_args; i++)
			eval(node->args[i], locals);
	return nil;
}

struct value eval_print(struct node *node, struct value *locals)
{
	struct value value = eval(node->args[0], locals);

	if (value.type == INT)
		printf("%" PRId64 "\n", value.integer);
	else if (value.type == FLOAT)
		printf("%.15g\n", value.real);
	else
		puts(value.type == STRING ? value.string : type_names[value.type]);
	return value;
}

/* The generic path of a call. A guard saves only the check here; a compiler would inline. */
static inline void check_callee(struct node *node, const struct function *function)
{
	if (node->site)
		tracecore_feedback_call(node->site, function->callee);
	if (function->nr_params != node->nr_args - 1)
		fail(node->line, "%s takes %zu arguments, not %zu", function->name,
		     function->nr_params, node->nr_args - 1);
	if (node->guards)
		bind_guard(node, function->callee, function);
}

struct value eval_call(struct node *node, struct value *locals)
{
	static unsigned int depth;
	struct value result = eval(node->args[0], locals);
	const struct function *function = result.function;

	expect(node, result, FUNCTION);
	if (!find_guard(node, function))
		check_callee(node, function);
	if (++depth > MAX_CALL_DEPTH)
		fail(node->line, "calls nest more than %d deep", MAX_CALL_DEPTH);

	struct value frame[function->nr_locals + 1];

	for (size_t i = 0; i < function->nr_locals; i++)
		frame[i] = i < function->nr_params ? eval(node->args[i + 1], locals) : nil;

	tracecore_enter(function->span, __builtin_frame_address(0));
	if (function->id)
		tracecore_feedback_enter(function->id);
	result = eval(function->body, frame);
	tracecore_leave(function->span, __builtin_frame_address(0), 0);
	depth--;
	return result;
}
