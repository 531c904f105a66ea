// SPDX-License-Identifier: MIT
#include "python/namesakes.h"

#include "python/codes.h"

#define DEPTH_MAX 200

/* By name, during one walk. It is kept because making a dict could start the collector. */
static PyObject *counts;

int tc_py_namesakes_init(void)
{
	counts = PyDict_New();
	return counts ? 0 : -1;
}

static uint32_t count(PyObject *qualname)
{
	/* An exact str, since a subclass could have its own __hash__. */
	PyObject *name = PyUnicode_FromObject(qualname);
	PyObject *before = name ? PyDict_GetItem(counts, name) : NULL;
	const uint32_t ordinal = before ? PyLong_AsLong(before) + 1 : 1;
	PyObject *after = PyLong_FromLong(ordinal);

	if (!name || !after || PyDict_SetItem(counts, name, after))
		PyErr_Clear();
	Py_XDECREF(after);
	Py_XDECREF(name);
	return ordinal;
}

static void number(const PyCodeObject *code, unsigned int depth)
{
	struct tc_py_code *known = tc_py_code(code);
	const uint32_t ordinal = count(code->co_qualname);

	if (!known || known->ordinal)
		return;
	known->ordinal = ordinal;
	for (Py_ssize_t i = 0; depth < DEPTH_MAX && i < PyTuple_GET_SIZE(code->co_consts); i++) {
		PyObject *constant = PyTuple_GET_ITEM(code->co_consts, i);

		if (PyCode_Check(constant))
			number((PyCodeObject *)constant, depth + 1);
	}
}

uint32_t tc_py_ordinal(const PyCodeObject *code)
{
	const struct tc_py_code *known = tc_py_code(code);

	if (!known)
		return 1;
	if (!known->ordinal) {
		number(code, 0);
		PyDict_Clear(counts);
	}
	return known->ordinal;
}
