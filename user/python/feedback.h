/* SPDX-License-Identifier: MIT */
/* The observer that feeds <tracecore/feedback.h> from running bytecode. All need the GIL. */
#ifndef TC_PYTHON_FEEDBACK_H
#define TC_PYTHON_FEEDBACK_H

#include <Python.h>

/* Once in a process. Returns -1 with an exception set. */
int tc_py_feedback_start(void);

/* Observes the calling thread from its next line on, unless it has a trace function already. */
void tc_py_feedback_attach(PyThreadState *thread);

#endif /* TC_PYTHON_FEEDBACK_H */
