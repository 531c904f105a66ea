// SPDX-License-Identifier: MIT
#include "capture/mappings.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/mappings_log.h"
#include "symbols/binary.h"
#include "symbols/kallsyms.h"

#define DATA_BYTES (256u << 10)
#define BUFFER_BYTES (4096 + DATA_BYTES)
#define BUILD_ID_MAX 20

struct listener {
	struct tc_watch *watch;
	struct perf_event_mmap_page *page;
};

struct tc_mappings {
	struct tc_loop *loop;
	pid_t keeper;
	time_t started;
	TC_ARRAY(struct listener) listeners;
	bool lost;
	pthread_mutex_t lock; /* of the log, which a stream's thread reads */
	struct tc_mappings_log log;
};

/* As perf_event_open(2) lays them out. Each ends with its time. */
union report {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint8_t build_id_size, reserved[3], build_id[BUILD_ID_MAX];
		uint32_t protection, flags;
		char path[PATH_MAX];
	} map;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent, tid;
	} task;
	uint64_t words[(UINT16_MAX + 1) / 8];
};

static int take_map(struct tc_mappings_log *log, const union report *report, uint64_t ns)
{
	const bool has_id = report->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	char build_id[2 * BUILD_ID_MAX + 1] = "";
	const struct tc_trace_mapping mapping = { .pid = report->map.pid,
						  .ns = ns,
						  .start = report->map.start,
						  .size = report->map.size,
						  .offset = report->map.offset,
						  .path = report->map.path,
						  .build_id = build_id };

	if (has_id)
		tc_text_hex(build_id, report->map.build_id,
			    MIN(report->map.build_id_size, BUILD_ID_MAX));
	return strcmp(mapping.path, "//anon") != 0 ? tc_mappings_log_map(log, &mapping) : 0;
}

/* Returns nonzero if something was lost. */
static int take(struct tc_mappings_log *log, const union report *report)
{
	const uint64_t ns = report->words[report->header.size / 8 - 1];
	const uint32_t pid = report->task.pid;

	switch (report->header.type) {
	case PERF_RECORD_MMAP2:
		return take_map(log, report, ns);
	case PERF_RECORD_COMM:
		return report->header.misc & PERF_RECORD_MISC_COMM_EXEC ?
			       tc_mappings_log_exec(log, pid, ns) :
			       0;
	case PERF_RECORD_FORK:
		return pid == report->task.tid ?
			       tc_mappings_log_fork(log, pid, report->task.parent, ns) :
			       0;
	case PERF_RECORD_EXIT:
		if (pid == report->task.tid)
			tc_mappings_log_exit(log, pid, ns);
		return 0;
	default:
		return report->header.type == PERF_RECORD_LOST;
	}
}

static void drain_buffer(struct tc_mappings *mappings, struct perf_event_mmap_page *page)
{
	/* Pairs with the kernel's barrier before it moves the head. */
	const uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	const char *data = (const char *)page + page->data_offset;
	union report report;

	for (uint64_t tail = page->data_tail; tail < head; tail += report.header.size) {
		const size_t at = tail % DATA_BYTES;
		size_t first;

		memcpy(&report.header, data + at, sizeof(report.header));
		first = MIN(report.header.size, DATA_BYTES - at);
		memcpy(&report, data + at, first);
		memcpy((char *)&report + first, data, report.header.size - first);
		mappings->lost |= take(&mappings->log, &report) != 0;
	}
	/* Pairs with the kernel's read of the tail, before it overwrites. */
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

void tc_mappings_drain(struct tc_mappings *mappings)
{
	if (!mappings)
		return;
	pthread_mutex_lock(&mappings->lock);
	for (size_t i = 0; i < mappings->listeners.count; i++)
		drain_buffer(mappings, mappings->listeners.items[i].page);
	pthread_mutex_unlock(&mappings->lock);
}

static void on_reports(struct tc_watch *watch)
{
	tc_mappings_drain(watch->context);
}

static int listen_on(struct tc_mappings *mappings, int cpu, struct tc_error *error)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = DATA_BYTES / 4,
	};
	const int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1,
				    PERF_FLAG_FD_CLOEXEC);
	struct listener listener;

	if (fd < 0 && errno == ENODEV) /* it is offline */
		return 0;
	if (fd < 0)
		return tc_fail_errno(error, "cannot open a perf event");
	/* Without its buffer, the event would poll as hung up. */
	listener.page = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (listener.page == MAP_FAILED) {
		const int result = tc_fail_errno(error, "cannot map a perf event's buffer");

		close(fd);
		return result;
	}
	listener.watch = tc_loop_add(mappings->loop, fd, on_reports, mappings);
	if (!listener.watch) {
		munmap(listener.page, BUFFER_BYTES);
		return tc_fail_errno(error, "cannot watch a perf event");
	}
	mappings->listeners.items[mappings->listeners.count++] = listener;
	return 0;
}

