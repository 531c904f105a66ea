/* SPDX-License-Identifier: MIT */
/*
 * The recording side. A thread counts in its own memory, and takes the lock only for a fact that
 * is new to it. The process's sites list the facts, and hold the counts of threads that have gone.
 */
#ifndef TC_RUNTIME_FEEDBACK_RECORDER_H
#define TC_RUNTIME_FEEDBACK_RECORDER_H

#include "runtime/feedback/format.h"

#define TC_FEEDBACK_SITES_MAX (1u << 22) /* with the functions */
#define TC_FEEDBACK_SHAPES_MAX (1u << 22)

/* Ids are this far apart, so that they index a thread's words as they are. */
#define TC_FEEDBACK_SITE_WORDS 4

/*
 * The first shapes' ids have only these bits. So left + 2 * right, one instruction, differs for
 * each pair of them, and by enough to reach another slot. Later ids are their numbers with the top
 * bit set, which keeps their sums clear of those.
 */
#define TC_FEEDBACK_EARLY_BITS 0x15555554u
#define TC_FEEDBACK_EARLY_SHAPES (1u << 14)
#define TC_FEEDBACK_LATE_SHAPE (1u << 31)

/* A fact's key. It is never 0. */
static inline uint64_t tc_feedback_key(uint32_t left, uint32_t right)
{
	return ((uint64_t)right << 32) + left + 1;
}

static inline uint32_t tc_feedback_left(uint64_t key)
{
	return key - 1;
}

static inline uint32_t tc_feedback_right(uint64_t key)
{
	return (key - 1) >> 32;
}

/* Stands for all the facts that a site does not list. No shapes have this key. */
#define TC_FEEDBACK_UNLISTED UINT64_MAX

enum tc_feedback_tally {
	TC_TALLY_EXITED,
	TC_TALLY_RUNNING, /* 0, except while a snapshot is taken */
	TC_NR_TALLIES,
};

struct tc_feedback_fact {
	uint64_t key;
	uint64_t counts[TC_NR_TALLIES];
};

/* A function's entries are counted at a site of kind 0. Sites and functions last for ever. */
struct tc_feedback_site {
	struct tc_feedback_function *function;
	const char *label;
	uint32_t id, offset, kind, line;

	/* Under the lock. */
	uint64_t counts[TC_NR_TALLIES];
	struct tc_feedback_fact *facts; /* by text */
	uint32_t nr_facts;
	uint64_t last_key; /* once the list is full, else 0. Also read without the lock */
};

struct tc_feedback_function {
	const char *unit, *name;
	uint64_t code_hash;
	struct tc_feedback_site entry;
	void *sites; /* a tree */
};

/* lock.c. The lock is held across a fork. Its holder takes no signal, whose handler might exit. */

void tc_feedback_lock(void);
void tc_feedback_unlock(void);

/* names.c. These need no lock. */

/* NULL unless @id names a site or a function. Ids leave no gaps. */
struct tc_feedback_site *tc_feedback_site_of(uint32_t id);
bool tc_feedback_is_shape(uint32_t shape);

#define tc_feedback_for_each_site(site)                                                      \
	for (struct tc_feedback_site * (site) = tc_feedback_site_of(TC_FEEDBACK_SITE_WORDS); \
	     (site); (site) = tc_feedback_site_of((site)->id + TC_FEEDBACK_SITE_WORDS))

/* facts.c */

/* These two need no lock. A fact that is past the list stays so. */
struct tracecore_feedback_fact tc_feedback_fact_texts(uint64_t key);
bool tc_feedback_is_past_list(const struct tc_feedback_site *site, uint64_t key);

/* These need the lock. The first returns the list's new length, or 0 if it did not grow. */
uint32_t tc_feedback_list_fact(struct tc_feedback_site *site, uint64_t key);
void tc_feedback_tally(struct tc_feedback_site *site, uint64_t key, enum tc_feedback_tally tally,
		       uint64_t count);
void tc_feedback_forget_facts(struct tc_feedback_site *site);

/* event.c */

void tc_feedback_announce(const struct tc_feedback_site *site, uint64_t key, uint32_t nr_facts);

/* probes.c. Only their thread changes probes, under the lock. */

struct tc_feedback_probes {
	struct tc_feedback_probe *sites;
	size_t nr_sites;
};

/* Lets the inline functions count a new fact, if it can. May move @probes->sites. */
void tc_feedback_probes_add(struct tc_feedback_probes *probes, uint32_t id, uint64_t key);
uint64_t tc_feedback_probes_count(const struct tc_feedback_probes *probes, uint32_t id,
				  uint64_t key);
void tc_feedback_probes_free(struct tc_feedback_probes *probes);

/* threads.c */

/* Under the lock: brings TC_TALLY_RUNNING up to date. */
void tc_feedback_tally_threads(void);
/* Whether a thread that has observed anything still runs. Takes the lock. */
bool tc_feedback_has_threads(void);
void tc_feedback_threads_forked(void);

/* snapshot.c */

/* Adds all that the process has seen. Takes the lock. */
int tc_feedback_snapshot(struct tc_feedback_builder *builder);

/* saving.c */

/* Call without the lock, after a thread's first observation. */
void tc_feedback_start_saving(void);
void tc_feedback_saving_forked(void);

#endif /* TC_RUNTIME_FEEDBACK_RECORDER_H */
