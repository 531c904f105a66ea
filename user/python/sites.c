// SPDX-License-Identifier: MIT
#include "python/sites.h"

#include <opcode.h>
#include <stdbool.h>

#include "python/codes.h"
#include "python/namesakes.h"
#include "python/text.h"

static const struct {
	enum tc_py_action action;
	const char *label;
} opcodes[256] = {
	[UNARY_POSITIVE] = { TC_PY_UNARY, "unary +" },
	[UNARY_NEGATIVE] = { TC_PY_UNARY, "unary -" },
	[UNARY_INVERT] = { TC_PY_UNARY, "~" },
	[UNARY_NOT] = { TC_PY_UNARY, "not" },
	[GET_ITER] = { TC_PY_UNARY, "iter" },
	[FOR_ITER] = { TC_PY_UNARY, "next" },
	[GET_AITER] = { TC_PY_UNARY, "async for" },
	[GET_AWAITABLE] = { TC_PY_UNARY, "await" },
	[GET_YIELD_FROM_ITER] = { TC_PY_UNARY, "yield from" },
	[UNPACK_SEQUENCE] = { TC_PY_UNARY, "unpack" },
	[UNPACK_EX] = { TC_PY_UNARY, "unpack" },
	[BINARY_OP] = { TC_PY_BINARY, NULL },
	[COMPARE_OP] = { TC_PY_BINARY, NULL },
	[CONTAINS_OP] = { TC_PY_BINARY, "in" },
	[BINARY_SUBSCR] = { TC_PY_BINARY, "[]" },
	[STORE_SUBSCR] = { TC_PY_BINARY, "[]=" },
	[DELETE_SUBSCR] = { TC_PY_BINARY, "del []" },
	[LOAD_ATTR] = { TC_PY_LOAD, "." },
	[LOAD_METHOD] = { TC_PY_METHOD, "." },
	[STORE_ATTR] = { TC_PY_STORE, "." },
	[DELETE_ATTR] = { TC_PY_STORE, "del ." },
	[CALL] = { TC_PY_CALL, "()" },
	[CALL_FUNCTION_EX] = { TC_PY_CALL_STAR, "(*)" },
	[BUILD_TUPLE] = { TC_PY_DISPLAY, "(,)" },
	[BUILD_LIST] = { TC_PY_DISPLAY, "[,]" },
	[BUILD_SET] = { TC_PY_DISPLAY, "{,}" },
	[BUILD_MAP] = { TC_PY_DISPLAY, "{:}" },
	[BUILD_CONST_KEY_MAP] = { TC_PY_DISPLAY, "{:}" },
};

/* By oparg. */
static const char *const comparisons[] = { "<", "<=", "==", "!=", ">", ">=" };
static const char *const operators[] = {
	"+",  "&",  "//",  "<<",  "@",	"*",  "%",  "|",  "**",	 ">>",	"-",  "/",  "^",
	"+=", "&=", "//=", "<<=", "@=", "*=", "%=", "|=", "**=", ">>=", "-=", "/=", "^=",
};

static struct tc_py_sites no_sites;
struct tc_py_sites *tc_py_recent_sites = &no_sites;

void tc_py_sites_free(struct tc_py_sites *sites)
{
	tc_py_recent_sites = &no_sites;
	free(sites);
}

/* @units are as the compiler made them, with zeroed caches. */
static void decode(struct tc_py_step *steps, const _Py_CODEUNIT *units, Py_ssize_t nr_units)
{
	Py_ssize_t previous = 0;

	for (Py_ssize_t i = 0; i < nr_units; i++) {
		const Py_ssize_t first = i;
		uint32_t oparg = _Py_OPARG(units[i]);

		if (_Py_OPCODE(units[i]) == CACHE) {
			steps[previous].length++;
			continue;
		}
		while (_Py_OPCODE(units[i]) == EXTENDED_ARG && i + 1 < nr_units)
			oparg = oparg << 8 | _Py_OPARG(units[++i]);
		steps[first] = (struct tc_py_step){
			.oparg = oparg,
			.action = opcodes[_Py_OPCODE(units[i])].action,
			.opcode = _Py_OPCODE(units[i]),
			.nr_prefixes = i - first,
			.length = i - first + 1,
			.previous = first - previous,
		};
		previous = first;
	}
}

/* Where the body of a lambda or comprehension starts, to tell it from others on its line; or 0. */
static int column_of(PyCodeObject *code)
{
	int line, column, end_line, end_column;

	if (!PyUnicode_GET_LENGTH(code->co_name) || PyUnicode_READ_CHAR(code->co_name, 0) != '<')
		return 0;
	for (int i = code->_co_firsttraceable + 1; i < Py_SIZE(code); i++) {
		PyCode_Addr2Location(code, i * (int)sizeof(_Py_CODEUNIT), &line, &column, &end_line,
				     &end_column);
		if (end_column)
			return column + 1;
	}
	return 0;
}

