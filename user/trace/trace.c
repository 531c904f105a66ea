// SPDX-License-Identifier: MIT
#include "trace/trace.h"

#include <string.h>

#include "base/units.h"
#include "trace/format.h"

const char *tc_layer_name(enum tc_layer layer)
{
	static const char *const names[TC_NR_LAYERS] = {
		[TC_LAYER_USER] = "user",     [TC_LAYER_SYSCALL] = "syscall",
		[TC_LAYER_KERNEL] = "kernel", [TC_LAYER_IRQ] = "irq",
		[TC_LAYER_FAULT] = "fault",
	};

	return names[layer];
}

uint64_t tc_clock_ticks(const struct tc_clock *clock, uint64_t ns)
{
	unsigned __int128 ticks = ((unsigned __int128)ns * clock->hz + TC_NS_PER_SECOND - 1) /
				  TC_NS_PER_SECOND;

	return ticks > UINT64_MAX ? UINT64_MAX : (uint64_t)ticks;
}

uint64_t tc_mapping_key(const struct tc_trace_mapping *mapping)
{
	const char *text = mapping->build_id && *mapping->build_id ? mapping->build_id :
								     mapping->path;

	return XXH3_64bits(text, strnlen(text, TC_TEXT_MAX)) | 1;
}
