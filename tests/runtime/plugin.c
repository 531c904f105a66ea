// SPDX-License-Identifier: MIT
#include "scenario.h"

#ifdef LARGE
/* So that its cells do not fit where the small one's were. */
__asm__(".pushsection .text; .skip 1 << 20; .popsection");
#endif

CALL int plugin_inner(int x)
{
	return x + 1;
}

CALL int plugin_entry(int x)
{
	return 2 * plugin_inner(x);
}
