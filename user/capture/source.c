// SPDX-License-Identifier: MIT
#include "capture/source.h"

int tc_source_start(struct tc_source **source, const struct tc_capture_options *options,
		    struct tc_error *error)
{
	const int result = tc_capture_check_pids(options, error);

	if (result)
		return result;
	if (options->source == TC_SOURCE_NONE)
		return tc_none_start(source, options, error);
	return tc_module_start(source, options, error);
}

int tc_source_dump(struct tc_source *source, int fd, const char *name, uint64_t last_ns,
		   struct tc_error *error)
{
	struct tc_trace_writer *writer;
	int result = tc_trace_writer_open(&writer, fd, name, error);

	if (result)
		return result;
	result = source->ops->dump(source, writer, last_ns, error);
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
