// SPDX-License-Identifier: MIT
/* Wraps a kernel source, so that dumps, triggers and streams get the uprobes' rings with its own. */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture/bpf/load.h"
#include "capture/capture.h"
#include "capture/uprobes/attach.h"

struct uprobe_source {
	struct tc_source source;
	struct tc_source *kernel;	 /* NULL once retired, unless it needs the keeper */
	struct tc_capture_status status; /* the kernel source's, when last asked */
	struct tc_uprobes uprobes;
	char *command;
	int firings; /* an epoll descriptor, over the kernel source's and the uprobes' */
	bool recording;
};

/* Lets the uprobes' rings end where the kernel's do. */
struct meeting {
	const struct tc_dump_request *request;
	struct tc_dump dump;
	int result;
};

static struct uprobe_source *to_uprobe(struct tc_source *source)
{
	return (struct uprobe_source *)source;
}

static void stop_uprobes(struct uprobe_source *self)
{
	if (self->recording)
		tc_uprobes_flush(&self->uprobes, true);
	self->recording = false;
}

static int uprobe_status(struct tc_source *source, struct tc_capture_status *status,
			 struct tc_error *error)
{
	struct uprobe_source *self = to_uprobe(source);
	struct tc_source *kernel = self->kernel;
	const int result = kernel ? kernel->ops->status(kernel, &self->status, error) : 0;

	/* Another program may have stopped the module. */
	if (!result && self->status.state != TC_CAPTURE_RECORDING) {
		stop_uprobes(self);
		tc_uprobes_detach(&self->uprobes);
	}
	*status = self->status;
	status->needs_keeper = true;
	status->nr_uprobes = self->uprobes.choice.functions.count;
	status->uprobe_bytes = self->uprobes.rings.ring_bytes * self->uprobes.rings.nr_cpus;
	return result;
}

static int uprobe_stop(struct tc_source *source, struct tc_error *error)
{
	struct uprobe_source *self = to_uprobe(source);
	int result;

	stop_uprobes(self);
	result = self->kernel ? self->kernel->ops->stop(self->kernel, error) :
				tc_source_fail_idle(error);
	/* Last, since it takes long enough for the kernel's rings to wrap. */
	tc_uprobes_detach(&self->uprobes);
	return result;
}

static int uprobe_mark(struct tc_source *source, const struct tc_source_mark *mark,
		       struct tc_error *error)
{
	struct tc_source *kernel = to_uprobe(source)->kernel;

	return kernel ? kernel->ops->mark(kernel, mark, error) : tc_source_fail_idle(error);
}

/* Fixes the end of each ring, and returns the latest. */
static uint64_t begin_snapshots(struct meeting *meeting)
{
	static const struct tc_clock nanoseconds = { .hz = 1000000000 };
	uint64_t end_ns = 0;

	for (size_t i = 0; i < meeting->dump.rings.count; i++) {
		struct tc_dump_ring *ring = &meeting->dump.rings.items[i];

		if (tc_snapshot_begin(&ring->snapshot, ring->memory, ring->size) == -ENOMEM)
			meeting->result = -ENOMEM;
		end_ns = MAX(end_ns, tc_snapshot_end_ns(&ring->snapshot, &nanoseconds));
	}
	return end_ns;
}

static void meet(void *context, const struct tc_trace_meta *meta)
{
	struct meeting *meeting = context;

	meeting->dump.meta.from_ns = meta->from_ns;
	if (meeting->dump.recording)
		begin_snapshots(meeting);
	if (meeting->request->on_range)
		meeting->request->on_range(meeting->request->context, meta);
}

static int uprobe_dump(struct tc_source *source, struct tc_trace_writer *writer,
		       const struct tc_dump_request *request, struct tc_error *error)
{
	struct uprobe_source *self = to_uprobe(source);
	struct meeting meeting = { .request = request, .dump.recording = self->recording };
	struct tc_dump_request joint = *request;
	int result = tc_bpf_rings_offer(&self->uprobes.rings, &meeting.dump, error);

	joint.on_range = meet;
	joint.context = &meeting;
	if (self->recording) {
		tc_uprobes_flush(&self->uprobes, false);
	} else {
		const uint64_t end_ns = begin_snapshots(&meeting);

		joint.other_end_ns = MAX(joint.other_end_ns, end_ns);
	}
	if (!result)
		result = tc_capture_dump_kernel(self->kernel, &self->status, self->command, writer,
						&joint, error);
	if (!result && meeting.result)
		result = tc_fail_memory(error);
	if (!result)
		result = tc_uprobes_write_names(&self->uprobes, writer, error) ?:
				 tc_dump_write_rings(&meeting.dump, writer, error);
	tc_dump_free(&meeting.dump);
	return result;
}

