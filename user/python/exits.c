// SPDX-License-Identifier: MIT
#include <Python.h>

#include "python/exits.h"

#include <tracecore/feedback.h>

#define Py_BUILD_CORE
#include <internal/pycore_pylifecycle.h>

static const char *const names[] = { "_exit", "execv", "execve" };

/* Each stays the same object, so every reference to it is served. */
static struct {
	PyObject *object;
	vectorcallfunc call;
	PyMethodDef definition;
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
 * A function's hash covers its C function, so that has to stay. Specialised instructions bypass
 * vectorcall, but only if the flags are exactly those that they expect. METH_COEXIST has no other
 * effect on a function.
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
	originals[i].definition = *builtin->m_ml;
	originals[i].definition.ml_flags |= METH_COEXIST;
	builtin->m_ml = &originals[i].definition;
	builtin->vectorcall = save_and_call;
	return 0;
}

/* After an uncaught KeyboardInterrupt, CPython finalises and then kills itself with SIGINT. */
static void save_if_interrupted(void)
{
	if (_Py_UnhandledKeyboardInterrupt)
		tracecore_feedback_flush();
}

int tc_py_exits_watch(void)
{
	PyObject *posix = PyImport_ImportModule("posix");
	int result = posix ? 0 : -1;

	for (size_t i = 0; !result && i < Py_ARRAY_LENGTH(names); i++)
		result = wrap(posix, i);
	Py_XDECREF(posix);
	if (result)
		return result;
	if (Py_AtExit(save_if_interrupted)) {
		PyErr_SetString(PyExc_RuntimeError, "Py_AtExit() has no room left");
		return -1;
	}
	tc_py_exits_watch_sigterm();
	return 0;
}
