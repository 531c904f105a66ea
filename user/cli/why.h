/* SPDX-License-Identifier: MIT */
/* Prints why a call was slow. */
#ifndef TC_CLI_WHY_H
#define TC_CLI_WHY_H

#include "analysis/why.h"
#include "base/json.h"

/* @first_ns is the time of the trace's first event. Returns 0 or -ENOMEM. */
int tc_why_print(FILE *out, const struct tc_why *why, uint64_t first_ns);
/* Adds the answer's fields to @object. */
void tc_why_add_json(struct tc_json *json, struct json_object *object, const struct tc_why *why);

#endif /* TC_CLI_WHY_H */
