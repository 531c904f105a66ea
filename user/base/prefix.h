/* SPDX-License-Identifier: MIT */
/* tracectl finds its parts from its own place, so an installation can move. */
#ifndef TC_BASE_PREFIX_H
#define TC_BASE_PREFIX_H

#include <limits.h>

#include "base/error.h"

/* The folder that holds our bin, include and lib/tracecore, without a final slash. */
int tc_prefix_find(char prefix[PATH_MAX], struct tc_error *error);

#endif /* TC_BASE_PREFIX_H */
