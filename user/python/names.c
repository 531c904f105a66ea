// SPDX-License-Identifier: MIT
#include "python/names.h"

#include <opcode.h>
#include <stdbool.h>
#include <tracecore/tracecore.h>

/* Of the slot in each code object that holds 1 + its id. */
static Py_ssize_t slot;
/* Keeps one copy of each name alive for the runtime. */
static PyObject *names;

int tc_py_names_init(void)
{
	slot = _PyEval_RequestCodeExtraIndex(NULL);
	if (slot < 0) {
		PyErr_SetString(PyExc_RuntimeError,
				"other tools hold all of the code objects' slots");
		return -1;
	}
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
	PyObject *module = PyDict_GetItemString(globals, "__name__"), *text, *bytes;

	if (module && PyUnicode_Check(module) && !is_script(module))
		text = PyUnicode_FromFormat("%U.%U", module, code->co_qualname);
	else
		text = Py_NewRef(code->co_qualname);
	if (!text)
		return NULL;
	bytes = PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
	Py_DECREF(text);
	return bytes;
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
	_PyCode_SetExtra((PyObject *)code, slot, (void *)((uintptr_t)id + 1));
	keep_subscripts_visible(code);
	PyErr_Restore(type, value, traceback);
	return id;
}

uint32_t tc_py_function(PyCodeObject *code, PyObject *globals)
{
	void *known = NULL;

	_PyCode_GetExtra((PyObject *)code, slot, &known);
	return known ? (uintptr_t)known - 1 : meet(code, globals);
}
