// SPDX-License-Identifier: MIT
#include "base/progress.h"

static tc_progress_watcher *current;

void tc_progress_watch(tc_progress_watcher *watcher)
{
	current = watcher;
}

void tc_progress(const char *stage, uint64_t done, uint64_t total)
{
	if (current && total)
		current(stage, done < total ? done : total, total);
}
