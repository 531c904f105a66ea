// SPDX-License-Identifier: MIT
#include "import/pt/capture.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "import/pt/reader.h"

uint64_t tc_pt_clock_ns(const struct tc_pt_clock *clock, uint64_t tsc)
{
	return clock->zero + (uint64_t)((unsigned __int128)tsc * clock->mult >> clock->shift);
}

uint64_t tc_pt_clock_tsc(const struct tc_pt_clock *clock, uint64_t ns)
{
	if (!clock->mult)
		return 0;
	return (uint64_t)(((unsigned __int128)(ns - clock->zero) << clock->shift) / clock->mult);
}

int tc_pt_mappings_add(struct tc_pt_capture *capture, const struct tc_trace_mapping *mapping)
{
	tc_id_list *list = tc_map_get(&capture->mappings_by_pid, mapping->pid);

	if (!list) {
		list = calloc(1, sizeof(*list));
		if (!list || tc_map_put(&capture->mappings_by_pid, mapping->pid, list)) {
			free(list);
			return -ENOMEM;
		}
	}
	if (tc_array_push(&capture->mappings, *mapping))
		return -ENOMEM;
	return tc_array_push(list, capture->mappings.count - 1);
}

const tc_id_list *tc_pt_mappings_of(const struct tc_pt_capture *capture, uint32_t pid)
{
	static const tc_id_list none;
	const tc_id_list *list = tc_map_get(&capture->mappings_by_pid, pid);

	return list ?: &none;
}

static void free_list(void *list)
{
	free(((tc_id_list *)list)->items);
	free(list);
}

void tc_pt_mappings_release(struct tc_pt_capture *capture)
{
	tc_map_clear(&capture->mappings_by_pid, free_list);
	free(capture->mappings.items);
}

bool tc_pt_clocks_are_apart(const struct tc_pt_capture *capture)
{
	uint64_t first = UINT64_MAX, last = 0;
	bool any_before = false, any_after = false;

	for (size_t i = 0; i < capture->executions.count; i++) {
		const struct tc_pt_execution *execution = &capture->executions.items[i];

		first = MIN(first, execution->has_start ? execution->start : execution->end);
		last = MAX(last, execution->has_end ? execution->end : execution->start);
	}
	for (size_t i = 0; i < capture->blocks.count; i++) {
		const uint64_t tsc = capture->blocks.items[i].tsc;

		any_before |= tsc && tsc <= last;
		any_after |= tsc && tsc >= first;
	}
	return any_before != any_after;
}

void tc_pt_drop_pages(const uint8_t *data, uint64_t size)
{
	const size_t lead = (uintptr_t)data % (size_t)getpagesize();

	if (size)
		madvise((void *)(data - lead), lead + size, MADV_DONTNEED);
}

bool tc_pt_recognise(struct tc_import *import)
{
	return tc_pt_bundle_recognise(import) || tc_pt_perf_recognise(import);
}

static int check_sysroot(const char *sysroot, struct tc_error *error)
{
	struct stat status;

	if (!sysroot)
		return 0;
	if (stat(sysroot, &status))
		return tc_fail_errno(error, "cannot use --sysroot %s", sysroot);
	if (!S_ISDIR(status.st_mode))
		return tc_fail(error, -ENOTDIR,
			       "--sysroot %s is not a directory; --binary takes a single file",
			       sysroot);
	return 0;
}

static int read_capture(struct tc_pt_reader *reader)
{
	struct tc_pt_capture *capture = reader->capture;
	struct tc_import *import = reader->import;
	int ret = check_sysroot(import->options->sysroot, reader->error) ?:
			  tc_pt_binaries_begin(reader);

	if (ret)
		return ret;
	pt_config_init(&capture->config);
	ret = tc_pt_bundle_recognise(import) ? tc_pt_bundle_read(reader) : tc_pt_perf_read(reader);
	if (ret)
		return ret;
	/* A CPU that libipt does not know has no errata. */
	if (capture->config.cpu.vendor)
		pt_cpu_errata(&capture->config.errata, &capture->config.cpu);
	ret = tc_pt_binaries_finish(reader);
	if (ret)
		return ret;
	tc_pt_switches_finish(reader);
	return tc_pt_blocks_cut(capture, reader->error);
}

int tc_pt_capture_open(struct tc_pt_capture **result, struct tc_import *import,
		       struct tc_error *error)
{
	struct tc_pt_reader reader = { .import = import, .error = error };
	int ret;

	reader.capture = calloc(1, sizeof(*reader.capture));
	if (!reader.capture)
		return tc_fail_memory(error);
	ret = read_capture(&reader);
	tc_map_clear(&reader.threads, free);
	tc_map_clear(&reader.cpus, free);
	tc_map_clear(&reader.binaries, free);
	if (ret) {
		tc_pt_capture_close(reader.capture);
		return ret;
	}
	*result = reader.capture;
	return 0;
}

void tc_pt_capture_close(struct tc_pt_capture *capture)
{
	if (!capture)
		return;
	for (size_t i = 0; i < capture->regions.count; i++)
		munmap(capture->regions.items[i].iov_base, capture->regions.items[i].iov_len);
	for (size_t i = 0; i < capture->strings.count; i++)
		free(capture->strings.items[i]);
	free(capture->regions.items);
	free((void *)capture->strings.items);
	free((void *)capture->recorded_paths.items);
	free(capture->missing.items);
	tc_pt_mappings_release(capture);
	free(capture->blocks.items);
	free(capture->executions.items);
	free(capture->threads.items);
	free(capture->buffers.items);
	free(capture);
}
