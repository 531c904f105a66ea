// SPDX-License-Identifier: MIT
/*
 * A trace function that CPython calls before each instruction, with the operands on the value
 * stack. It has no trace object, so sys.gettrace() returns None. A thread has room for one trace
 * function, and the script's own comes first.
 */
#include "python/feedback.h"

#include <internal/pycore_frame.h>
#include <opcode.h>

#include "python/advance.h"
#include "python/namesakes.h"
#include "python/shapes.h"
#include "python/sites.h"

/* Our values of a frame's f_trace_opcodes. A script can only store 0 or 1. */
enum {
	OBSERVED = 2,
	MAKING, /* it is in a call that makes an object or a class */
};

static const PyMethodDef *build_class;

static void claim(PyFrameObject *frame)
{
	frame->f_trace_lines = 0;
	if (frame->f_trace_opcodes != 1)
		frame->f_trace_opcodes = OBSERVED;
}

static void release(PyFrameObject *frame)
{
	frame->f_trace_lines = 1;
	if (frame->f_trace_opcodes != 1)
		frame->f_trace_opcodes = 0;
}

static struct tc_py_sites *sites_of(const _PyInterpreterFrame *frame)
{
	if (tc_py_recent_sites->code == frame->f_code)
		return tc_py_recent_sites;
	return tc_py_sites(frame->f_code, frame->f_func);
}

static uint32_t site_of(const struct tc_py_sites *sites, struct tc_py_step *step,
			enum tracecore_feedback_kind kind)
{
	if (__builtin_expect(!step->site, 0))
		step->site = tc_py_site(sites, step, kind);
	return step->site;
}

static uint32_t type_of(PyObject *object)
{
	return tc_py_type_shape(Py_TYPE(object));
}

static PyTypeObject *displayed_type(uint8_t opcode)
{
	switch (opcode) {
	case BUILD_TUPLE:
		return &PyTuple_Type;
	case BUILD_LIST:
		return &PyList_Type;
	case BUILD_SET:
		return &PySet_Type;
	default:
		return &PyDict_Type;
	}
}

static bool makes_something(PyObject *callee, Py_ssize_t nr_arguments)
{
	if (PyType_Check(callee))
		return callee != (PyObject *)&PyType_Type || nr_arguments == 3;
	return PyCFunction_CheckExact(callee) && ((PyCFunctionObject *)callee)->m_ml == build_class;
}

static void observe_call(PyFrameObject *frame, uint32_t site, PyObject *callee,
			 Py_ssize_t nr_arguments)
{
	tracecore_feedback_call(site, tc_py_callee_shape(callee));
	if (makes_something(callee, nr_arguments) && frame->f_trace_opcodes == OBSERVED)
		frame->f_trace_opcodes = MAKING;
}

static __attribute__((noinline)) void observe_made(const struct tc_py_sites *sites,
						   struct tc_py_step *call, PyObject *made)
{
	const bool is_class = PyType_Check(made);
	uint32_t *site = &call->made[is_class];

	if (!*site)
		*site = tc_py_site(sites, call,
				   is_class ? TRACECORE_FEEDBACK_DEFINE :
					      TRACECORE_FEEDBACK_CREATE);
	if (is_class)
		tracecore_feedback_define(*site, tc_py_class_shape((PyTypeObject *)made));
	else
		tracecore_feedback_create(*site, tc_py_layout_shape(made));
}

static bool is_call(const struct tc_py_step *step)
{
	return step->action == TC_PY_CALL || step->action == TC_PY_CALL_STAR;
}

static Py_ssize_t position_of(const _PyInterpreterFrame *frame)
{
	return frame->prev_instr - _PyCode_CODE(frame->f_code);
}

