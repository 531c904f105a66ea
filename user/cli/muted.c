// SPDX-License-Identifier: MIT
#include "cli/muted.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"

static const char *name_of(const struct tc_trace *trace, const struct tc_trace_muted *muted)
{
	const struct tc_trace_name *name = tc_trace_name(trace, muted->image, muted->id);

	return name ? name->name : "?";
}

static uint64_t from_ns(const struct tc_trace *trace, const struct tc_trace_muted *muted)
{
	const struct tc_clock *clock = &tc_trace_meta(trace)->clock;
	__int128 ticks = (int64_t)(muted->tsc - clock->tsc);

	return clock->mono_ns + (uint64_t)(ticks * 1000000000 / clock->hz);
}

void tc_muted_print(const struct tc_trace *trace, uint64_t first_ns)
{
	size_t count;
	const struct tc_trace_muted *muted = tc_trace_muted(trace, &count);

	if (count)
		printf("\n%17s  %s\n", "MUTED FROM", "FUNCTION");
	for (size_t i = 0; i < count; i++) {
		uint64_t ns = from_ns(trace, &muted[i]);

		printf("%17s  ",
		       ns > first_ns ? tc_duration_text(ns - first_ns).text : "the start");
		tc_text_print(stdout, name_of(trace, &muted[i]));
		putchar('\n');
	}
}

void tc_muted_add(struct tc_json *json, const struct tc_trace *trace)
{
	struct json_object *list = tc_json_array(json, tc_json_root(json), "muted");
	size_t count;
	const struct tc_trace_muted *muted = tc_trace_muted(trace, &count);

	for (size_t i = 0; i < count; i++) {
		struct json_object *object = tc_json_object(json, list, NULL);

		tc_json_text(json, object, "name", name_of(trace, &muted[i]));
		tc_json_number(json, object, "image", muted[i].image);
		tc_json_number(json, object, "from_ns", from_ns(trace, &muted[i]));
	}
}

void tc_muted_note(const struct tc_trace *trace)
{
	size_t count;

	tc_trace_muted(trace, &count);
	if (count)
		tc_cli_note("--max-overhead muted %s function%s, whose later calls count as their "
			    "callers' own time; 'tracectl info FILE' has the list",
			    tc_count_text(count).text, count == 1 ? "" : "s");
}
