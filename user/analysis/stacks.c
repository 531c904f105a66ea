// SPDX-License-Identifier: MIT
/* Sweeps each thread's time once, and charges every stretch to the innermost open call. */
#include "analysis/stacks.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "analysis/executions_store.h"
#include "analysis/walk.h"
#include "base/map.h"
#include "base/outfile.h"

struct frame {
	uint32_t node;
	uint64_t end_ns;
};

struct sweep {
	struct tc_stacks *stacks;
	const struct tc_decoder *decoder;
	struct tc_error *error;
	struct tc_map roots;	/* a thread name's hash to its node */
	struct tc_map children; /* parent and function to node */

	const struct tc_thread *thread;
	struct tc_window window;
	uint64_t now_ns;
	struct frame frames[TC_STACKS_CALLS_MAX];
	uint32_t root, nr_frames;

	/* A history is replayed in one go, so the thread's waits here for the sweep to read it. */
	struct tc_histories histories;
	FILE *intervals;
	uint64_t nr_unread;
	struct tc_interval interval;
};

static int fail_history(const struct sweep *sweep)
{
	return tc_fail_errno(sweep->error, "cannot keep a thread's history in $TMPDIR");
}

static int keep_interval(void *context, const struct tc_interval *interval)
{
	struct sweep *sweep = context;

	if (interval->state == TC_STATE_UNKNOWN)
		return 0;
	sweep->nr_unread++;
	return fwrite(interval, sizeof(*interval), 1, sweep->intervals) ? 0 : fail_history(sweep);
}

static int load_history(struct sweep *sweep)
{
	int ret;

	sweep->nr_unread = 0;
	sweep->interval = (struct tc_interval){ 0 };
	rewind(sweep->intervals);
	ret = tc_histories_replay(&sweep->histories, sweep->thread, keep_interval, sweep);
	return ret ?: fseek(sweep->intervals, 0, SEEK_SET) ? fail_history(sweep) : 0;
}

static int charge_states(struct sweep *sweep, uint64_t *sum, uint64_t from_ns, uint64_t to_ns)
{
	struct tc_interval *interval = &sweep->interval;
	uint64_t known_ns = 0;

	for (;; sweep->nr_unread--) {
		const uint64_t start_ns = MAX(from_ns, interval->start_ns);
		const uint64_t end_ns = MIN(to_ns, interval->end_ns);

		if (start_ns < end_ns) {
			known_ns += end_ns - start_ns;
			if (sweep->stacks->states & 1u << interval->state)
				*sum += end_ns - start_ns;
		}
		if (interval->end_ns >= to_ns || !sweep->nr_unread)
			break;
		if (!fread(interval, sizeof(*interval), 1, sweep->intervals))
			return fail_history(sweep);
	}
	sweep->stacks->unknown_ns += to_ns - from_ns - known_ns;
	return 0;
}

static int advance(struct sweep *sweep, uint64_t ns)
{
	const uint64_t from_ns = sweep->now_ns, to_ns = MIN(ns, sweep->window.to_ns);
	uint64_t *sum;

	if (to_ns <= from_ns)
		return 0;
	sweep->now_ns = to_ns;
	if (!sweep->nr_frames)
		return 0;
	sum = &sweep->stacks->nodes.items[sweep->frames[sweep->nr_frames - 1].node].self_ns;
	if (sweep->stacks->states)
		return charge_states(sweep, sum, from_ns, to_ns);
	*sum += to_ns - from_ns;
	return 0;
}

static int leave_until(struct sweep *sweep, uint64_t level)
{
	int ret = 0;

	for (; !ret && sweep->nr_frames > level; sweep->nr_frames--)
		ret = advance(sweep, sweep->frames[sweep->nr_frames - 1].end_ns);
	return ret;
}

/* Returns the index of the node at @key, which is @node if it is new; 0 without room for it. */
static int find_node(struct sweep *sweep, struct tc_map *map, uint64_t key,
		     struct tc_stack_node node)
{
	struct tc_stacks *stacks = sweep->stacks;
	uintptr_t index = (uintptr_t)tc_map_get(map, key);

