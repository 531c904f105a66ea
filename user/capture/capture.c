// SPDX-License-Identifier: MIT
#include "capture/capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/dump.h"
#include "capture/lbr.h"
#include "capture/mappings.h"
#include "capture/stream.h"
#include "capture/trigger_saver.h"

struct capture {
	struct tc_source source;
	pid_t keeper;
	bool private;
	char *command;
	/* NULL once it has stopped and needs no keeper, so that the module can be unloaded. */
	struct tc_source *kernel;
	struct tc_capture_status status; /* the kernel source's, when last asked */
	struct tc_programs *programs;
	struct tc_streamer *streamer; /* or NULL */
	struct tc_mappings *mappings; /* NULL without --lbr */
	struct tc_sampler *sampler;   /* or NULL */
	struct tc_saver *saver;
	char warnings[TC_WARNINGS_SIZE];
};

/* Lets the programs' rings end where the kernel's do. */
struct meeting {
	struct tc_programs *programs;
	uint64_t from_ns;
};

static struct capture *to_capture(struct tc_source *source)
{
	return (struct capture *)source;
}

struct tc_programs *tc_capture_programs(struct tc_source *source)
{
	return to_capture(source)->programs;
}

struct tc_sampler *tc_capture_sampler(struct tc_source *source)
{
	return to_capture(source)->sampler;
}

void tc_capture_command_ended(struct tc_source *source, uint32_t pid, int wait_status)
{
	tc_saver_process_ended(to_capture(source)->saver, pid, wait_status);
}

static int ask_kernel(struct capture *capture, struct tc_error *error)
{
	struct tc_source *kernel = capture->kernel;

	return kernel ? kernel->ops->status(kernel, &capture->status, error) : 0;
}

static void keep_warning(void *context, const char *message)
{
	struct capture *capture = context;
	const size_t used = strlen(capture->warnings);

	snprintf(capture->warnings + used, sizeof(capture->warnings) - used, "%s\n", message);
}

static void stop_programs(struct capture *capture)
{
	tc_programs_stop(capture->programs);
	if (tc_mappings_stop(capture->mappings))
		keep_warning(capture, "processes began too fast to follow, so some branches may "
				      "lack names");
	tc_sampler_stop(capture->sampler, keep_warning, capture);
	tc_saver_finish(capture->saver);
	tc_programs_review(capture->programs, keep_warning, capture);
	tc_streamer_end(capture->streamer);
}

/* Follows the kernel source into its stop, which another program may have caused. */
static int follow_kernel(struct capture *capture, struct tc_error *error)
{
	const bool was_recording = capture->status.state == TC_CAPTURE_RECORDING;
	const int result = ask_kernel(capture, error);

	if (result || capture->private || !was_recording ||
	    capture->status.state == TC_CAPTURE_RECORDING)
		return result;
	stop_programs(capture);
	if (!capture->status.needs_keeper) {
		capture->kernel->ops->release(capture->kernel);
		capture->kernel = NULL;
	} else if (capture->kernel->ops->retire) {
		capture->kernel->ops->retire(capture->kernel);
	}
	return 0;
}

static int capture_status(struct tc_source *source, struct tc_capture_status *status,
			  struct tc_error *error)
{
	struct capture *capture = to_capture(source);
	const int result = follow_kernel(capture, error);

	*status = capture->status;
	status->needs_keeper |= capture->mappings != NULL;
	tc_programs_status(capture->programs, status);
	tc_streamer_status(capture->streamer, &status->stream);
	tc_saver_status(capture->saver, &status->firings);
	status->nr_branch_samples = tc_sampler_count(capture->sampler);
	memcpy(status->warnings, capture->warnings, sizeof(status->warnings));
	return result;
}

static int capture_stop(struct tc_source *source, struct tc_error *error)
{
	struct capture *capture = to_capture(source);
	int result;

	if (!capture->kernel)
		return tc_source_fail_idle(error);
	/* First, so that the kernel's work is there under the last of the programs' calls. */
	tc_programs_stop(capture->programs);
	result = capture->kernel->ops->stop(capture->kernel, error);
	if (capture->private)
		stop_programs(capture);
	return result ?: follow_kernel(capture, error);
}

static int capture_mark(struct tc_source *source, const struct tc_source_mark *mark,
			struct tc_error *error)
{
	const struct capture *capture = to_capture(source);
	struct tc_source *kernel = capture->kernel;
	const int result = kernel ? kernel->ops->mark(kernel, mark, error) :
				    tc_source_fail_idle(error);

	if (!result && capture->status.source != TC_SOURCE_MODULE)
		tc_saver_mark(capture->saver, mark);
	return result;
}

static void meet(void *context, const struct tc_trace_meta *meta)
{
	struct meeting *meeting = context;

	meeting->from_ns = meta->from_ns;
	tc_programs_freeze(meeting->programs);
}

/* Returns NULL if the module has been unloaded, or holds a later capture. */
static struct tc_source *find_module_history(const struct tc_capture_status *last)
{
	struct tc_capture_status status;
	struct tc_source *module;
	struct tc_error ignored;

	if (last->source != TC_SOURCE_MODULE || tc_module_attach(&module, &ignored))
		return NULL;
	if (!module->ops->status(module, &status, &ignored) &&
	    status.started_ns == last->started_ns)
		return module;
	module->ops->release(module);
	return NULL;
}

