/* SPDX-License-Identifier: MIT */
/* Finds and loads the files of our kernel modules. */
#ifndef TC_CAPTURE_MODULES_H
#define TC_CAPTURE_MODULES_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

#define TC_MODULE_NAME "tracecore"

#ifdef TC_SOURCE_DIR
#define TC_MODULE_BUILD_FIX "run 'make module'"
#else
#define TC_MODULE_BUILD_FIX "install or reinstall tracecore-dkms"
#endif

struct tc_module_file {
	char path[PATH_MAX];
	char release[128]; /* of the kernel that it was built for */
	bool installed;	   /* modprobe finds it */
	bool is_signed;
	char signer[128]; /* the name in its key's certificate */
};

/*
 * Looks beside $TRACECORE_KO, then among the installed modules, then in the checkout that this
 * program was built in. Takes the first that was built for @release, or else the first at all.
 * A package has no checkout, nor has the other machine that a @root other than "" stands for.
 */
bool tc_module_find(const char *root, const char *release, const char *name,
		    struct tc_module_file *file);

/* What to do about a kernel that does not trust @file. */
const char *tc_module_signing_fix(const struct tc_module_file *file);

/* Does nothing if it is loaded already. */
int tc_module_load_trampoline(struct tc_error *error);

/* Says how to load the main module, and returns -ENODEV. */
int tc_module_fail_not_loaded(struct tc_error *error);

#endif /* TC_CAPTURE_MODULES_H */
