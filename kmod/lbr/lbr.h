/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * LBR snapshots, for the event sources. A source that may want one pauses the LBR first
 * of all, so that recording its event does not push out the branches that led to it.
 */
#ifndef TRACECORE_LBR_H
#define TRACECORE_LBR_H

#include <linux/irqflags.h>

#include "counters.h"
#include "registers.h"

extern struct tc_lbr tc_lbr;
/* A bit for each enum tracecore_occasion that the capture wants. */
extern u32 tc_lbr_occasions;

void tc_lbr_init(void);

struct tc_lbr_pause {
	unsigned long irq_flags;
	bool wanted, frozen;
};

/*
 * If the capture wants any of @occasions, turns interrupts and the LBR off until
 * tc_lbr_resume(), which the same function must call. That path takes no branch.
 */
static __always_inline struct tc_lbr_pause tc_lbr_pause(u32 occasions)
{
	struct tc_lbr_pause pause = { .wanted = READ_ONCE(tc_lbr_occasions) & occasions };

	if (likely(pause.wanted)) {
		raw_local_irq_save(pause.irq_flags);
		pause.frozen = likely(tc_lbr_counter_active()) && tc_lbr_freeze(&tc_lbr);
	}
	return pause;
}

static __always_inline void tc_lbr_resume(struct tc_lbr_pause pause)
{
	if (pause.frozen)
		tc_lbr_thaw(&tc_lbr);
	if (pause.wanted)
		raw_local_irq_restore(pause.irq_flags);
}

/* During a pause, these record a snapshot if the capture wants one. _put is for inside a write. */
void tc_lbr_record(enum tracecore_occasion occasion, u32 side);
void tc_lbr_put(enum tracecore_occasion occasion, u32 side);

/* Whether the function @id takes a snapshot when it returns. For attaching, or inside a write. */
bool tc_lbr_covers_exit(u32 id);

#endif /* TRACECORE_LBR_H */
