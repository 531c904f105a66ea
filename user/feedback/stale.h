/* SPDX-License-Identifier: MIT */
/* Finds the functions whose code differs between profiles. */
#ifndef TC_FEEDBACK_STALE_H
#define TC_FEEDBACK_STALE_H

#include "feedback/sites.h"

/* One function for each unit and name, in their order. */
typedef TC_ARRAY(const struct tracecore_feedback_function_info *) tc_stale_list;

/*
 * Several functions of a unit may share a name, as lambdas do. So a name is stale if @profiles
 * together know more versions of its code than any one of them. Returns 0 or -ENOMEM.
 */
int tc_stale_find(tc_stale_list *stale, struct tracecore_feedback_profile *const *profiles,
		  size_t count);
bool tc_stale_has(const tc_stale_list *stale,
		  const struct tracecore_feedback_function_info *function);

/* By unit, then name. */
int tc_function_compare_names(const struct tracecore_feedback_function_info *a,
			      const struct tracecore_feedback_function_info *b);

#endif /* TC_FEEDBACK_STALE_H */
