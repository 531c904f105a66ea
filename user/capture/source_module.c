// SPDX-License-Identifier: MIT
/* The source that is tracecore.ko. The module holds all of its state, so this holds little. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/device.h"
#include "capture/dump.h"
#include "capture/mappings.h"
#include "capture/note.h"
#include "capture/source.h"
#include "capture/stream_tap.h"
#include "capture/trigger_kernel.h"

struct streamed_ring {
	const void *memory; /* NULL until the CPU has a ring */
	struct tc_tap tap;
};

struct module_source {
	struct tc_source source;
	int device;
	/* For a stream: the capture that it follows, and a ring for each possible CPU. */
	struct tracecore_status streamed;
	struct streamed_ring *rings;
};

static int device_of(const struct tc_source *source)
{
	return ((const struct module_source *)source)->device;
}

static int fail_replaced(struct tc_error *error)
{
	return tc_fail(error, -ESTALE, "a new capture has just replaced this one; try again");
}

/* For a capture that another program started: its functions go without names. */
static struct tc_note *stand_in_note(const struct tracecore_status *status)
{
	const struct tc_capture_options options = { .events = TC_EVENTS_ALL };
	const struct tc_functions no_functions = { 0 };
	struct tc_note *note = tc_note_new(&options, &no_functions);

	if (note) {
		note->keeper_pid = 0;
		note->clock.hz = status->tsc_khz * 1000ull;
		tc_clock_sample(&note->clock);
	}
	return note;
}

/* The caller frees *@note, also after a failure. */
static int read_note(int device, const struct tracecore_status *status, struct tc_note **note,
		     struct tc_error *error)
{
	struct tracecore_note request = {
		.size = sizeof(request),
		.buffer_size = status->note_size,
		.capture_id = status->capture_id,
	};

	*note = calloc(1, sizeof(**note) + status->note_size);
	if (!*note)
		return tc_fail_memory(error);
	request.buffer = (uintptr_t)*note;
	if (status->note_size && ioctl(device, TRACECORE_IOC_NOTE, &request)) {
		if (errno == ESTALE)
			return fail_replaced(error);
		return tc_fail_errno(error, "cannot read the capture's names");
	}
	if (!tc_note_is_sound(*note, status->note_size)) {
		free(*note);
		*note = stand_in_note(status);
	}
	return *note ? 0 : tc_fail_memory(error);
}

static int module_status(struct tc_source *source, struct tc_capture_status *status,
			 struct tc_error *error)
{
	struct tracecore_status module;
	struct tc_note *note;
	int result = tc_device_status(device_of(source), &module, error);

	*status = (struct tc_capture_status){ .source = TC_SOURCE_MODULE };
	if (result || module.state == TRACECORE_STATE_EMPTY)
		return result;
	result = read_note(device_of(source), &module, &note, error);
	if (!result)
		tc_note_describe(note, module.state == TRACECORE_STATE_RECORDING, status);
	free(note);
	return result;
}

static int module_stop(struct tc_source *source, struct tc_error *error)
{
	if (!ioctl(device_of(source), TRACECORE_IOC_STOP, 0))
		return 0;
	if (errno == ENODATA)
		return tc_source_fail_idle(error);
	return tc_fail_errno(error, "the module refused to stop");
}

static int module_mark(struct tc_source *source, const struct tc_source_mark *mark,
		       struct tc_error *error)
{
	struct tracecore_user_mark request = {
		.size = sizeof(request),
		.length = mark->length,
		.text = (uintptr_t)mark->text,
	};

	if (!ioctl(device_of(source), TRACECORE_IOC_MARK, &request))
		return 0;
	if (errno == ENODATA)
		return tc_source_fail_idle(error);
	return tc_fail_errno(error, "the module refused the mark");
}

static int module_firing_fd(struct tc_source *source)
{
	return device_of(source);
}

static int module_take_firing(struct tc_source *source, struct tc_firing *firing,
			      struct tc_error *error)
{
	struct tracecore_firing taken = { .size = sizeof(taken) };
	const int device = device_of(source);
	struct tracecore_status status;
	struct tc_note *note = NULL;
	int result;

	if (ioctl(device, TRACECORE_IOC_FIRING, &taken))
		return tc_fail_errno(error, "cannot ask the module what has fired");
	result = tc_device_status(device, &status, error) ?:
							    read_note(device, &status, &note, error);
	if (!result)
		tc_firing_from_kernel(firing, &taken, note);
	free(note);
	return result;
}

static int map_rings(int device, const struct tracecore_status *status, struct tc_dump *dump,
		     struct tc_error *error)
{
	struct tracecore_status later;
	int result;

	if (tc_array_reserve(&dump->rings, status->nr_cpu_ids))
		return tc_fail_memory(error);
	for (uint32_t cpu = 0; cpu < status->nr_cpu_ids; cpu++) {
		const void *memory = mmap(NULL, status->ring_span, PROT_READ, MAP_SHARED, device,
					  (off_t)(cpu * status->ring_span));

		if (memory == MAP_FAILED && errno == ENXIO)
			continue;
		if (memory == MAP_FAILED)
			return tc_fail_errno(error, "cannot map the ring of CPU %u", cpu);
		dump->rings.items[dump->rings.count++] = (struct tc_dump_ring){
			.description = { .kind = TC_RING_CPU,
					 .image = TC_IMAGE_KERNEL,
					 .cpu = cpu },
			.memory = memory,
			.size = status->ring_span,
		};
	}
	result = tc_device_status(device, &later, error);
	if (!result && later.capture_id != status->capture_id)
		return fail_replaced(error);
	return result;
}

