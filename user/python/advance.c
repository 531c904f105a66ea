// SPDX-License-Identifier: MIT
/*
 * An opcode event costs far more than most instructions, and most are no site. CPython reloads a
 * frame's position and stack after an event, for a debugger's jumps, so one event can serve a run
 * of instructions. Whatever could raise, free an object, run other code or check for signals is
 * left to the interpreter.
 */
#include "python/advance.h"

#include <internal/pycore_frame.h>
#include <opcode.h>

#define Py_BUILD_CORE
#include <internal/pycore_dict.h>

/* Whether a lookup of a str compares it with nothing else. */
static bool is_plain(PyObject *dict)
{
	return PyDict_CheckExact(dict) && DK_IS_UNICODE(((PyDictObject *)dict)->ma_keys);
}

static PyObject *find_global(const _PyInterpreterFrame *frame, uint32_t index)
{
	PyObject *name = PyTuple_GET_ITEM(frame->f_code->co_names, index), *value;

	if (!is_plain(frame->f_globals) || !is_plain(frame->f_builtins))
		return NULL;
	value = PyDict_GetItemWithError(frame->f_globals, name);
	return value ? value : PyDict_GetItemWithError(frame->f_builtins, name);
}

/* Drops a reference, unless it is the last. */
static bool drop(PyObject *object)
{
	if (Py_REFCNT(object) == 1)
		return false;
	Py_SET_REFCNT(object, Py_REFCNT(object) - 1);
	return true;
}

/* Returns the next step, or NULL with nothing changed. *@stack is just past the top. */
static struct tc_py_step *carry_out(_PyInterpreterFrame *frame, struct tc_py_step *step,
				    PyObject ***stack)
{
	struct tc_py_step *next = step + step->length;
	const uint32_t oparg = step->oparg;
	PyObject **end = *stack, *value;

	switch (step->opcode) {
	case NOP:
		return next;
	case JUMP_FORWARD:
		return next + oparg;
	case PRECALL: /* it only unpacks a bound method */
		return end[-2L - oparg] || !PyMethod_Check(end[-1L - oparg]) ? next : NULL;
	case PUSH_NULL:
		*(*stack)++ = NULL;
		return next;
	case LOAD_CONST:
		value = PyTuple_GET_ITEM(frame->f_code->co_consts, oparg);
		break;
	case LOAD_FAST:
		value = frame->localsplus[oparg];
		break;
	case LOAD_DEREF:
		value = PyCell_GET(frame->localsplus[oparg]);
		break;
	case LOAD_GLOBAL:
		value = find_global(frame, oparg >> 1);
		if (value && oparg & 1)
			*(*stack)++ = NULL;
		break;
	case STORE_FAST:
		if (frame->localsplus[oparg] && !drop(frame->localsplus[oparg]))
			return NULL;
		frame->localsplus[oparg] = *--*stack;
		return next;
	case POP_TOP:
		if (!drop(end[-1]))
			return NULL;
		--*stack;
		return next;
	case POP_JUMP_FORWARD_IF_FALSE:
	case POP_JUMP_FORWARD_IF_TRUE:
		if (!PyBool_Check(end[-1]) || !drop(end[-1]))
			return NULL;
		value = step->opcode == POP_JUMP_FORWARD_IF_TRUE ? Py_True : Py_False;
		return *--*stack == value ? next + oparg : next;
	case POP_JUMP_FORWARD_IF_NONE:
	case POP_JUMP_FORWARD_IF_NOT_NONE:
		if (!drop(end[-1]))
			return NULL;
		value = *--*stack;
		return Py_IsNone(value) == (step->opcode == POP_JUMP_FORWARD_IF_NONE) ?
			       next + oparg :
			       next;
	default:
		return NULL;
	}
	if (!value)
		return NULL;
	*(*stack)++ = Py_NewRef(value);
	return next;
}

struct tc_py_step *tc_py_advance(_PyInterpreterFrame *frame, struct tc_py_step *step)
{
	PyObject **stack = _PyFrame_GetStackPointer(frame);
	struct tc_py_step *at = step, *next;

	while (!at->action && (next = carry_out(frame, at, &stack)))
		at = next;
	frame->prev_instr += at - step;
	_PyFrame_SetStackPointer(frame, stack);
	return at;
}
