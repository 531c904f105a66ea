// SPDX-License-Identifier: MIT
/* The module _tracecore, which sitecustomize.py starts. */
#include <Python.h>

#include "python/exits.h"
#include "python/frames.h"

static PyObject *start(PyObject *module, PyObject *arguments)
{
	static bool started;
	int calls, feedback;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "pp", &calls, &feedback))
		return NULL;
	if (started || PyInterpreterState_Get() != PyInterpreterState_Main())
		Py_RETURN_NONE;
	started = true;
	if ((feedback && tc_py_exits_watch()) || tc_py_frames_start(calls, feedback))
		return NULL;
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	{ "start", start, METH_VARARGS, "start(calls, feedback): record every thread from now on" },
	{ 0 },
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "_tracecore",
	.m_doc = "Records Python's calls and type feedback for tracectl.",
	.m_methods = methods,
};

PyMODINIT_FUNC PyInit__tracecore(void);

PyMODINIT_FUNC PyInit__tracecore(void)
{
	if (Py_Version >> 16 != PY_VERSION_HEX >> 16)
		return PyErr_Format(PyExc_ImportError, "only CPython %d.%d is supported",
				    PY_MAJOR_VERSION, PY_MINOR_VERSION);
	return PyModuleDef_Init(&definition);
}
