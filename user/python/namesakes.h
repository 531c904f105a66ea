/* SPDX-License-Identifier: MIT */
/* Tells code objects of one name apart, in a way that outlasts a move to other lines. */
#ifndef TC_PYTHON_NAMESAKES_H
#define TC_PYTHON_NAMESAKES_H

#include <Python.h>

/* With the GIL held. Returns -1 with an exception set. */
int tc_py_namesakes_init(void);

/*
 * Its place, from 1, among the code of its qualified name that was compiled with it. Code does not
 * know what encloses it, so that has to be asked about first. Needs the GIL, and clears exceptions.
 */
uint32_t tc_py_ordinal(const PyCodeObject *code);

#endif /* TC_PYTHON_NAMESAKES_H */
