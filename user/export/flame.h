/* SPDX-License-Identifier: MIT */
/* What folded stacks, the flame graph and the page share. */
#ifndef TC_EXPORT_FLAME_H
#define TC_EXPORT_FLAME_H

#include "analysis/stacks.h"
#include "export/export.h"

/* Sums the time that @export asks for, and warns of what is left out. Free stacks->nodes.items. */
int tc_flame_collect(struct tc_stacks *stacks, const struct tc_export *export,
		     struct tc_error *error);

/* Writes one <svg> element of the widest @frames_max frames, with its style and its script. */
int tc_flame_draw(const struct tc_stacks *stacks, const struct tc_export *export, size_t frames_max,
		  struct tc_error *error);

#endif /* TC_EXPORT_FLAME_H */
