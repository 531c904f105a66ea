/* SPDX-License-Identifier: MIT */
/* What is known of each code object, for as long as it lives. All need the GIL. */
#ifndef TC_PYTHON_CODES_H
#define TC_PYTHON_CODES_H

#include <Python.h>

#include <stdbool.h>

struct tc_py_code {
	const PyCodeObject *object;
	struct tc_py_code *next;   /* in its bucket */
	struct tc_py_sites *sites; /* NULL until it is observed */
	uint32_t function;	   /* for tracecore_enter(), once it is named */
	uint32_t ordinal;	   /* among its namesakes, from 1; 0 until it is known */
	bool named;
};

/* Returns -1 with an exception set. */
int tc_py_codes_init(void);

/* Zeroed at first. NULL without memory. It neither sets nor clears an exception. */
struct tc_py_code *tc_py_code(const PyCodeObject *object);

#endif /* TC_PYTHON_CODES_H */