static int observe(PyFrameObject *object)
{
	_PyInterpreterFrame *frame = object->f_frame;
	struct tc_py_sites *sites = sites_of(frame);
	const bool made = object->f_trace_opcodes == MAKING;
	struct tc_py_step *step;
	PyObject **top, **base;

	if (made)
		object->f_trace_opcodes = OBSERVED;
	if (!sites)
		return 0;
	step = &sites->steps[position_of(frame)];
	/* The mark is stale if the frame has run on under a debugger that another thread set. */
	if (made && is_call(step - step->previous))
		observe_made(sites, step - step->previous, _PyFrame_StackPeek(frame));
	if (!step->action)
		step = tc_py_advance(frame, step);
	top = _PyFrame_GetStackPointer(frame) - 1;

	switch ((enum tc_py_action)step->action) {
	case TC_PY_NOTHING:
		break;
	case TC_PY_UNARY:
		tracecore_feedback_types(site_of(sites, step, TRACECORE_FEEDBACK_OPERANDS),
					 type_of(*top), 0);
		break;
	case TC_PY_BINARY:
		tracecore_feedback_types(site_of(sites, step, TRACECORE_FEEDBACK_OPERANDS),
					 type_of(top[-1]), type_of(*top));
		break;
	case TC_PY_LOAD:
		tracecore_feedback_access(site_of(sites, step, TRACECORE_FEEDBACK_LOAD),
					  tc_py_layout_shape(*top));
		break;
	case TC_PY_STORE:
		tracecore_feedback_access(site_of(sites, step, TRACECORE_FEEDBACK_STORE),
					  tc_py_layout_shape(*top));
		break;
	case TC_PY_METHOD:
		tracecore_feedback_access(site_of(sites, step, TRACECORE_FEEDBACK_LOAD),
					  tc_py_receiver_shape(*top));
		break;
	case TC_PY_CALL:
		base = top - step->oparg - 1;
		observe_call(object, site_of(sites, step, TRACECORE_FEEDBACK_CALL),
			     base[0] ? base[0] : base[1], step->oparg + (base[0] ? 1 : 0));
		break;
	case TC_PY_CALL_STAR:
		base = top - (step->oparg & 1) - 1;
		observe_call(object, site_of(sites, step, TRACECORE_FEEDBACK_CALL), base[0],
			     PyTuple_Check(base[1]) || PyList_Check(base[1]) ? Py_SIZE(base[1]) :
									       -1);
		break;
	case TC_PY_DISPLAY:
		tracecore_feedback_create(site_of(sites, step, TRACECORE_FEEDBACK_CREATE),
					  tc_py_type_shape(displayed_type(step->opcode)));
		break;
	}
	return 0;
}

static __attribute__((noinline)) int follow(PyFrameObject *object, int event)
{
	const _PyInterpreterFrame *frame = object->f_frame;
	const struct tc_py_sites *sites;

	/* A generator that yields may next run under the script's trace function. */
	if (event == PyTrace_RETURN) {
		release(object);
		return 0;
	}
	/* A line comes from a frame that began without us. An exception ends MAKING. */
	claim(object);
	if (event == PyTrace_CALL && position_of(frame) == frame->f_code->_co_firsttraceable) {
		sites = sites_of(frame);
		if (sites)
			tracecore_feedback_enter(sites->function);
	}
	return 0;
}

static int trace(PyObject *unused, PyFrameObject *object, int event, PyObject *argument)
{
	(void)unused;
	(void)argument;
	return event == PyTrace_OPCODE ? observe(object) : follow(object, event);
}

/* Before another trace function takes the thread, its frames get their defaults back. */
static int audit(const char *event, PyObject *arguments, void *unused)
{
	const PyThreadState *thread;

	(void)arguments;
	(void)unused;
	if (strcmp(event, "sys.settrace") != 0)
		return 0;
	thread = PyThreadState_Get();
	if (thread->c_tracefunc != trace)
		return 0;
	for (_PyInterpreterFrame *at = thread->cframe->current_frame; at; at = at->previous) {
		if (at->frame_obj)
			release(at->frame_obj);
	}
	return 0;
}

/* PyEval_SetTrace() would run the script's audit hooks. */
void tc_py_feedback_attach(PyThreadState *thread)
{
	if (thread->c_tracefunc || thread->tracing)
		return;
	PyThreadState_EnterTracing(thread);
	thread->c_tracefunc = trace;
	PyThreadState_LeaveTracing(thread);
}

int tc_py_feedback_start(void)
{
	PyObject *builder = PyDict_GetItemString(PyEval_GetBuiltins(), "__build_class__");

	if (builder && PyCFunction_CheckExact(builder))
		build_class = ((PyCFunctionObject *)builder)->m_ml;
	if (tc_py_shapes_init() || tc_py_namesakes_init())
		return -1;
	return PySys_AddAuditHook(audit, NULL);
}
