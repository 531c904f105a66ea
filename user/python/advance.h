/* SPDX-License-Identifier: MIT */
#ifndef TC_PYTHON_ADVANCE_H
#define TC_PYTHON_ADVANCE_H

#include "python/sites.h"

/*
 * From a trace function's opcode event at @step: carries out the instructions that only move
 * values, and returns the step at which @frame now stands. The interpreter runs that one next,
 * with no further event.
 */
struct tc_py_step *tc_py_advance(struct _PyInterpreterFrame *frame, struct tc_py_step *step);

#endif /* TC_PYTHON_ADVANCE_H */
