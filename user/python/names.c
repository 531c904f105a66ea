// SPDX-License-Identifier: MIT
#include "python/names.h"

#include <opcode.h>
#include <stdbool.h>
#include <tracecore/tracecore.h>

#include "python/codes.h"
#include "python/text.h"

/* Keeps one copy of each name alive for the runtime. */
static PyObject *names;

int tc_py_names_init(void)
{
	names = PyDict_New();
	return names ? 0 : -1;
}

/* multiprocessing gives the script the second name in the children that it spawns. */
static bool is_script(PyObject *module)
{
	return !PyUnicode_CompareWithASCIIString(module, "__main__") ||
	       !PyUnicode_CompareWithASCIIString(module, "__mp_main__");
}

static PyObject *name_of(const PyCodeObject *code, PyObject *globals)
{
	PyObject *module = PyDict_GetItemString(globals, "__name__"), *text;

	if (module && PyUnicode_Check(module) && !is_script(module))
		text = PyUnicode_FromFormat("%U.%U", module, code->co_qualname);
	else
		text = Py_NewRef(code->co_qualname);
	return tc_py_utf8(text);
}

/*
 * Once specialised, a subscript runs __getitem__ without asking the frame evaluator. So code that
 * has one is never specialised: a warm-up count of 0 says that this has been done.
 */
static void keep_subscripts_visible(PyCodeObject *code)
{
	const _Py_CODEUNIT *units = _PyCode_CODE(code);

	for (Py_ssize_t i = 0; code->co_warmup && i < Py_SIZE(code); i++) {
		if (_Py_OPCODE(units[i]) == BINARY_SUBSCR)
			code->co_warmup = 0;
	}
}

static __attribute__((noinline)) uint32_t meet(PyCodeObject *code, PyObject *globals)
{
	PyObject *type, *value, *traceback, *name, *kept;
	uint32_t id;

	PyErr_Fetch(&type, &value, &traceback);
	name = name_of(code, globals);
	kept = name ? PyDict_SetDefault(names, name, name) : NULL;
	id = kept ? tracecore_function(PyBytes_AS_STRING(kept)) : 0;
	Py_XDECREF(name);
	keep_subscripts_visible(code);
	PyErr_Restore(type, value, traceback);
	return id;
}

uint32_t tc_py_function(PyCodeObject *code, PyObject *globals)
{
	struct tc_py_code *known = tc_py_code(code);

	if (!known)
		return 0;
	if (!known->named) {
		known->function = meet(code, globals);
		known->named = true;
	}
	return known->function;
}
