// SPDX-License-Identifier: MIT
/*
 * Puts records in time order. perf copies each CPU's buffer in turn, and marks the end of each
 * such round. Nothing in a round is earlier than the latest record of the round before the last.
 */
#include <stdlib.h>

#include "base/array.h"
#include "import/perf_file.h"

/* Old files have no rounds. At this size, the earlier half of what waits goes on. */
#define WAITING_MAX (256u << 20)

struct waiting {
	struct tc_perf_record record;
	uint64_t serial;
	uint8_t body[];
};

struct queue {
	TC_ARRAY(struct waiting *) records;
	size_t size;
	uint64_t serial;
	uint64_t latest, latest_of_last_round;
	tc_perf_visit *visit;
	void *context;
};

static int compare_waiting(const void *a, const void *b)
{
	const struct waiting *left = *(struct waiting *const *)a;
	const struct waiting *right = *(struct waiting *const *)b;

	if (left->record.time != right->record.time)
		return left->record.time < right->record.time ? -1 : 1;
	return left->serial < right->serial ? -1 : 1;
}

/* Visits the records up to the time @until, and further ones while over @size_max bytes wait. */
static int release(struct queue *queue, uint64_t until, size_t size_max)
{
	struct waiting **records = queue->records.items;
	size_t done = 0;
	int ret = 0;

	if (!queue->records.count)
		return 0;
	qsort(records, queue->records.count, sizeof(struct waiting *), compare_waiting);
	while (!ret && done < queue->records.count &&
	       (records[done]->record.time <= until || queue->size > size_max)) {
		struct waiting *first = records[done++];

		ret = queue->visit(queue->context, &first->record);
		queue->size -= sizeof(*first) + first->record.body.size;
		free(first);
	}
	queue->records.count -= done;
	memmove(records, records + done, queue->records.count * sizeof(struct waiting *));
	return ret;
}

static int hold(struct queue *queue, const struct tc_perf_record *record, struct tc_error *error)
{
	const size_t size = sizeof(struct waiting) + record->body.size;
	struct waiting *waiting = malloc(size);

	if (!waiting || tc_array_push(&queue->records, waiting)) {
		free(waiting);
		return tc_fail_memory(error);
	}
	waiting->record = *record;
	waiting->record.body.at = memcpy(waiting->body, record->body.at, record->body.size);
	waiting->serial = queue->serial++;
	queue->size += size;
	if (record->time > queue->latest)
		queue->latest = record->time;
	return queue->size > WAITING_MAX ? release(queue, 0, WAITING_MAX / 2) : 0;
}

static int take(struct queue *queue, const struct tc_perf_record *record, struct tc_error *error)
{
	if (record->type == TC_PERF_FINISHED_ROUND) {
		const uint64_t until = queue->latest_of_last_round;

		queue->latest_of_last_round = queue->latest;
		return release(queue, until, SIZE_MAX);
	}
	if (!record->time || record->time == UINT64_MAX)
		return queue->visit(queue->context, record);
	return hold(queue, record, error);
}

int tc_perf_each_in_order(struct tc_perf_file *file, tc_perf_visit *visit, void *context,
			  struct tc_error *error)
{
	struct queue queue = { .visit = visit, .context = context };
	struct tc_perf_record record;
	int ret;

	while ((ret = tc_perf_next(file, &record, error)) > 0) {
		ret = take(&queue, &record, error);
		if (ret)
			break;
	}
	ret = ret ?: release(&queue, UINT64_MAX, 0);
	for (size_t i = 0; i < queue.records.count; i++)
		free(queue.records.items[i]);
	free(queue.records.items);
	return ret;
}
