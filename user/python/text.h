/* SPDX-License-Identifier: MIT */
/*
 * Text for the observer. These need the GIL, run no Python code and cannot start the collector.
 * A str that they take over may be NULL, after a failure whose exception they then clear.
 */
#ifndef TC_PYTHON_TEXT_H
#define TC_PYTHON_TEXT_H

#include <Python.h>

/* Takes over @text. Returns bytes that hold no NUL, or NULL with no exception set. */
PyObject *tc_py_utf8(PyObject *text);

/* The str that @dict has under @key, borrowed, or NULL. */
PyObject *tc_py_module_name(PyObject *dict, const char *key);

/* "module.name", where @dict has the module under @key. Builtins and the script's are bare. */
PyObject *tc_py_qualified(PyObject *dict, const char *key, PyObject *name);

/* Takes over @name, and sorts the borrowed @fields. Returns the shape's id, or 0. */
uint32_t tc_py_shape(PyObject *name, PyObject **fields, size_t nr_fields);

#endif /* TC_PYTHON_TEXT_H */
