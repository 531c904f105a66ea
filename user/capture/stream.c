// SPDX-License-Identifier: MIT
#include "capture/stream.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/stream_tap.h"
#include "capture/stream_writer.h"

/* Writers never signal, so rings are polled: faster while one fills, slower while none does. */
#define PERIOD_MIN_NS 500000
#define PERIOD_MAX_NS 16000000
#define FULLNESS_HIGH (1.0 / 8)
#define FULLNESS_LOW (1.0 / 32)
#define FLUSH_NS 500000000

struct tc_streamer {
	struct tc_stream_writer writer;
	pthread_t thread;
	bool started, ended;

	struct tc_source *kernel;
	struct tc_programs *programs;
	struct tc_loop *loop;
	struct tc_watch *timer; /* NULL once there is nothing more to poll for */
	uint64_t hz;
	long period_ns;
	uint64_t flushed_ns;
	bool behind;
};

static bool writer_failed(const struct tc_streamer *streamer)
{
	/* Pairs with the writer's release, which follows its error message. */
	return __atomic_load_n(&streamer->writer.failed, __ATOMIC_ACQUIRE);
}

static bool has_failed(const struct tc_streamer *streamer)
{
	return writer_failed(streamer) || streamer->writer.queue.out_of_memory;
}

static struct tc_round run_round(struct tc_streamer *streamer, enum tc_round_kind kind)
{
	struct tc_round round = { .queue = &streamer->writer.queue,
				  .kind = kind,
				  .hz = streamer->hz };

	streamer->kernel->ops->stream(streamer->kernel, &round);
	tc_programs_feed(streamer->programs, &round);
	streamer->behind = round.behind;
	return round;
}

static void request_flush(struct tc_stream_queue *queue, uint64_t complete_ns)
{
	struct tc_stream_item *item = queue->unflushed ?
					      tc_queue_new_item(queue, TC_ITEM_FLUSH, 0) :
					      NULL;

	if (item) {
		item->complete_ns = complete_ns;
		tc_queue_push(queue, item);
	}
}

static void stop_polling(struct tc_streamer *streamer)
{
	if (!streamer->timer)
		return;
	tc_loop_remove(streamer->loop, streamer->timer);
	streamer->timer = NULL;
	tc_programs_set_stream(streamer->programs, NULL);
}

/* Arming the timer again also clears it. */
static void tick(struct tc_watch *timer)
{
	struct tc_streamer *streamer = timer->context;
	const uint64_t now = tc_clock_mono_ns();
	const bool flushes = now - streamer->flushed_ns >= FLUSH_NS;
	struct tc_round round;

	if (has_failed(streamer)) {
		stop_polling(streamer);
		return;
	}
	tc_mappings_drain(streamer->writer.mappings);
	round = run_round(streamer, flushes ? TC_ROUND_FLUSH : TC_ROUND_SEALED);
	if (flushes) {
		request_flush(round.queue, round.behind ? 0 : now);
		streamer->flushed_ns = now;
	}
	/* Polling harder does not help an output that is behind. */
	if (round.behind || round.fullness < FULLNESS_LOW)
		streamer->period_ns += streamer->period_ns / 4;
	else if (round.fullness > FULLNESS_HIGH)
		streamer->period_ns /= 4;
	streamer->period_ns = MIN(MAX(streamer->period_ns, PERIOD_MIN_NS), PERIOD_MAX_NS);
	tc_timer_after(streamer->timer, streamer->period_ns);
}

int tc_streamer_open(struct tc_streamer **result, const struct tc_capture_options *options,
		     struct tc_error *error)
{
	struct tc_streamer *streamer;
	int failure;

	*result = NULL;
	if (!options->stream && (options->stream_part_bytes || options->stream_limit_bytes))
		return tc_fail(error, -EINVAL,
			       "--stream-size and --stream-limit need --stream FILE");
	if (!options->stream)
		return 0;
	streamer = calloc(1, sizeof(*streamer));
	if (!streamer)
		return tc_fail_memory(error);
	tc_queue_init(&streamer->writer.queue);
	failure = tc_parts_open(&streamer->writer.parts, options, error);
	if (failure)
		tc_streamer_free(streamer);
	else
		*result = streamer;
	return failure;
}

