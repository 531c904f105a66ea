/* SPDX-License-Identifier: MIT */
/* Adds up samples with equal addresses, as loops give many, so that each is worked on once. */
#ifndef TC_PROFILE_REPEATS_H
#define TC_PROFILE_REPEATS_H

#include "base/array.h"
#include "base/map.h"
#include "import/samples.h"

/* Starts zeroed, but for where samples go. They lose their order, times and branches' flags. */
struct tc_repeats {
	int (*pass)(void *context, const struct tc_sample *sample);
	void *context;
	struct tc_map held; /* by the hash of their words */
	size_t bytes;
	TC_ARRAY(uint64_t) words;
	TC_ARRAY(struct tracecore_branch) branches;
};

/* These two return 0, -ENOMEM or what pass() does. A full table flushes itself. */
int tc_repeats_add(struct tc_repeats *repeats, const struct tc_sample *sample);
int tc_repeats_flush(struct tc_repeats *repeats);
void tc_repeats_release(struct tc_repeats *repeats);

#endif /* TC_PROFILE_REPEATS_H */
