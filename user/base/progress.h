/* SPDX-License-Identifier: MIT */
/* Long work says how far it has come, to the process's one watcher if it has any. */
#ifndef TC_BASE_PROGRESS_H
#define TC_BASE_PROGRESS_H

#include <stdint.h>

/* @stage is a few words of ours, such as "reading". A watcher preserves errno. */
typedef void tc_progress_watcher(const char *stage, uint64_t done, uint64_t total);

/* NULL for none. Only a process with a single thread may have a watcher. */
void tc_progress_watch(tc_progress_watcher *watcher);

/* A watcher may read the clock, so call this once in thousands of events. */
void tc_progress(const char *stage, uint64_t done, uint64_t total);

#endif /* TC_BASE_PROGRESS_H */