/* Every part needs what a dump begins with, whatever the source. */
static int read_head(struct tc_streamer *streamer, struct tc_error *error)
{
	static const char name[] = "the stream's names";
	const int fd = memfd_create("names", MFD_CLOEXEC);
	int result;

	if (fd < 0)
		return tc_fail_errno(error, "cannot hold %s", name);
	result = tc_source_dump(streamer->kernel, fd, name, 1, error);
	if (!result)
		return tc_trace_open(&streamer->writer.head, fd, name, error);
	close(fd);
	return result;
}

/* It takes no signals: they are the loop's, and a failed write must return its error. */
static int start_thread(struct tc_streamer *streamer, struct tc_error *error)
{
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errno = pthread_create(&streamer->thread, NULL, tc_stream_writer_run, &streamer->writer);
	streamer->started = !errno;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!streamer->started)
		return tc_fail_errno(error, "cannot start the stream's thread");
	pthread_setname_np(streamer->thread, "tracectl-stream");
	return 0;
}

int tc_streamer_start(struct tc_streamer *streamer, struct tc_source *kernel,
		      struct tc_programs *programs, struct tc_mappings *mappings,
		      struct tc_loop *loop, struct tc_error *error)
{
	int result;

	if (!kernel->ops->stream)
		return tc_fail(error, -EOPNOTSUPP,
			       "this source cannot be streamed; choose another with --source");
	streamer->kernel = kernel;
	streamer->programs = programs;
	streamer->writer.mappings = mappings;
	streamer->loop = loop;
	result = read_head(streamer, error);
	if (result)
		return result;
	streamer->hz = tc_trace_meta(streamer->writer.head)->clock.hz;
	streamer->timer = tc_loop_add_timer(loop, tick, streamer);
	if (!streamer->timer)
		return tc_fail_errno(error, "cannot make the stream's timer");
	streamer->period_ns = PERIOD_MIN_NS;
	tc_timer_after(streamer->timer, streamer->period_ns);
	tc_programs_set_stream(programs, &streamer->writer.queue);
	return tc_parts_begin(&streamer->writer.parts, error) ?: start_thread(streamer, error);
}

void tc_streamer_end(struct tc_streamer *streamer)
{
	if (!streamer || streamer->ended)
		return;
	streamer->ended = true;
	if (streamer->started && !has_failed(streamer))
		run_round(streamer, TC_ROUND_LAST);
	stop_polling(streamer);
	if (!streamer->started)
		return;
	if (tc_queue_close(&streamer->writer.queue))
		streamer->started = pthread_join(streamer->thread, NULL);
	else
		pthread_detach(streamer->thread);
}

static void describe_problem(const struct tc_streamer *streamer, struct tc_error *problem)
{
	const struct tc_stream_writer *writer = &streamer->writer;

	if (has_failed(streamer))
		tc_error_set(problem, "the stream ended early: %s; what it had written can be read",
			     writer_failed(streamer) ? writer->error.message : "out of memory");
	else if (writer->queue.abandoned)
		tc_error_set(problem,
			     "the stream lacks its end: %s took nothing for %d s; what it had "
			     "written can be read",
			     writer->parts.path, TC_STREAM_PATIENCE_SECONDS);
}

void tc_streamer_status(const struct tc_streamer *streamer, struct tc_stream_status *status)
{
	const struct tc_stream_writer *writer;

	*status = (struct tc_stream_status){ 0 };
	if (!streamer)
		return;
	writer = &streamer->writer;
	snprintf(status->path, sizeof(status->path), "%s", writer->parts.path);
	status->nr_parts = __atomic_load_n(&writer->nr_parts, __ATOMIC_RELAXED) ?: 1;
	status->nr_deleted = __atomic_load_n(&writer->nr_deleted, __ATOMIC_RELAXED);
	status->lost_events = __atomic_load_n(&writer->lost_events, __ATOMIC_RELAXED);
	status->behind = streamer->timer && streamer->behind;
	describe_problem(streamer, &status->problem);
}

bool tc_streamer_free(struct tc_streamer *streamer)
{
	tc_streamer_end(streamer);
	/* A thread that is stuck in a write keeps its memory, and ends with the process. */
	if (!streamer || streamer->started)
		return !streamer;
	tc_stream_writer_free(&streamer->writer);
	free(streamer);
	return true;
}
