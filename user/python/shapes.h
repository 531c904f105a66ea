/* SPDX-License-Identifier: MIT */
/*
 * Shape ids of Python's objects, as docs/python.md defines them; 0 without memory. All need the
 * GIL and that no exception is set. They run no Python code and keep no reference.
 */
#ifndef TC_PYTHON_SHAPES_H
#define TC_PYTHON_SHAPES_H

#include <Python.h>

/* Returns -1 with an exception set. */
int tc_py_shapes_init(void);

/* "Point" */
uint32_t tc_py_type_shape(PyTypeObject *type);
/* "Point", "class Point" or "module os" */
uint32_t tc_py_receiver_shape(PyObject *object);
/* The same with an instance's attributes: "Point{x, y}" */
uint32_t tc_py_layout_shape(PyObject *object);
/* "Point(Base){__init__, norm}" */
uint32_t tc_py_class_shape(PyTypeObject *type);
/* "Point.norm:12", "list.append", "class Point" or "Point.__call__" */
uint32_t tc_py_callee_shape(PyObject *callee);

#endif /* TC_PYTHON_SHAPES_H */
