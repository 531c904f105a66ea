// SPDX-License-Identifier: MIT
/*
 * Takes the rings' records in time order, as far as order matters. A per-CPU ring
 * may hold any thread's records, so it takes turns with every ring. Per-thread rings
 * do not concern each other, so each runs on until a per-CPU ring's turn.
 */
#include <stdlib.h>

#include "decode/run.h"

/* A binary heap of the sources that have records left, with the one that is due first on top. */
struct queue {
	struct tc_source **sources;
	size_t count;
};

static bool is_before(const struct tc_source *a, const struct tc_source *b)
{
	if (a->stream.due != b->stream.due)
		return a->stream.due < b->stream.due;
	return a->stream.index < b->stream.index;
}

static void sift_down(struct queue *queue, size_t at)
{
	struct tc_source **sources = queue->sources;
	struct tc_source *const source = sources[at];

	for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
		if (child + 1 < queue->count && is_before(sources[child + 1], sources[child]))
			child++;
		if (!is_before(sources[child], source))
			break;
		sources[at] = sources[child];
	}
	sources[at] = source;
}

static void put_in_order(struct queue *queue)
{
	for (size_t at = queue->count / 2; at--;)
		sift_down(queue, at);
}

static uint64_t due_at(const struct queue *queue, size_t at)
{
	return at < queue->count ? queue->sources[at]->stream.due : TC_NEVER;
}

static int open_source(struct tc_run *run, struct tc_source *source)
{
	const int ret = tc_stream_seek(&source->stream, run->out.error);

	if (ret || source->stream.ended)
		return ret;
	run->first = tc_earlier(run->first, source->stream.due);
	source->image = tc_functions_image(run->functions, source->stream.ring);
	return source->image ? 0 : tc_fail_memory(run->out.error);
}

static int take_turn(struct tc_run *run, struct queue *queue, uint64_t limit)
{
	struct tc_source *source = queue->sources[0];
	const int ret = source->image ? tc_events_run(run, source, limit) :
					open_source(run, source);

	if (source->stream.ended)
		queue->sources[0] = queue->sources[--queue->count];
	sift_down(queue, 0);
	return ret;
}

static int take_turns(struct tc_run *run, struct queue *cpus, struct queue *threads)
{
	int ret = 0;

	put_in_order(cpus);
	put_in_order(threads);
	while (!ret && (cpus->count || threads->count)) {
		const uint64_t next_thread = due_at(threads, 0);
		const uint64_t second_cpu = tc_earlier(due_at(cpus, 1), due_at(cpus, 2));

		if (threads->count && next_thread <= due_at(cpus, 0))
			ret = take_turn(run, threads, due_at(cpus, 0));
		else
			ret = take_turn(run, cpus, tc_earlier(next_thread, second_cpu));
	}
	return ret;
}

/* Per-CPU rings open at once, since what each has lost bears on every thread from the start. */
static int enqueue(struct tc_run *run, struct tc_source *sources, uint32_t count,
		   struct queue *cpus, struct queue *threads)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < count; i++) {
		struct tc_source *source = &sources[i];

		tc_stream_init(&source->stream, run->out.trace, i, &run->out.line);
		source->losses.from = TC_NEVER;
		if (!tc_source_is_cpu(source)) {
			threads->sources[threads->count++] = source;
			continue;
		}
		ret = open_source(run, source);
		run->has_probe_rings |= tc_source_is_probe(source);
		if (!source->stream.ended)
			cpus->sources[cpus->count++] = source;
	}
	run->has_cpu_rings = cpus->count;
	run->last = run->first != TC_NEVER ? run->first : run->out.line.first;

	for (uint32_t i = 0; !ret && i < count; i++)
		if (tc_source_is_cpu(&sources[i]))
			ret = tc_continuity_after_seek(run, &sources[i]);
	return ret;
}

static void close_source(struct tc_source *source, struct tc_decode_totals *totals)
{
	totals->rewound += source->stream.rewound;
	totals->overwritten += source->stream.missing;
	totals->dropped += source->stream.dropped;
	tc_stream_close(&source->stream);
}

int tc_merge(struct tc_run *run)
{
	const uint32_t count = tc_trace_nr_rings(run->out.trace);
	struct tc_source *sources = calloc(count + 1ull, sizeof(*sources));
	struct queue cpus = { .sources = calloc(count + 1ull, sizeof(struct tc_source *)) };
	struct queue threads = { .sources = calloc(count + 1ull, sizeof(struct tc_source *)) };
	int ret;

	if (sources && cpus.sources && threads.sources)
		ret = enqueue(run, sources, count, &cpus, &threads) ?:
			      take_turns(run, &cpus, &threads);
	else
		ret = tc_fail_memory(run->out.error);

	for (uint32_t i = 0; !ret && i < run->threads->count; i++)
		ret = tc_task_finish(run->threads->all.items[i], &run->out);
	for (uint32_t i = 0; sources && i < count; i++)
		close_source(&sources[i], &run->out.totals);
	free(threads.sources);
	free(cpus.sources);
	free(sources);
	return ret;
}
