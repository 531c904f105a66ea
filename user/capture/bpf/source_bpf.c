// SPDX-License-Identifier: MIT
/* The source that is BPF. Its rings are the keeper's, and last as long as it does. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/bpf/hooks.h"
#include "capture/bpf/load.h"
#include "capture/note.h"
#include "capture/source.h"
#include "capture/trigger_kernel.h"
#include "events.skel.h"

struct bpf_source {
	struct tc_source source;
	struct tc_bpf_rings rings;
	struct tc_bpf_hooks hooks;
	struct tc_note *note;
	/* A program can write only as the task that runs it, so the keeper holds the marks. */
	struct tc_source *marks;
	struct ring_buffer *firings;
	struct tracecore_firing taken;
	bool recording;
};

static struct bpf_source *to_bpf(struct tc_source *source)
{
	return (struct bpf_source *)source;
}

static int bpf_status(struct tc_source *source, struct tc_capture_status *status,
		      struct tc_error *error)
{
	const struct bpf_source *bpf = to_bpf(source);

	(void)error;
	*status = (struct tc_capture_status){ .source = TC_SOURCE_BPF };
	tc_note_describe(bpf->note, bpf->recording, status);
	status->needs_keeper = true;
	return 0;
}

/* The count of misses that the rings show is in shared memory, as children flush too. */
static void flush(struct bpf_source *bpf, bool stop)
{
	const struct events_bpf *object = bpf->hooks.object;
	const uint64_t misses = tc_bpf_hooks_misses(&bpf->hooks);
	__u64 *shown = &object->bss->misses_shown,
	      before = __atomic_load_n(shown, __ATOMIC_RELAXED);
	struct tc_bpf_flush request = { .stop = stop };

	while (before < misses && !request.missed) {
		if (__atomic_compare_exchange_n(shown, &before, misses, false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			request.missed = misses - before;
	}
	tc_bpf_rings_flush(&bpf->rings, bpf_program__fd(object->progs.flush), request);
}

static int bpf_stop(struct tc_source *source, struct tc_error *error)
{
	struct bpf_source *bpf = to_bpf(source);

	if (!bpf->recording)
		return tc_source_fail_idle(error);
	bpf->recording = false;
	flush(bpf, true);
	tc_bpf_hooks_detach(&bpf->hooks);
	return bpf->marks->ops->stop(bpf->marks, error);
}

static int bpf_mark(struct tc_source *source, const struct tc_source_mark *mark,
		    struct tc_error *error)
{
	struct tc_source *marks = to_bpf(source)->marks;

	return marks->ops->mark(marks, mark, error);
}

static int bpf_dump(struct tc_source *source, struct tc_trace_writer *writer,
		    const struct tc_dump_request *request, struct tc_error *error)
{
	struct bpf_source *bpf = to_bpf(source);
	const struct tc_note *note = bpf->note;
	struct tc_dump dump = {
		.meta.source = tc_source_name(TC_SOURCE_BPF),
		.meta.command = note->strings,
		.meta.clock = note->clock,
		.meta.threshold_ns = note->threshold_ns,
		.meta.events = note->events,
		.recording = bpf->recording,
		.request = *request,
	};
	int result = tc_bpf_rings_offer(&bpf->rings, &dump, error);

	if (bpf->recording)
		flush(bpf, false);
	if (!result)
		result = tc_dump_begin(&dump, writer, error);
	/* Names go first, so that a file that gets cut has them. */
	if (!result)
		result = tc_note_write_names(note, writer, error);
	if (!result)
		result = tc_dump_write_rings(&dump, writer, error);
	if (!result)
		result = tc_none_write_marks(bpf->marks, writer, dump.meta.from_ns, error);
	tc_dump_free(&dump);
	return result;
}

static void bpf_stream(struct tc_source *source, struct tc_round *round)
{
	struct bpf_source *bpf = to_bpf(source);

	if (bpf->recording && round->kind == TC_ROUND_FLUSH)
		flush(bpf, false);
	tc_bpf_rings_stream(&bpf->rings, round);
	bpf->marks->ops->stream(bpf->marks, round);
}

static int bpf_firing_fd(struct tc_source *source)
{
	return bpf_map__fd(to_bpf(source)->hooks.object->maps.tc_firings);
}

static int read_firing(void *context, void *data, size_t size)
{
	struct bpf_source *bpf = context;
	const struct tc_bpf_firing *firing = data;

	(void)size;
	bpf->taken.id = firing->id;
	bpf->taken.tid = firing->tid;
	bpf->taken.pid = firing->pid;
	bpf->taken.tsc = tc_restamp_tsc(&bpf->rings.restamp, firing->ended_ns);
	bpf->taken.ticks = tc_clock_ticks(&bpf->note->clock, firing->ended_ns - firing->began_ns);
	return 0;
}

static int bpf_take_firing(struct tc_source *source, struct tc_firing *firing,
			   struct tc_error *error)
{
	struct bpf_source *bpf = to_bpf(source);
	struct events_bpf__bss *shared = bpf->hooks.object->bss;

	(void)error;
	bpf->taken = (struct tracecore_firing){ .id = TRACECORE_FIRING_NONE };
	/* Pairs with tc_fire(). */
	if (ring_buffer__consume(bpf->firings) > 0)
		__atomic_store_n(&shared->firing_waits, 0, __ATOMIC_RELEASE);
	bpf->taken.held_back = __atomic_exchange_n(&shared->firings_held_back, 0, __ATOMIC_RELAXED);
	tc_firing_from_kernel(firing, &bpf->taken, bpf->note);
	return 0;
}

static void bpf_release(struct tc_source *source)
{
	struct bpf_source *bpf = to_bpf(source);

	if (bpf->marks)
		bpf->marks->ops->release(bpf->marks);
	ring_buffer__free(bpf->firings);
	tc_bpf_hooks_free(&bpf->hooks);
	tc_bpf_rings_free(&bpf->rings);
	free(bpf->note);
	free(bpf);
}

static const struct tc_source_ops bpf_ops = {
	.status = bpf_status,
	.stop = bpf_stop,
	.mark = bpf_mark,
	.dump = bpf_dump,
	.stream = bpf_stream,
	.firing_fd = bpf_firing_fd,
	.take_firing = bpf_take_firing,
	.release = bpf_release,
};

static int set_triggers(struct bpf_source *bpf, const struct tc_capture_options *options,
			struct tc_error *error)
{
	const int limits = bpf_map__fd(bpf->hooks.object->maps.tc_limits);
	tc_watch_list watches = { 0 };
	int result;

	bpf->firings = ring_buffer__new(bpf_firing_fd(&bpf->source), read_firing, bpf, NULL);
	if (!bpf->firings)
		return tc_fail_errno(error, "cannot map BPF's firings");
	/* The programs' ticks are nanoseconds. */
	bpf->note->clock.hz = TC_NS_PER_SECOND;
	result = tc_triggers_kernel_watches(&options->triggers, bpf->note, &watches, error);
	for (size_t i = 0; !result && i < watches.count; i++) {
		if (bpf_map_update_elem(limits, &watches.items[i].id, &watches.items[i].ticks, 0))
			result = tc_fail_errno(error, "cannot give BPF a trigger");
	}
	free(watches.items);
	return result;
}

static int hook_functions(struct bpf_source *bpf, const struct tc_capture_options *options,
			  struct tc_error *error)
{
	struct tc_functions functions = { 0 };
	int result = tc_bpf_hooks_attach_functions(&bpf->hooks, &functions, options, error);

	if (!result) {
		bpf->note = tc_note_new(options, &functions);
		result = bpf->note ? 0 : tc_fail_memory(error);
	}
	tc_functions_free(&functions);
	return result;
}

static int start_marks(struct bpf_source *bpf, const struct tc_capture_options *options,
		       struct tc_error *error)
{
	const struct tc_capture_options plain = { .buffer_bytes = bpf->rings.ring_bytes,
						  .budget_bytes = options->budget_bytes };

	return tc_none_start(&bpf->marks, &plain, error);
}

static int start(struct bpf_source *bpf, const struct tc_capture_options *options,
		 struct tc_loop *loop, struct tc_error *error)
{
	int result = tc_bpf_rings_init(&bpf->rings, options, error);

	if (!result)
		result = tc_bpf_hooks_attach(&bpf->hooks, &bpf->rings, options, error);
	if (!result)
		result = hook_functions(bpf, options, error);
	if (!result)
		result = set_triggers(bpf, options, error) ?: start_marks(bpf, options, error);
	if (result)
		return result;
	bpf->hooks.object->bss->misses_shown = tc_bpf_hooks_misses(&bpf->hooks);
	result = tc_bpf_rings_start(&bpf->rings, loop, error);
	bpf->note->clock = bpf->rings.clock;
	bpf->note->ring_bytes = bpf->rings.ring_bytes;
	bpf->recording = true;
	return result;
}

int tc_bpf_start(struct tc_source **source, const struct tc_capture_options *options,
		 struct tc_loop *loop, struct tc_error *error)
{
	struct bpf_source *bpf;
	int result = tc_bpf_check(error);

	if (result)
		return result;
	bpf = calloc(1, sizeof(*bpf));
	if (!bpf)
		return tc_fail_memory(error);
	bpf->source.ops = &bpf_ops;
	result = start(bpf, options, loop, error);
	if (result)
		bpf_release(&bpf->source);
	else
		*source = &bpf->source;
	return result;
}
