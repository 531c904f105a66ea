/* SPDX-License-Identifier: MIT */
/* What the timeline calls a code object. All need the GIL. */
#ifndef TC_PYTHON_NAMES_H
#define TC_PYTHON_NAMES_H

#include <Python.h>

/* Returns -1 with an exception set. */
int tc_py_names_init(void);

/* Its id for tracecore_enter(). An exception that is set stays so. */
uint32_t tc_py_function(PyCodeObject *code, PyObject *globals);

#endif /* TC_PYTHON_NAMES_H */
