// SPDX-License-Identifier: MIT
#include "import/pt/timing.h"

#include <sys/param.h>

/* In nanoseconds for each instruction. */
#define PACE_ASSUMED 1.0
#define PACE_FASTEST (1.0 / 16)

static void write_event(struct tc_encoder *encoder, uint64_t ns, const struct tc_pt_event *event)
{
	switch (event->kind) {
	case TC_PT_EVENT_SEEN:
		tc_encoder_extended(encoder, ns, TRACECORE_SEEN, 0, NULL, 0);
		break;
	case TC_PT_EVENT_INSIDE:
	case TC_PT_EVENT_INSIDE_AT_GAP:
		tc_encoder_extended(encoder, ns, TRACECORE_INSIDE,
				    event->kind == TC_PT_EVENT_INSIDE_AT_GAP, &event->value,
				    sizeof(event->value));
		break;
	case TC_PT_EVENT_LOST:
		tc_encoder_lost(encoder, ns, (enum tracecore_loss)event->value, 0);
		break;
	default:
		tc_encoder_call(encoder, ns, (enum tracecore_kind)event->kind, event->value);
	}
}

static uint64_t time_at(const struct tc_pt_timing *timing, uint64_t position, double pace,
			uint64_t room)
{
	const double passed = (double)position * pace;

	return timing->ns + (passed < (double)room ? (uint64_t)passed : room);
}

static void spread(struct tc_pt_timing *timing, double pace, uint64_t room)
{
	for (size_t i = 0; i < timing->waiting.count; i++) {
		const struct tc_pt_event *event = &timing->waiting.items[i];

		write_event(timing->encoder, time_at(timing, event->position, pace, room), event);
	}
	timing->ns = time_at(timing, timing->position, pace, room);
	timing->waiting.count = 0;
	timing->position = 0;
}

void tc_pt_timing_add(struct tc_pt_timing *timing, uint32_t kind, uint32_t value)
{
	if (timing->waiting.count == TC_PT_WAITING_MAX)
		spread(timing, PACE_FASTEST, UINT64_MAX - timing->ns);
	if (tc_array_push(&timing->waiting, (struct tc_pt_event){ timing->position, kind, value }))
		timing->failed = true;
}

void tc_pt_timing_settle(struct tc_pt_timing *timing, uint64_t limit_ns, uint64_t next_ns)
{
	const uint64_t room = limit_ns > timing->ns ? limit_ns - timing->ns : 0;
	double pace = timing->position ? (double)room / (double)timing->position : 0;

	/* The instructions did not fill the interval, so they take what they took before. */
	if (timing->stopped)
		pace = MIN(pace, timing->pace > 0 ? timing->pace : PACE_ASSUMED);
	else if (pace > 0)
		timing->pace = pace;
	spread(timing, pace, room);
	timing->ns = MAX(timing->ns, next_ns);
	timing->stopped = false;
}
