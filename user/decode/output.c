// SPDX-License-Identifier: MIT
#include "decode/output.h"

#include "base/array.h"

int tc_output_mark(struct tc_output *out, struct tc_point *at, const struct tc_mark *mark)
{
	if (!tc_output_admit(out, mark->ts_ns, 1))
		return 0;
	at->items++;
	out->totals.marks++;
	return out->sink.mark ? out->sink.mark(out->sink.context, mark) : 0;
}

int tc_output_branches(struct tc_output *out, struct tc_point *at,
		       const struct tc_branches *branches)
{
	if (!tc_output_admit(out, branches->ts_ns, 1))
		return 0;
	at->items++;
	out->totals.snapshots++;
	out->totals.snapshot_flags |= branches->flags;
	return out->sink.branches ? out->sink.branches(out->sink.context, branches) : 0;
}

int tc_output_gap(struct tc_output *out, struct tc_point *at, const struct tc_gap *gap)
{
	if (!tc_output_admit(out, gap->end_ns, 0))
		return 0;
	if (at)
		at->items++;
	out->totals.gaps++;
	return out->sink.gap ? out->sink.gap(out->sink.context, gap) : 0;
}

int tc_output_sched(struct tc_output *out, struct tc_sched *sched)
{
	sched->ts_ns = out->sched_ns = tc_later(sched->ts_ns, out->sched_ns);
	if (!tc_output_admit(out, sched->ts_ns, 1))
		return 0;
	out->totals.sched++;
	return out->sink.sched ? out->sink.sched(out->sink.context, sched) : 0;
}

const char *tc_call_end_name(enum tc_call_end end)
{
	static const char *const names[] = {
		[TC_END_RETURN] = "return",	[TC_END_TAIL] = "tail",
		[TC_END_TAIL_OUT] = "tail-out", [TC_END_UNWOUND] = "unwound",
		[TC_END_OPEN] = "open",
	};

	return names[end];
}

const char *tc_call_flag_name(uint32_t flag)
{
	switch (flag) {
	case TC_CALL_START_UNKNOWN:
		return "start-unknown";
	case TC_CALL_END_UNKNOWN:
		return "end-unknown";
	case TC_CALL_SPANS_GAP:
		return "spans-gap";
	default:
		return "bad-clock";
	}
}

const char *tc_gap_cause_name(enum tc_gap_cause cause)
{
	static const char *const names[] = {
		[TC_GAP_OVERWRITTEN] = "overwritten",
		[TC_GAP_DROPPED] = "dropped",
		[TC_GAP_DAMAGED] = "damaged",
		[TC_GAP_IN_FLIGHT] = "in-flight",
		[TC_GAP_CLOCK] = "clock",
		[TC_GAP_OVERFLOW] = "overflow",
		[TC_GAP_NO_BINARY] = "missing-binary",
		[TC_GAP_NO_SWITCH] = "missing-switch",
		[TC_GAP_ENDLESS] = "endless-loop",
	};

	return names[cause];
}

const char *tc_occasion_name(enum tracecore_occasion occasion)
{
	static const char *const names[] = {
		[TRACECORE_AT_SAMPLE] = "sample",   [TRACECORE_AT_MARK] = "mark",
		[TRACECORE_AT_TRIGGER] = "trigger", [TRACECORE_AT_EXIT] = "exit",
		[TRACECORE_AT_REQUEST] = "request",
	};

	return occasion < TC_ARRAY_SIZE(names) ? names[occasion] : "unknown";
}

int tc_output_timings(struct tc_output *out)
{
	const size_t count = out->nr_timings;

	out->nr_timings = 0;
	return count ? out->sink.timings(out->sink.context, out->timings, count) : 0;
}
