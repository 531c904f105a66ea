// SPDX-License-Identifier: MIT
/* Folded stacks: a line for each stack, with its frames between semicolons and its own time. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "export/flame.h"

/* Viewers load the whole file, and browsers' strings end not far above this. */
#define VIEWER_BYTES_MAX ((uint64_t)256 << 20)

static void warn_of_limits(const struct tc_stacks *stacks, const struct tc_export *export)
{
	if (stacks->nodes.count == 1)
		export->warn(
			"no call was exported; 'tracectl show' with the same filters says why");
	else if (!stacks->nodes.items[0].total_ns)
		export->warn("the selected calls hold no such time, so there are no stacks");
	if (stacks->unknown_ns)
		export->warn("%s in calls is left out, because no record says whether the thread "
			     "was on a CPU; --time wall counts it",
			     tc_duration_text(stacks->unknown_ns).text);
	if (stacks->too_deep)
		export->warn("calls more than %d deep count as their callers' own time",
			     TC_STACKS_CALLS_MAX);
	if (stacks->too_many)
		export->warn("only the first %s different stacks are told apart; narrow them with "
			     "--threshold, --name or --depth",
			     tc_count_text(TC_STACKS_NODES_MAX).text);
}

int tc_flame_collect(struct tc_stacks *stacks, const struct tc_export *export,
		     struct tc_error *error)
{
	static const uint32_t states[] = {
		[TC_EXPORT_ON_CPU] = 1u << TC_STATE_RUNNING,
		[TC_EXPORT_OFF_CPU] = 1u << TC_STATE_RUNNABLE | 1u << TC_STATE_BLOCKED,
	};
	int ret;

	*stacks = (struct tc_stacks){ .filter = export->filter,
				      .levels = export->levels,
				      .states = states[export->time] };
	if (stacks->states && !(tc_trace_meta(export->trace)->events & TC_EVENTS_SCHED))
		return tc_fail(error, -ENODATA,
			       "%s holds no scheduling, so time on and off a CPU cannot be told "
			       "apart; use --time wall, or %s",
			       export->path, tc_scheduling_advice(tc_trace_meta(export->trace)));
	ret = tc_stacks_collect(stacks, export->trace, export->decoder, error);
	if (!ret)
		warn_of_limits(stacks, export);
	return ret;
}

/* A semicolon would end the frame, and a number after a last space would pass for a count. */
static void write_name(FILE *out, const char *name)
{
	const char *space = strrchr(name, ' ');

	if (space && space[1 + strspn(space + 1, "0123456789.")])
		space = NULL;
	while (*name) {
		const char *end = strchrnul(name, ';');

		if (space && space >= name && space < end)
			end = space;
		tc_text_write(out, name, end - name);
		if (*end)
			fprintf(out, "\\x%02x", *end++);
		name = end;
	}
}

/* Returns about how many bytes it wrote. */
static uint64_t write_stack(FILE *out, const struct tc_stacks *stacks,
			    const struct tc_stack_node *node)
{
	uint64_t size = strlen(node->name) + 1;

	if (node->parent) {
		size += write_stack(out, stacks, &stacks->nodes.items[node->parent]);
		fputc(';', out);
	}
	write_name(out, node->name);
	if (node->function && node->function->layer != TC_LAYER_USER)
		fputs("_[k]", out);
	return size;
}

int tc_export_folded(const struct tc_export *export, struct tc_error *error)
{
	struct tc_stacks stacks;
	uint64_t size = 0;
	const int ret = tc_flame_collect(&stacks, export, error);

	for (size_t i = 0; !ret && i < stacks.nodes.count && !ferror(export->out); i++) {
		const struct tc_stack_node *node = &stacks.nodes.items[i];

		if (!node->self_ns)
			continue;
		size += write_stack(export->out, &stacks, node);
		fprintf(export->out, " %" PRIu64 "\n", node->self_ns);
	}
	if (size > VIEWER_BYTES_MAX)
		export->warn("%s of stacks is more than most viewers load; narrow them with "
			     "--threshold, --name or --depth",
			     tc_size_text(size).text);
	free(stacks.nodes.items);
	return ret;
}
