// SPDX-License-Identifier: MIT
#include "base/prefix.h"

#include <stdlib.h>
#include <string.h>

int tc_prefix_find(char prefix[PATH_MAX], struct tc_error *error)
{
	if (!realpath("/proc/self/exe", prefix))
		return tc_fail_errno(error, "cannot find tracectl through /proc/self/exe");
	for (int i = 0; i < 2 && *prefix; i++)
		*strrchr(prefix, '/') = '\0';
	return 0;
}
