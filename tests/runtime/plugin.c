// SPDX-License-Identifier: MIT
#include "scenario.h"

CALL int plugin_inner(int x)
{
	return x + 1;
}

CALL int plugin_entry(int x)
{
	return 2 * plugin_inner(x);
}
