/* SPDX-License-Identifier: MIT */
/* The names of the files that firings are saved in: STEM.1.trace, STEM.2.trace and so on. */
#ifndef TC_CAPTURE_TRIGGER_FILES_H
#define TC_CAPTURE_TRIGGER_FILES_H

#include <limits.h>

#include "capture/options.h"

#define TC_STEM_MAX (PATH_MAX - 64)

struct tc_firing_path {
	char text[PATH_MAX];
};

/* False for no output, and for one that is a device, a pipe or a descriptor. */
bool tc_firing_files_possible(const char *output);
/* Writes the absolute stem of @output to the TC_STEM_MAX bytes at @stem. */
int tc_firing_stem(char *stem, const char *output, struct tc_error *error);
/* The same, but relative if @output is. */
void tc_firing_typed_stem(char *stem, const char *output);
struct tc_firing_path tc_firing_path(const char *stem, uint32_t number);
/* Renames an earlier run's files to NAME.~K~, and tells @listener. */
int tc_firing_files_set_aside(const char *stem, const struct tc_capture_options *listener,
			      struct tc_error *error);

#endif /* TC_CAPTURE_TRIGGER_FILES_H */
