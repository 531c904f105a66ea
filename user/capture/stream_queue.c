// SPDX-License-Identifier: MIT
#include "capture/stream_queue.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Past the first bound only rings with little in the queue get in, so that none is starved. */
#define SHARED_BYTES (6u << 20)
#define TOTAL_BYTES (8u << 20)
#define LITTLE_BYTES (128u << 10)
/* What a file adds to a name's strings. */
#define NAME_OVERHEAD 32

void tc_queue_init(struct tc_stream_queue *queue)
{
	*queue = (struct tc_stream_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
					   .filled = PTHREAD_COND_INITIALIZER,
					   .emptied = PTHREAD_COND_INITIALIZER };
	STAILQ_INIT(&queue->items);
}

/* Called with the lock held. */
static void await_progress(struct tc_stream_queue *queue)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += TC_STREAM_PATIENCE_SECONDS;
	if (pthread_cond_clockwait(&queue->emptied, &queue->lock, CLOCK_MONOTONIC, &deadline))
		queue->abandoned = true;
}

static bool fits(const struct tc_stream_queue *queue, const struct tc_stream_track *track)
{
	return queue->bytes <
	       (track && track->queued_bytes >= LITTLE_BYTES ? SHARED_BYTES : TOTAL_BYTES);
}

bool tc_queue_has_room(struct tc_stream_queue *queue, const struct tc_stream_track *track,
		       bool wait)
{
	bool result;

	pthread_mutex_lock(&queue->lock);
	while (wait && !queue->abandoned && !fits(queue, track))
		await_progress(queue);
	result = !queue->abandoned && !queue->out_of_memory && fits(queue, track);
	pthread_mutex_unlock(&queue->lock);
	return result;
}

void *tc_queue_allocate(struct tc_stream_queue *queue, size_t size)
{
	void *memory = calloc(1, size);

	queue->out_of_memory |= !memory;
	return memory;
}

struct tc_stream_item *tc_queue_new_item(struct tc_stream_queue *queue, enum tc_item_type type,
					 size_t words)
{
	const size_t size = sizeof(struct tc_stream_item) + 8 * words;
	struct tc_stream_item *item = malloc(size);

	if (item)
		*item = (struct tc_stream_item){ .type = type, .size = size };
	queue->out_of_memory |= !item;
	return item;
}

void tc_queue_push(struct tc_stream_queue *queue, struct tc_stream_item *item)
{
	queue->unflushed = item->type != TC_ITEM_FLUSH;
	pthread_mutex_lock(&queue->lock);
	STAILQ_INSERT_TAIL(&queue->items, item, link);
	queue->bytes += item->size;
	if (item->type == TC_ITEM_BLOCK)
		item->track->queued_bytes += item->size;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->filled);
}

bool tc_queue_close(struct tc_stream_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_signal(&queue->filled);
	while (!queue->finished && !queue->abandoned)
		await_progress(queue);
	pthread_mutex_unlock(&queue->lock);
	return !queue->abandoned;
}

struct tc_stream_item *tc_queue_pop(struct tc_stream_queue *queue)
{
	struct tc_stream_item *item;

	pthread_mutex_lock(&queue->lock);
	while (STAILQ_EMPTY(&queue->items) && !queue->closed)
		pthread_cond_wait(&queue->filled, &queue->lock);
	item = STAILQ_FIRST(&queue->items);
	if (item)
		STAILQ_REMOVE_HEAD(&queue->items, link);
	pthread_mutex_unlock(&queue->lock);
	return item;
}

void tc_queue_done(struct tc_stream_queue *queue, struct tc_stream_item *item)
{
	pthread_mutex_lock(&queue->lock);
	queue->bytes -= item->size;
	if (item->type == TC_ITEM_BLOCK)
		item->track->queued_bytes -= item->size;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->emptied);
	tc_stream_names_free(&item->names);
	free(item);
}

bool tc_queue_is_whole(struct tc_stream_queue *queue)
{
	bool whole;

	pthread_mutex_lock(&queue->lock);
	whole = !queue->abandoned && !queue->out_of_memory;
	pthread_mutex_unlock(&queue->lock);
	return whole;
}

void tc_queue_finish(struct tc_stream_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->finished = true;
	pthread_cond_signal(&queue->emptied);
	pthread_mutex_unlock(&queue->lock);
}

int tc_stream_names_add(struct tc_stream_names *names, const struct tc_trace_name *name)
{
	const char *file = name->file ?: "";
	struct tc_trace_name copy = *name;
	char *text;
	const int size = asprintf(&text, "%s%c%s%c%s", name->name, '\0', file, '\0',
				  name->build_id ?: "");

	if (size < 0)
		return -ENOMEM;
	copy.name = text;
	copy.file = text + strlen(text) + 1;
	if (name->build_id)
		copy.build_id = copy.file + strlen(file) + 1;
	if (tc_array_push(&names->list, copy)) {
		free(text);
		return -ENOMEM;
	}
	names->bytes += size + NAME_OVERHEAD;
	return 0;
}

int tc_stream_names_move(struct tc_stream_names *to, struct tc_stream_names *from)
{
	if (tc_array_reserve(&to->list, to->list.count + from->list.count) ||
	    tc_array_reserve(&to->muted, to->muted.count + from->muted.count))
		return -ENOMEM;
	for (size_t i = 0; i < from->list.count; i++)
		to->list.items[to->list.count++] = from->list.items[i];
	for (size_t i = 0; i < from->muted.count; i++)
		to->muted.items[to->muted.count++] = from->muted.items[i];
	to->bytes += from->bytes;
	from->list.count = 0;
	from->muted.count = 0;
	from->bytes = 0;
	return 0;
}

void tc_stream_names_free(struct tc_stream_names *names)
{
	for (size_t i = 0; i < names->list.count; i++)
		free((char *)names->list.items[i].name);
	free(names->list.items);
	free(names->muted.items);
}