/* What the code's hash covers. Bytecode alone would not change when ".x" becomes ".y". */
static PyObject *identity_of(const PyCodeObject *code, PyObject *bytecode, int column)
{
	PyObject *names = PyUnicode_Join(NULL, code->co_names), *identity;

	if (names)
		Py_SETREF(names, PyUnicode_FromFormat("%U:%d", names, column));
	identity = tc_py_utf8(names);
	if (identity)
		PyBytes_Concat(&identity, bytecode);
	return identity;
}

/* Its file's path without "./" and "//", for free(). ".." stays: a link may stand before it. */
static char *unit_of(const PyCodeObject *code)
{
	PyObject *path = tc_py_utf8(Py_NewRef(code->co_filename));
	char *unit = path ? strdup(PyBytes_AS_STRING(path)) : NULL, *to = unit;

	Py_XDECREF(path);
	if (!unit)
		return NULL;
	for (const char *from = unit; *from; from++) {
		const bool after_slash = to > unit && to[-1] == '/';

		if ((after_slash || to == unit) && from[0] == '.' && from[1] == '/')
			from += strspn(from + 1, "/");
		else if (!after_slash || *from != '/')
			*to++ = *from;
	}
	*to = '\0';
	return unit;
}

static void name_code(struct tc_py_sites *sites, PyCodeObject *code, PyObject *bytecode,
		      const PyFunctionObject *function)
{
	/* dataclasses and namedtuple generate code, and name only the function. */
	const bool generated = !PyUnicode_CompareWithASCIIString(code->co_filename, "<string>");
	PyObject *qualname = generated ? function->func_qualname : code->co_qualname;
	const int line = code->co_firstlineno, column = column_of(code);
	const uint32_t ordinal = tc_py_ordinal(code);
	char *unit = unit_of(code);
	PyObject *name = tc_py_utf8(Py_NewRef(qualname));
	PyObject *identity = identity_of(code, bytecode, column), *target;

	if (unit && name && identity)
		sites->function = tracecore_feedback_function(unit, PyBytes_AS_STRING(name), line,
							      PyBytes_AS_STRING(identity),
							      PyBytes_GET_SIZE(identity));
	Py_XDECREF(identity);
	Py_XDECREF(name);
	free(unit);

	target = tc_py_qualified(function->func_globals, "__name__", qualname);
	if (target && ordinal > 1)
		Py_SETREF(target, PyUnicode_FromFormat("%U#%u", target, ordinal));
	sites->shape = tc_py_shape(target, NULL, 0);
}

static __attribute__((noinline)) struct tc_py_sites *meet(PyCodeObject *code,
							  const PyFunctionObject *function)
{
	struct tc_py_sites *sites =
		calloc(1, sizeof(*sites) + Py_SIZE(code) * sizeof(sites->steps[0]));
	PyObject *bytecode = PyCode_GetCode(code);

	if (sites && bytecode) {
		sites->code = code;
		decode(sites->steps, (_Py_CODEUNIT *)PyBytes_AS_STRING(bytecode), Py_SIZE(code));
		name_code(sites, code, bytecode, function);
	} else {
		free(sites);
		sites = NULL;
	}
	Py_XDECREF(bytecode);
	PyErr_Clear();
	return sites;
}

struct tc_py_sites *tc_py_sites(PyCodeObject *code, const PyFunctionObject *function)
{
	struct tc_py_code *known = tc_py_code(code);

	if (!known)
		return NULL;
	if (!known->sites)
		known->sites = meet(code, function);
	if (known->sites)
		tc_py_recent_sites = known->sites;
	return known->sites;
}

uint32_t tc_py_function_shape(const PyFunctionObject *function)
{
	const struct tc_py_sites *sites = tc_py_sites((PyCodeObject *)function->func_code,
						      function);

	return sites ? sites->shape : 0;
}

static PyObject *label_of(const PyCodeObject *code, const struct tc_py_step *step)
{
	const char *label = opcodes[step->opcode].label;

	if (step->opcode == BINARY_OP)
		return PyUnicode_FromString(operators[step->oparg]);
	if (step->opcode == COMPARE_OP)
		return PyUnicode_FromString(comparisons[step->oparg]);
	if (step->action == TC_PY_LOAD || step->action == TC_PY_STORE ||
	    step->action == TC_PY_METHOD)
		return PyUnicode_FromFormat("%s%U", label,
					    PyTuple_GET_ITEM(code->co_names, step->oparg));
	return PyUnicode_FromString(label);
}

uint32_t tc_py_site(const struct tc_py_sites *sites, const struct tc_py_step *step,
		    enum tracecore_feedback_kind kind)
{
	const int offset = (int)((step - sites->steps + step->nr_prefixes) * sizeof(_Py_CODEUNIT));
	const int line = PyCode_Addr2Line((PyCodeObject *)sites->code, offset);
	PyObject *label = tc_py_utf8(kind == TRACECORE_FEEDBACK_DEFINE ?
					     PyUnicode_FromString("class") :
					     label_of(sites->code, step));
	const uint32_t site = tracecore_feedback_site(sites->function, offset, kind,
						      Py_MAX(line, 0),
						      label ? PyBytes_AS_STRING(label) : NULL);

	Py_XDECREF(label);
	return site;
}