int tc_capture_dump_kernel(struct tc_source *held, const struct tc_capture_status *last,
			   const char *command, struct tc_trace_writer *writer,
			   const struct tc_dump_request *request, struct tc_error *error)
{
	struct tc_source *kernel = held ?: find_module_history(last);
	struct tc_dump without = {
		.meta.source = tc_source_name(TC_SOURCE_NONE),
		.meta.command = command,
		.meta.clock = last->clock,
		.meta.threshold_ns = last->threshold_ns,
		.request = *request,
	};
	int result;

	if (!kernel)
		return tc_dump_write_meta(&without, 0, writer, error);
	result = kernel->ops->dump(kernel, writer, request, error);
	if (!held)
		kernel->ops->release(kernel);
	return result;
}

static void capture_prepare_fork(struct tc_source *source)
{
	tc_mappings_drain(to_capture(source)->mappings);
}

static int capture_dump(struct tc_source *source, struct tc_trace_writer *writer,
			const struct tc_dump_request *request, struct tc_error *error)
{
	const struct capture *capture = to_capture(source);
	struct meeting meeting = { .programs = capture->programs };
	const struct tc_dump_request joint = {
		.last_ns = request->last_ns,
		.frozen_ns = request->frozen_ns,
		.trigger = request->trigger,
		.mappings = capture->mappings,
		.other_end_ns = tc_programs_end_ns(capture->programs),
		.on_range = meet,
		.context = &meeting,
	};

	return tc_capture_dump_kernel(capture->kernel, &capture->status, capture->command, writer, &joint, error) ?:
		       tc_programs_write(capture->programs, writer, meeting.from_ns, error) ?:
		       tc_sampler_write(capture->sampler, writer, error);
}

static void capture_release(struct tc_source *source)
{
	struct capture *capture = to_capture(source);

	if (capture->saver && capture->keeper == getpid())
		tc_saver_finish(capture->saver);
	/* A child that has written a dump must leave the programs to its parent. */
	if (capture->programs && capture->keeper == getpid()) {
		tc_programs_stop(capture->programs);
		/* A stream's thread that is stuck in a write may yet read the mappings. */
		if (tc_streamer_free(capture->streamer))
			tc_mappings_free(capture->mappings);
		tc_programs_free(capture->programs);
	}
	if (capture->saver)
		tc_saver_free(capture->saver);
	if (capture->kernel)
		capture->kernel->ops->release(capture->kernel);
	tc_sampler_free(capture->sampler);
	free(capture->command);
	free(capture);
}

static const struct tc_source_ops capture_ops = {
	.status = capture_status,
	.stop = capture_stop,
	.mark = capture_mark,
	.prepare_fork = capture_prepare_fork,
	.dump = capture_dump,
	.release = capture_release,
};

/* Without the kernel, --pid on a process that has no hooks would record nothing, in silence. */
static void review_pids(const struct capture *capture, const struct tc_capture_options *options)
{
	struct tc_capture_status status = capture->status;

	tc_programs_status(capture->programs, &status);
	if (options->pids.count && status.source == TC_SOURCE_NONE && !status.nr_programs)
		tc_capture_warn(options, "--pid joined no program so far; it must be built with "
					 "'tracectl cc', and be in no other capture");
}

static void follow_mappings(struct capture *capture, const struct tc_capture_options *options,
			    struct tc_loop *loop)
{
	struct tc_error error;

	if (tc_lbr_wanted(options) && tc_mappings_start(&capture->mappings, loop, &error))
		tc_capture_warn(options, "branches of processes that end will lack names: %s",
				error.message);
}

static int start_programs(struct capture *capture, const struct tc_capture_options *options,
			  struct tc_loop *loop, const struct tc_programs_address *address,
			  struct tc_error *error)
{
	int result = ask_kernel(capture, error);
	struct tc_error ignored;

	follow_mappings(capture, options, loop);
	if (!result)
		result = tc_saver_start(capture->saver, options, capture->kernel, &capture->status,
					error);
	if (!result && capture->streamer)
		result = tc_streamer_start(capture->streamer, capture->kernel, capture->programs,
					   capture->mappings, loop, error);
	if (!result)
		result = tc_programs_start(capture->programs, address, &capture->status, error);
	if (result) {
		capture->kernel->ops->stop(capture->kernel, &ignored);
	} else if (!capture->private) {
		tc_programs_review(capture->programs, options->warn, options->warn_context);
		review_pids(capture, options);
	}
	return result;
}

static int make_saver(struct capture *capture, const struct tc_capture_options *options,
		      struct tc_loop *loop, struct tc_error *error)
{
	const struct tc_saver_setup setup = { .loop = loop,
					      .capture = &capture->source,
					      .programs = capture->programs,
					      .warn = keep_warning,
					      .warn_context = capture };

	return tc_saver_new(&capture->saver, options, &setup, error);
}

int tc_capture_start(struct tc_source **result, const struct tc_capture_options *options,
		     struct tc_loop *loop, const struct tc_programs_address *address,
		     struct tc_error *error)
{
	struct capture *capture = malloc(sizeof(*capture));
	int failure;

	if (!capture)
		return tc_fail_memory(error);
	*capture = (struct capture){ .source.ops = &capture_ops,
				     .keeper = getpid(),
				     .private = options->private,
				     .command = strdup(options->command ?: "") };
	failure = tc_programs_new(&capture->programs, options, loop, error);
	if (!failure)
		failure = tc_streamer_open(&capture->streamer, options, error);
	if (!failure)
		failure = tc_sampler_new(&capture->sampler, options, loop, error);
	if (!failure)
		failure = make_saver(capture, options, loop, error);
	if (!failure)
		failure = options->uprobes.count ?
				  tc_uprobes_start(&capture->kernel, options, loop, error) :
				  tc_source_start(&capture->kernel, options, loop, error);
	if (!failure)
		failure = start_programs(capture, options, loop, address, error);
	if (failure)
		capture_release(&capture->source);
	else
		*result = &capture->source;
	return failure;
}
