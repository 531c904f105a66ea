// SPDX-License-Identifier: MIT
/*
 * A frame evaluator (PEP 523) serves all threads, however they were made, and leaves
 * sys.setprofile() to the script. Unlike a profile function, it lets bytecode run at full speed.
 */
#include <Python.h>

#include "python/frames.h"

#include <internal/pycore_frame.h>
#include <tracecore/tracecore.h>

#include "python/codes.h"
#include "python/feedback.h"
#include "python/names.h"
#include "python/stack.h"

#define RESUMABLE (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)

struct evaluation {
	PyThreadState *thread;
	_PyInterpreterFrame *frame;
	int throwing;
	PyObject *result;
};

static bool wants_calls, wants_feedback;
static _PyFrameEvalFunction next_evaluator;

static PyObject *evaluate(PyThreadState *thread, _PyInterpreterFrame *frame, int throwing);

static void evaluate_packed(void *context)
{
	struct evaluation *call = context;

	call->result = evaluate(call->thread, call->frame, call->throwing);
}

static __attribute__((noinline)) PyObject *evaluate_with_room(struct evaluation call)
{
	return tc_py_stack_call(evaluate_packed, &call) ? PyErr_NoMemory() : call.result;
}

/* Such a frame runs none of the function's body. Each later resumption is a call. */
static bool only_makes_generator(const _PyInterpreterFrame *frame)
{
	return frame->f_code->co_flags & RESUMABLE && frame->owner != FRAME_OWNED_BY_GENERATOR;
}

/* The observer is missing from a new thread, and after sys.settrace(None). */
static PyObject *run(PyThreadState *thread, _PyInterpreterFrame *frame, int throwing)
{
	PyObject *result;

	if (wants_feedback && !thread->c_tracefunc)
		tc_py_feedback_attach(thread);
	result = next_evaluator(thread, frame, throwing);
	if (wants_feedback && !thread->c_tracefunc)
		tc_py_feedback_attach(thread);
	return result;
}

static PyObject *evaluate(PyThreadState *thread, _PyInterpreterFrame *frame, int throwing)
{
	const void *const place = __builtin_frame_address(0);
	PyObject *result;
	uint32_t function;

	if ((uintptr_t)place < tc_py_stack_limit)
		return evaluate_with_room((struct evaluation){ thread, frame, throwing, NULL });
	if (!wants_calls || only_makes_generator(frame))
		return run(thread, frame, throwing);

	function = tc_py_function(frame->f_code, frame->f_globals);
	tracecore_enter(function, place);
	result = run(thread, frame, throwing);
	tracecore_leave(function, place, !result);
	return result;
}

int tc_py_frames_start(bool calls, bool feedback)
{
	PyThreadState *thread = PyThreadState_Get();

	if (tc_py_codes_init() || (calls && tc_py_names_init()) ||
	    (feedback && tc_py_feedback_start()))
		return -1;
	wants_calls = calls;
	wants_feedback = feedback;
	next_evaluator = _PyInterpreterState_GetEvalFrameFunc(thread->interp);
	_PyInterpreterState_SetEvalFrameFunc(thread->interp, evaluate);
	return 0;
}
