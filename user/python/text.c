// SPDX-License-Identifier: MIT
#include "python/text.h"

#include <stdbool.h>
#include <tracecore/feedback.h>

#define UNNAMED "(unnamed)"

static PyObject *escape_nuls(PyObject *text)
{
	PyObject *nul = PyUnicode_FromOrdinal(0), *escape = PyUnicode_FromString("\\x00");
	PyObject *escaped = nul && escape ? PyUnicode_Replace(text, nul, escape, -1) : NULL;

	Py_XDECREF(escape);
	Py_XDECREF(nul);
	return escaped;
}

PyObject *tc_py_utf8(PyObject *text)
{
	PyObject *bytes;

	if (text && PyUnicode_FindChar(text, 0, 0, PY_SSIZE_T_MAX, 1) >= 0)
		Py_SETREF(text, escape_nuls(text));
	bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
	Py_XDECREF(text);
	if (!bytes)
		PyErr_Clear();
	return bytes;
}

static bool is(PyObject *text, const char *ascii)
{
	return PyUnicode_Check(text) && !PyUnicode_CompareWithASCIIString(text, ascii);
}

PyObject *tc_py_module_name(PyObject *dict, const char *key)
{
	PyObject *found, *module;
	Py_ssize_t at = 0;

	/* A lookup could call a key's __eq__. */
	while (dict && PyDict_Next(dict, &at, &found, &module)) {
		if (is(found, key))
			return PyUnicode_Check(module) ? module : NULL;
	}
	return NULL;
}

PyObject *tc_py_qualified(PyObject *dict, const char *key, PyObject *name)
{
	PyObject *module = tc_py_module_name(dict, key);

	if (!PyUnicode_GET_LENGTH(name))
		name = NULL;
	if (!module || is(module, "builtins") || is(module, "__main__") ||
	    is(module, "__mp_main__"))
		return PyUnicode_FromFormat("%V", name, UNNAMED);
	return PyUnicode_FromFormat("%U.%V", module, name, UNNAMED);
}

static int compare(const void *a, const void *b)
{
	return PyUnicode_Compare(*(PyObject *const *)a, *(PyObject *const *)b);
}

uint32_t tc_py_shape(PyObject *name, PyObject **fields, size_t nr_fields)
{
	PyObject *bytes;
	uint32_t id;

	if (nr_fields)
		qsort(fields, nr_fields, sizeof(PyObject *), compare);
	for (size_t i = 0; name && i < nr_fields; i++)
		Py_SETREF(name, PyUnicode_FromFormat("%U%s%U%s", name, i ? ", " : "{", fields[i],
						     i + 1 < nr_fields ? "" : "}"));
	bytes = tc_py_utf8(name);
	id = bytes ? tracecore_feedback_shape(PyBytes_AS_STRING(bytes), 0, NULL, 0) : 0;
	Py_XDECREF(bytes);
	return id;
}
