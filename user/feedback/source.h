/* SPDX-License-Identifier: MIT */
/* The source lines of sites, where their files are at hand. */
#ifndef TC_FEEDBACK_SOURCE_H
#define TC_FEEDBACK_SOURCE_H

#include <time.h>

#include "base/map.h"
#include "feedback/sites.h"

/* Starts zeroed but for the time. */
struct tc_sources {
	struct timespec recorded; /* a file that was modified after this is not quoted */
	const char *changed;	  /* the first unit found to differ from the profile, or NULL */
	struct tc_map files;
};

/* Without its indentation. NULL if it is not here, or may not be the line that was recorded. */
const char *tc_source_line(struct tc_sources *sources, const struct tc_site *site);
void tc_sources_release(struct tc_sources *sources);

#endif /* TC_FEEDBACK_SOURCE_H */
