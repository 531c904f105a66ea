/* SPDX-License-Identifier: MIT */
/*
 * More C stack for deep recursion. Python calls take none until a hook evaluates their frames, so
 * a script may count on a depth that its thread's own stack cannot hold.
 */
#ifndef TC_PYTHON_STACK_H
#define TC_PYTHON_STACK_H

#include <stdint.h>

/* The calling thread has room while its stack pointer is above this. At first it has none. */
extern __thread uintptr_t tc_py_stack_limit __attribute__((tls_model("initial-exec")));

/* Calls @function where it has room, lower if possible. Returns -1 if there is no memory. */
int tc_py_stack_call(void (*function)(void *context), void *context);

#endif /* TC_PYTHON_STACK_H */
