// SPDX-License-Identifier: MIT
#include <Python.h>

#include "python/exits.h"

#include <tracecore/feedback.h>

/* A function of the module posix. It stays the same object, so every reference to it is served. */
struct exit_function {
	const char *name;
	int flags;
	void (*wrapper)(void);
	void (*original)(void);
	PyMethodDef definition;
};

enum {
	EXIT,
	EXECV,
	EXECVE,
	NR_FUNCTIONS
};

static struct exit_function functions[NR_FUNCTIONS];

static PyObject *wrap_exit(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
	tracecore_feedback_flush();
	return ((_PyCFunctionFastWithKeywords)functions[EXIT].original)(self, args, count, names);
}

static PyObject *wrap_execv(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
	tracecore_feedback_flush();
	return ((_PyCFunctionFast)functions[EXECV].original)(self, args, count);
}

static PyObject *wrap_execve(PyObject *self, PyObject *const *args, Py_ssize_t count,
			     PyObject *names)
{
	tracecore_feedback_flush();
	return ((_PyCFunctionFastWithKeywords)functions[EXECVE].original)(self, args, count, names);
}

static struct exit_function functions[NR_FUNCTIONS] = {
	[EXIT] = { .name = "_exit",
		   .flags = METH_FASTCALL | METH_KEYWORDS,
		   .wrapper = (void (*)(void))wrap_exit },
	[EXECV] = { .name = "execv",
		    .flags = METH_FASTCALL,
		    .wrapper = (void (*)(void))wrap_execv },
	[EXECVE] = { .name = "execve",
		     .flags = METH_FASTCALL | METH_KEYWORDS,
		     .wrapper = (void (*)(void))wrap_execve },
};

static int wrap(PyObject *posix, struct exit_function *function)
{
	PyObject *object = PyObject_GetAttrString(posix, function->name);

	if (!object)
		return -1;
	/* Whatever has replaced it is left alone. */
	if (PyCFunction_CheckExact(object) && PyCFunction_GET_FLAGS(object) == function->flags) {
		PyCFunctionObject *builtin = (PyCFunctionObject *)object;

		function->definition = *builtin->m_ml;
		function->original = (void (*)(void))builtin->m_ml->ml_meth;
		function->definition.ml_meth = (PyCFunction)function->wrapper;
		builtin->m_ml = &function->definition;
	}
	Py_DECREF(object);
	return 0;
}

int tc_py_exits_watch(void)
{
	PyObject *posix = PyImport_ImportModule("posix");
	int result = posix ? 0 : -1;

	for (int i = 0; !result && i < NR_FUNCTIONS; i++)
		result = wrap(posix, &functions[i]);
	Py_XDECREF(posix);
	if (!result)
		tc_py_exits_watch_sigterm();
	return result;
}