static int remember(void *log, const struct tc_trace_mapping *mapping)
{
	return tc_mappings_log_map(log, mapping);
}

static int read_running(struct tc_mappings *mappings, struct tc_error *error)
{
	DIR *processes = opendir("/proc");
	const struct dirent *entry;
	int result = 0;

	if (!processes)
		return tc_fail_errno(error, "cannot list /proc");
	while (!result && (entry = readdir(processes))) {
		const uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (pid && tc_mappings_of_process(pid, remember, &mappings->log))
			result = tc_fail_memory(error);
	}
	closedir(processes);
	return result;
}

int tc_mappings_start(struct tc_mappings **result, struct tc_loop *loop, struct tc_error *error)
{
	const int nr_cpus = get_nprocs_conf();
	struct tc_mappings *mappings = malloc(sizeof(*mappings));
	int failure = 0;

	if (!mappings)
		return tc_fail_memory(error);
	*mappings = (struct tc_mappings){ .loop = loop,
					  .keeper = getpid(),
					  .started = time(NULL),
					  .lock = PTHREAD_MUTEX_INITIALIZER };
	if (tc_array_reserve(&mappings->listeners, (size_t)nr_cpus))
		failure = tc_fail_memory(error);
	for (int cpu = 0; !failure && cpu < nr_cpus; cpu++)
		failure = listen_on(mappings, cpu, error);
	if (!failure)
		failure = read_running(mappings, error);
	if (failure)
		tc_mappings_free(mappings);
	else
		*result = mappings;
	return failure;
}

bool tc_mappings_stop(struct tc_mappings *mappings)
{
	if (!mappings)
		return false;
	tc_mappings_drain(mappings);
	for (size_t i = 0; i < mappings->listeners.count; i++) {
		munmap(mappings->listeners.items[i].page, BUFFER_BYTES);
		tc_loop_remove(mappings->loop, mappings->listeners.items[i].watch);
	}
	mappings->listeners.count = 0;
	return mappings->lost;
}

void tc_mappings_free(struct tc_mappings *mappings)
{
	if (!mappings)
		return;
	tc_mappings_stop(mappings);
	tc_mappings_log_free(&mappings->log);
	free(mappings->listeners.items);
	free(mappings);
}

struct naming {
	const struct tc_mappings *mappings;
	struct tc_namer *namer;
	struct tc_error *error;
	bool found;
};

/* /proc gives no build ids. The file's own will do, unless it has changed since. */
static int identify(const struct naming *naming, struct tc_trace_mapping mapping)
{
	struct tc_binary *binary = NULL;
	struct tc_error ignored;
	struct stat file;
	int fd = -1, result;

	if (!stat(mapping.path, &file) && S_ISREG(file.st_mode)) {
		if (naming->mappings && file.st_ctime > naming->mappings->started)
			return 0;
		fd = open(mapping.path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	}
	if (fd >= 0 && !tc_binary_open(&binary, fd, NULL, mapping.path, &ignored))
		mapping.build_id = tc_binary_build_id(binary);
	result = tc_namer_add_mapping(naming->namer, &mapping, naming->error);
	tc_binary_close(binary);
	if (fd >= 0)
		close(fd);
	return result;
}

static int pass_on(void *context, const struct tc_trace_mapping *mapping)
{
	struct naming *naming = context;

	naming->found = true;
	if (!mapping->ns)
		return identify(naming, *mapping);
	return tc_namer_add_mapping(naming->namer, mapping, naming->error);
}

static int name_process(uint32_t pid, void *context)
{
	struct naming *naming = context;
	int result = 0;

	naming->found = false;
	if (naming->mappings)
		result = tc_mappings_log_each(&naming->mappings->log, pid, pass_on, naming);
	return result || naming->found ? result : tc_mappings_of_process(pid, pass_on, naming);
}

int tc_mappings_name(struct tc_mappings *mappings, struct tc_namer *namer, struct tc_error *error)
{
	struct naming naming = { mappings, namer, error, false };
	/* A child has its own copy of the log, and may have been forked with the lock held. */
	const bool shared = mappings && mappings->keeper == getpid();
	int result;

	if (shared)
		pthread_mutex_lock(&mappings->lock);
	result = tc_namer_each_pid(namer, name_process, &naming);
	if (shared)
		pthread_mutex_unlock(&mappings->lock);
	return result ?: tc_namer_finish(namer, TC_KALLSYMS_PATH, error);
}
