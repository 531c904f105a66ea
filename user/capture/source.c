// SPDX-License-Identifier: MIT
#include "capture/source.h"

#include <unistd.h>

#include "capture/dump.h"
#include "capture/lbr.h"

/* A `start` that can only be meant for the kernel fails instead. */
static bool can_do_without_kernel(const struct tc_capture_options *options)
{
	if (options->private)
		return true;
	return !options->kernel_globs.count && !(options->events_chosen && options->events) &&
	       (geteuid() || options->user_globs.count);
}

static int start_without_kernel(struct tc_source **source, struct tc_capture_options options,
				struct tc_error *error)
{
	const char *reason = error->message;

	if (geteuid())
		reason = "they need root";
	tc_capture_warn(&options, "not recording kernel events%s: %s; see 'tracectl doctor'",
			options.kernel_globs.count ? " or --kernel-fn" : "", reason);
	options.kernel_globs.count = 0;
	options.events_chosen = false;
	return tc_none_start(source, &options, error);
}

/* There is one machine-wide capture, so a busy module ends a `start`. */
static bool can_do_without_module(const struct tc_capture_options *options, int failure)
{
	return options->source == TC_SOURCE_ANY &&
	       (failure == -ENODEV || failure == -EACCES || failure == -EPROTO ||
		(failure == -EBUSY && options->private));
}

/* @error holds the module's @failure. */
static int start_without_module(struct tc_source **source, const struct tc_capture_options *options,
				struct tc_loop *loop, int failure, struct tc_error *error)
{
	const struct tc_error module = *error;
	struct tc_error bpf;
	const int result = tc_bpf_start(source, options, loop, &bpf);

	if (result != -EACCES && result != -ENODEV) {
		*error = result ? bpf : module;
		return result;
	}
	if (!can_do_without_kernel(options))
		return tc_fail(error, failure, "%s (and %s)", module.message, bpf.message);
	tc_error_set(error, "%s, and %s",
		     failure == -EBUSY	? "another capture is using the module" :
		     failure == -ENODEV ? "the module is not loaded" :
					  module.message,
		     bpf.message);
	return start_without_kernel(source, *options, error);
}

/* No other source can stand in. */
static int start_with_lbr(struct tc_source **source, const struct tc_capture_options *options,
			  struct tc_error *error)
{
	struct tc_error reason;
	int result;

	if (options->source != TC_SOURCE_ANY && options->source != TC_SOURCE_MODULE)
		return tc_fail(error, -EOPNOTSUPP,
			       "--lbr needs the module to read the LBR, and the source is "
			       "'%s'; " TC_LBR_ALTERNATIVE,
			       tc_source_name(options->source));
	result = tc_module_start(source, options, error);
	if (result != -ENODEV && result != -EACCES)
		return result;
	reason = *error;
	return tc_fail(error, result,
		       "--lbr needs the module to read the LBR (%s); " TC_LBR_ALTERNATIVE,
		       reason.message);
}

int tc_source_start(struct tc_source **source, const struct tc_capture_options *options,
		    struct tc_loop *loop, struct tc_error *error)
{
	int result = tc_capture_check_pids(options, error);

	if (result)
		return result;
	if (tc_lbr_wanted(options))
		return start_with_lbr(source, options, error);
	if (options->source == TC_SOURCE_NONE)
		return tc_none_start(source, options, error);
	if (options->source == TC_SOURCE_BPF)
		return tc_bpf_start(source, options, loop, error);
	result = tc_module_start(source, options, error);
	if (can_do_without_module(options, result))
		return start_without_module(source, options, loop, result, error);
	return result;
}

int tc_source_dump(struct tc_source *source, int fd, const char *name, uint64_t last_ns,
		   struct tc_error *error)
{
	const struct tc_dump_request request = { .last_ns = last_ns };
	struct tc_trace_writer *writer;
	int result = tc_trace_writer_open(&writer, fd, name, error);

	if (result)
		return result;
	result = source->ops->dump(source, writer, &request, error);
	if (!result)
		result = tc_trace_writer_finish(writer, error);
	tc_trace_writer_free(writer);
	return result;
}

int tc_source_fail_busy(struct tc_error *error)
{
	return tc_fail(error, -EBUSY,
		       "busy: a capture is already recording; end it with 'tracectl stop'");
}

int tc_source_fail_idle(struct tc_error *error)
{
	return tc_fail(error, -ENODATA, "no capture is running; begin one with 'tracectl start'");
}
