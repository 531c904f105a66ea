// SPDX-License-Identifier: MIT
#include <Python.h>

#include "python/exits.h"

#include <tracecore/feedback.h>

static const char *const names[] = { "_exit", "execv", "execve" };

/* Each stays the same object, so every reference to it is served. */
static struct {
	PyObject *object;
	vectorcallfunc call;
} originals[sizeof(names) / sizeof(names[0])];

static PyObject *save_and_call(PyObject *object, PyObject *const *arguments, size_t count,
			       PyObject *keywords)
{
	size_t i = 0;

	while (originals[i].object != object)
		i++;
	tracecore_feedback_flush();
	return originals[i].call(object, arguments, count, keywords);
}

/*
 * A function's hash covers its C function, so that has to stay. Only specialised instructions
 * bypass vectorcall, and none runs under a trace function.
 */
static int wrap(PyObject *posix, size_t i)
{
	PyObject *object = PyObject_GetAttrString(posix, names[i]);
	PyCFunctionObject *builtin = (PyCFunctionObject *)object;

	if (!object)
		return -1;
	/* Whatever has replaced it is left alone. */
	if (!PyCFunction_CheckExact(object) || !builtin->vectorcall) {
		Py_DECREF(object);
		return 0;
	}
	originals[i].object = object;
	originals[i].call = builtin->vectorcall;
	builtin->vectorcall = save_and_call;
	return 0;
}

int tc_py_exits_watch(void)
{
	PyObject *posix = PyImport_ImportModule("posix");
	int result = posix ? 0 : -1;

	for (size_t i = 0; !result && i < Py_ARRAY_LENGTH(names); i++)
		result = wrap(posix, i);
	Py_XDECREF(posix);
	if (!result)
		tc_py_exits_watch_sigterm();
	return result;
}