static void uprobe_stream(struct tc_source *source, struct tc_round *round)
{
	struct uprobe_source *self = to_uprobe(source);

	if (self->kernel && self->kernel->ops->stream)
		self->kernel->ops->stream(self->kernel, round);
	tc_bpf_rings_stream(&self->uprobes.rings, round);
}

static int uprobe_firing_fd(struct tc_source *source)
{
	return to_uprobe(source)->firings;
}

static int uprobe_take_firing(struct tc_source *source, struct tc_firing *firing,
			      struct tc_error *error)
{
	struct uprobe_source *self = to_uprobe(source);
	struct tc_source *kernel = self->kernel;
	int result = 0;

	*firing = (struct tc_firing){ .kind = TC_FIRING_NONE };
	if (kernel && kernel->ops->take_firing)
		result = kernel->ops->take_firing(kernel, firing, error);
	if (!result && firing->kind == TC_FIRING_NONE)
		tc_uprobes_take_firing(&self->uprobes, firing);
	return result;
}

static void uprobe_retire(struct tc_source *source)
{
	struct uprobe_source *self = to_uprobe(source);

	if (self->kernel && !self->status.needs_keeper) {
		self->kernel->ops->release(self->kernel);
		self->kernel = NULL;
	}
}

static void uprobe_release(struct tc_source *source)
{
	struct uprobe_source *self = to_uprobe(source);

	if (self->firings >= 0)
		close(self->firings);
	if (self->kernel)
		self->kernel->ops->release(self->kernel);
	tc_uprobes_free(&self->uprobes);
	free(self->command);
	free(self);
}

static const struct tc_source_ops uprobe_ops = {
	.status = uprobe_status,
	.stop = uprobe_stop,
	.mark = uprobe_mark,
	.dump = uprobe_dump,
	.stream = uprobe_stream,
	.firing_fd = uprobe_firing_fd,
	.take_firing = uprobe_take_firing,
	.retire = uprobe_retire,
	.release = uprobe_release,
};

static int check_allowed(const struct tc_capture_options *options, struct tc_error *error)
{
	int result;

	if (options->source == TC_SOURCE_NONE)
		return tc_fail(error, -EINVAL,
			       "--uprobe needs BPF, but source none leaves the kernel alone; pass "
			       "--source auto, or build the program with 'tracectl cc'");
	result = tc_bpf_check(error);
	if (result == -EACCES)
		return tc_fail(error, result,
			       "--uprobe needs root; use sudo, or build the program with "
			       "'tracectl cc'");
	return result;
}

static int watch_firings(struct uprobe_source *self, struct tc_error *error)
{
	struct epoll_event readable = { .events = EPOLLIN };
	struct tc_source *kernel = self->kernel;

	self->firings = epoll_create1(EPOLL_CLOEXEC);
	if (self->firings < 0 ||
	    epoll_ctl(self->firings, EPOLL_CTL_ADD, tc_uprobes_firing_fd(&self->uprobes),
		      &readable) ||
	    (kernel->ops->firing_fd &&
	     epoll_ctl(self->firings, EPOLL_CTL_ADD, kernel->ops->firing_fd(kernel), &readable)))
		return tc_fail_errno(error, "cannot watch for triggers");
	return 0;
}

/* The kernel source comes after all that is likely to fail, since it ends the earlier history. */
static int start(struct uprobe_source *self, struct tc_capture_options options,
		 struct tc_loop *loop, struct tc_error *error)
{
	struct tc_bpf_rings *rings = &self->uprobes.rings;
	struct tc_error ignored;
	int result = tc_uprobes_choose(&self->uprobes.choice, &options, error);

	if (!result)
		result = check_allowed(&options, error) ?: tc_capture_check_pids(&options, error);
	if (!result)
		result = tc_uprobes_attach(&self->uprobes, &options, error);
	if (result)
		return result;
	options.budget_bytes -= rings->ring_bytes * rings->nr_cpus;
	result = tc_source_start(&self->kernel, &options, loop, error);
	if (result)
		return result;
	result = watch_firings(self, error) ?: tc_bpf_rings_start(rings, loop, error);
	if (result)
		self->kernel->ops->stop(self->kernel, &ignored);
	return result;
}

int tc_uprobes_start(struct tc_source **source, const struct tc_capture_options *options,
		     struct tc_loop *loop, struct tc_error *error)
{
	struct uprobe_source *self = calloc(1, sizeof(*self));
	int result;

	if (!self)
		return tc_fail_memory(error);
	self->source.ops = &uprobe_ops;
	self->firings = -1;
	self->recording = true;
	self->command = strdup(options->command ?: "");
	result = start(self, *options, loop, error);
	if (result)
		uprobe_release(&self->source);
	else
		*source = &self->source;
	return result;
}
