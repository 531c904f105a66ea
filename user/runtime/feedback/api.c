// SPDX-License-Identifier: MIT
/* The observations as functions, for callers that cannot inline C. */
#define TRACECORE_NO_INLINE
#include <tracecore/feedback.h>

void tracecore_feedback_enter(uint32_t function)
{
	tracecore_feedback_observe(function, 0, 0);
}

void tracecore_feedback_types(uint32_t site, uint32_t left, uint32_t right)
{
	tracecore_feedback_observe(site, left, right);
}

void tracecore_feedback_call(uint32_t site, uint32_t callee)
{
	tracecore_feedback_observe(site, callee, 0);
}

void tracecore_feedback_define(uint32_t site, uint32_t shape)
{
	tracecore_feedback_observe(site, shape, 0);
}

void tracecore_feedback_create(uint32_t site, uint32_t shape)
{
	tracecore_feedback_observe(site, shape, 0);
}

void tracecore_feedback_access(uint32_t site, uint32_t shape)
{
	tracecore_feedback_observe(site, shape, 0);
}