static int write_rings(const struct tracecore_status *status, struct tc_dump *dump,
		       struct tc_trace_writer *writer, struct tc_error *error)
{
	struct tc_namer *namer;
	int result;

	if (!status->lbr_depth)
		return tc_dump_write_rings(dump, writer, error);
	result = tc_namer_open(&namer, writer, error);
	if (result)
		return result;
	result = tc_dump_write_rings(dump, writer, error) ?:
			 tc_mappings_name(dump->request.mappings, namer, error);
	tc_namer_close(namer);
	return result;
}

static int write_capture(int device, const struct tracecore_status *status,
			 const struct tc_note *note, struct tc_trace_writer *writer,
			 const struct tc_dump_request *request, struct tc_error *error)
{
	struct tc_dump dump = {
		.meta.source = tc_source_name(TC_SOURCE_MODULE),
		.meta.command = note->strings,
		.meta.clock = note->clock,
		.meta.threshold_ns = note->threshold_ns,
		.meta.events = note->events,
		.meta.tsc_unstable = status->flags & TRACECORE_STATUS_TSC_UNSTABLE,
		.recording = status->state == TRACECORE_STATE_RECORDING,
		.request = *request,
	};
	int result = map_rings(device, status, &dump, error);

	if (!result)
		result = tc_dump_begin(&dump, writer, error);
	/* Names go first, so that a file that gets cut has them. */
	if (!result)
		result = tc_note_write_names(note, writer, error);
	if (!result)
		result = write_rings(status, &dump, writer, error);
	for (size_t i = 0; i < dump.rings.count; i++)
		munmap((void *)dump.rings.items[i].memory, dump.rings.items[i].size);
	tc_dump_free(&dump);
	return result;
}

static int module_dump(struct tc_source *source, struct tc_trace_writer *writer,
		       const struct tc_dump_request *request, struct tc_error *error)
{
	const int device = device_of(source);
	struct tracecore_status status;
	struct tc_note *note;
	int result = tc_device_status(device, &status, error);

	if (result)
		return result;
	result = read_note(device, &status, &note, error);
	if (!result)
		result = write_capture(device, &status, note, writer, request, error);
	free(note);
	return result;
}

/* A CPU gets its ring when it first comes online. */
static void map_new_rings(struct module_source *module)
{
	const uint64_t span = module->streamed.ring_span;
	struct tracecore_status now;
	struct tc_error ignored;

	for (uint32_t cpu = 0; cpu < module->streamed.nr_cpu_ids; cpu++) {
		struct streamed_ring *ring = &module->rings[cpu];
		void *memory = ring->memory ? MAP_FAILED :
					      mmap(NULL, span, PROT_READ, MAP_SHARED,
						   module->device, (off_t)(cpu * span));

		if (memory == MAP_FAILED)
			continue;
		if (tc_device_status(module->device, &now, &ignored) ||
		    now.capture_id != module->streamed.capture_id) {
			munmap(memory, span);
			return;
		}
		ring->memory = memory;
		ring->tap.description = (struct tc_trace_ring){ .kind = TC_RING_CPU,
								.image = TC_IMAGE_KERNEL,
								.cpu = cpu };
	}
}

static void module_stream(struct tc_source *source, struct tc_round *round)
{
	struct module_source *module = (struct module_source *)source;
	const bool first = !module->rings;
	struct tc_error ignored;

	if (first && !tc_device_status(module->device, &module->streamed, &ignored))
		module->rings = calloc(module->streamed.nr_cpu_ids, sizeof(*module->rings));
	if (!module->rings)
		return;
	if (first || round->kind != TC_ROUND_SEALED)
		map_new_rings(module);
	for (uint32_t cpu = 0; cpu < module->streamed.nr_cpu_ids; cpu++) {
		struct streamed_ring *ring = &module->rings[cpu];

		if (ring->memory)
			tc_tap_ring(&ring->tap, round, ring->memory, module->streamed.ring_span);
	}
}

static void module_release(struct tc_source *source)
{
	struct module_source *module = (struct module_source *)source;

	for (uint32_t cpu = 0; module->rings && cpu < module->streamed.nr_cpu_ids; cpu++) {
		if (module->rings[cpu].memory)
			munmap((void *)module->rings[cpu].memory, module->streamed.ring_span);
	}
	free(module->rings);
	close(device_of(source));
	free(source);
}

static const struct tc_source_ops module_ops = {
	.status = module_status,
	.stop = module_stop,
	.mark = module_mark,
	.dump = module_dump,
	.stream = module_stream,
	.firing_fd = module_firing_fd,
	.take_firing = module_take_firing,
	.release = module_release,
};

int tc_module_attach(struct tc_source **source, struct tc_error *error)
{
	const int device = tc_device_open(error);
	struct module_source *module;

	if (device < 0)
		return device;
	module = malloc(sizeof(*module));
	if (!module) {
		close(device);
		return tc_fail_memory(error);
	}
	*module = (struct module_source){ .source.ops = &module_ops, .device = device };
	*source = &module->source;
	return 0;
}

int tc_module_start(struct tc_source **source, const struct tc_capture_options *options,
		    struct tc_error *error)
{
	struct tc_source *attached;
	int result = tc_module_attach(&attached, error);

	if (result)
		return result;
	result = tc_device_start(device_of(attached), options, error);
	if (result)
		module_release(attached);
	else
		*source = attached;
	return result;
}
