/* SPDX-License-Identifier: MIT */
/*
 * The sites of a code object, in a table that is freed with it. All need the GIL and that no
 * exception is set.
 */
#ifndef TC_PYTHON_SITES_H
#define TC_PYTHON_SITES_H

#include <Python.h>

#include <tracecore/feedback.h>

/* What an instruction shows, and where on the value stack. */
enum tc_py_action {
	TC_PY_NOTHING,
	TC_PY_UNARY,	 /* the top's type */
	TC_PY_BINARY,	 /* the types of the top two */
	TC_PY_LOAD,	 /* the top's layout */
	TC_PY_STORE,	 /* likewise */
	TC_PY_METHOD,	 /* the top, as a receiver */
	TC_PY_CALL,	 /* a method or NULL, the callable or self, and oparg arguments */
	TC_PY_CALL_STAR, /* the callable, a sequence, and a mapping if oparg is odd */
	TC_PY_DISPLAY,	 /* nothing: the opcode says what it builds */
};

/*
 * One for each code unit. CPython reports an instruction at its first EXTENDED_ARG, so that is
 * where it stands.
 */
struct tc_py_step {
	uint32_t site;	  /* 0 until it has run */
	uint32_t made[2]; /* of a call: the sites of what it creates and of what it defines */
	uint32_t oparg;
	uint8_t action; /* enum tc_py_action */
	uint8_t opcode;
	uint8_t nr_prefixes;
	uint8_t length;	  /* in units, with prefixes and inline caches */
	uint8_t previous; /* how many units back the instruction before it stands */
};

struct tc_py_sites {
	const PyCodeObject *code;
	uint32_t function;
	uint32_t shape; /* as a callee */
	struct tc_py_step steps[];
};

/* For when its code dies, at which an exception may be set. */
void tc_py_sites_free(struct tc_py_sites *sites);

/* The table last asked for. Never NULL. */
extern struct tc_py_sites *tc_py_recent_sites __attribute__((visibility("hidden")));

/* NULL without memory. @function, which runs @code, only helps to name it. */
struct tc_py_sites *tc_py_sites(PyCodeObject *code, const PyFunctionObject *function);

uint32_t tc_py_function_shape(const PyFunctionObject *function);

/* Names the site of the instruction at @step. */
uint32_t tc_py_site(const struct tc_py_sites *sites, const struct tc_py_step *step,
		    enum tracecore_feedback_kind kind);

#endif /* TC_PYTHON_SITES_H */