	if (index)
		return (int)index;
	if (node.function && stacks->nodes.count >= TC_STACKS_NODES_MAX) {
		stacks->too_many = true;
		return 0;
	}
	index = stacks->nodes.count;
	node.depth = stacks->nodes.items[node.parent].depth + 1;
	if (tc_array_push(&stacks->nodes, node) || tc_map_put(map, key, (void *)index))
		return tc_fail_memory(sweep->error);
	return (int)index;
}

static int begin_thread(struct sweep *sweep, const struct tc_thread *thread)
{
	const char *name = tc_thread_name(thread->comm);
	int ret = leave_until(sweep, 0);

	if (ret)
		return ret;
	ret = find_node(sweep, &sweep->roots, XXH3_64bits(name, strlen(name)),
			(struct tc_stack_node){ .name = name });
	if (ret < 0)
		return ret;
	sweep->root = (uint32_t)ret;
	sweep->thread = thread;
	sweep->window = tc_filter_window(sweep->stacks->filter,
					 tc_decoder_totals(sweep->decoder)->first_ns);
	sweep->now_ns = sweep->window.from_ns;
	return sweep->stacks->states ? load_history(sweep) : 0;
}

static int enter(struct sweep *sweep, const struct tc_call *call)
{
	const struct tc_function *function = call->function;
	const uint32_t parent = sweep->nr_frames ? sweep->frames[sweep->nr_frames - 1].node :
						   sweep->root;
	const int node =
		find_node(sweep, &sweep->children, (uint64_t)parent << 32 | function->index,
			  (struct tc_stack_node){
				  .name = function->name, .function = function, .parent = parent });

	if (node <= 0)
		return node;
	sweep->stacks->nodes.items[node].calls++;
	sweep->frames[sweep->nr_frames++] = (struct frame){ node, call->start_ns + call->dur_ns };
	return 0;
}

static int visit(void *context, const struct tc_item *item, uint64_t level)
{
	const struct tc_call *call = &item->call;
	struct sweep *sweep = context;
	int ret;

	if (item->kind != TC_ITEM_CALL)
		return 0;
	ret = call->thread == sweep->thread ? 0 : begin_thread(sweep, call->thread);
	if (ret || level > sweep->nr_frames) /* its caller was left out */
		return ret;
	if (level == TC_STACKS_CALLS_MAX) {
		sweep->stacks->too_deep = true;
		return 0;
	}
	return leave_until(sweep, level) ?: advance(sweep, call->start_ns) ?: enter(sweep, call);
}

static int collect_histories(struct sweep *sweep, const struct tc_trace *trace,
			     struct tc_decoder *decoder)
{
	const int fd = tc_tempfile_open(sweep->error);

	if (fd < 0)
		return fd;
	sweep->intervals = fdopen(fd, "w+");
	if (sweep->intervals)
		return tc_histories_collect(&sweep->histories, trace, decoder);
	close(fd);
	return tc_fail_memory(sweep->error);
}

static void add_up(struct tc_stacks *stacks)
{
	for (size_t i = stacks->nodes.count - 1; i; i--) {
		struct tc_stack_node *node = &stacks->nodes.items[i];

		node->total_ns += node->self_ns;
		stacks->nodes.items[node->parent].total_ns += node->total_ns;
	}
}

int tc_stacks_collect(struct tc_stacks *stacks, const struct tc_trace *trace,
		      struct tc_decoder *decoder, struct tc_error *error)
{
	struct sweep sweep = {
		.stacks = stacks,
		.decoder = decoder,
		.error = error,
		.histories = { .filter = stacks->filter,
			       .detail = TC_HISTORY_INTERVALS,
			       .error = error },
	};
	const struct tc_walk walk = { stacks->filter, stacks->levels, &sweep, visit };
	int ret;

	if (tc_array_push(&stacks->nodes, (struct tc_stack_node){ .name = "all" }))
		return tc_fail_memory(error);
	ret = stacks->states ? collect_histories(&sweep, trace, decoder) : 0;
	ret = ret ?: tc_walk_run(&walk, decoder, error) ?: leave_until(&sweep, 0);
	add_up(stacks);
	if (sweep.intervals)
		fclose(sweep.intervals);
	tc_histories_release(&sweep.histories);
	tc_map_clear(&sweep.children, NULL);
	tc_map_clear(&sweep.roots, NULL);
	return ret;
}
