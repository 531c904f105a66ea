/* SPDX-License-Identifier: MIT */
/* Turns globs into the list of kernel functions that a capture hooks. */
#ifndef TC_CAPTURE_FUNCTIONS_H
#define TC_CAPTURE_FUNCTIONS_H

#include "capture/options.h"
#include "uapi/device.h"

/* Why a function is left out. */
enum tc_function_verdict {
	TC_FUNCTION_CHOSEN,
	TC_FUNCTION_NO_SITE,
	TC_FUNCTION_UNSAFE,
	TC_FUNCTION_SKIPPED,
	TC_FUNCTION_ARGUMENTS,
	TC_FUNCTION_HOOKED,
	TC_FUNCTION_ALIAS, /* traced under another of its names */
};

struct tc_function {
	struct tracecore_function hook;
	char *name; /* one allocation, with @module */
	const char *module;
	enum tc_function_verdict verdict;
	bool clone;
	bool matched; /* by a glob, and not merely needed for faults */
	bool fault;   /* its calls are the page faults */
};

/* Starts zeroed. In rising address, with those left out. */
struct tc_functions {
	TC_ARRAY(struct tc_function) list;
};

/* Where the facts come from. */
struct tc_functions_kernel {
	const char *kallsyms;
	const char *btf_directory; /* NULL if no arguments need counting */
	/* Fills in each site. */
	int (*probe)(void *context, struct tracecore_function *hooks, size_t count,
		     struct tc_error *error);
	void *context;
};

/* Chooses what the options' globs match, and the fault handler if they ask for faults. */
int tc_functions_choose(struct tc_functions *functions, const struct tc_capture_options *options,
			const struct tc_functions_kernel *kernel, struct tc_error *error);

/* Leaves out, with a warning, those that something else has hooked. Fails if there are none. */
int tc_functions_drop_hooked(struct tc_functions *functions,
			     const struct tc_capture_options *options, struct tc_error *error);

/* @glob is as --kernel-fn takes it. */
bool tc_function_matches(const struct tc_function *function, const char *glob);
size_t tc_functions_count(const struct tc_functions *functions, enum tc_function_verdict verdict);
bool tc_functions_have_faults(const struct tc_functions *functions);
void tc_functions_free(struct tc_functions *functions);

#endif /* TC_CAPTURE_FUNCTIONS_H */
