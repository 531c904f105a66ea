// SPDX-License-Identifier: MIT
#include "capture/options.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "trace/trace.h"
#include "uapi/device.h"

#define DEFAULT_THRESHOLD_NS 1000
#define DEFAULT_TRIGGER_INTERVAL_NS 1000000000
#define DEFAULT_MAX_FIRINGS 10
#define DEFAULT_BUFFER_BYTES (8ull << 20)
#define DEFAULT_BUDGET_BYTES (1ull << 30)
#define PAGE_BYTES 4096ull

static const char separators[] = ", \t\r\n";
static const char *const event_names[] = { "sched", "syscall", "irq", "fault" };
static const char *const source_names[] = {
	[TC_SOURCE_ANY] = "auto",
	[TC_SOURCE_MODULE] = "module",
	[TC_SOURCE_NONE] = "none",
	[TC_SOURCE_BPF] = "bpf",
};

void tc_capture_options_init(struct tc_capture_options *options)
{
	*options = (struct tc_capture_options){
		.events = TC_EVENTS_ALL,
		.threshold_ns = DEFAULT_THRESHOLD_NS,
		.budget_bytes = DEFAULT_BUDGET_BYTES,
		.trigger_interval_ns = DEFAULT_TRIGGER_INTERVAL_NS,
		.max_firings = DEFAULT_MAX_FIRINGS,
	};
}

void tc_capture_options_free(struct tc_capture_options *options)
{
	free((void *)options->kernel_globs.items);
	free((void *)options->user_globs.items);
	free((void *)options->uprobes.items);
	free((void *)options->skip_globs.items);
	free((void *)options->protected_globs.items);
	free(options->pids.items);
	free(options->triggers.items);
	for (size_t i = 0; i < options->lbr.exits.count; i++)
		free(options->lbr.exits.items[i]);
	free((void *)options->lbr.exits.items);
}

/* Moves *@word past its @length characters to the next word, and returns that one's length. */
static int next_word(const char **word, int length)
{
	*word += length;
	*word += strspn(*word, separators);
	return (int)strcspn(*word, separators);
}

const char *tc_capture_event_name(unsigned int bit)
{
	return bit < TC_ARRAY_SIZE(event_names) ? event_names[bit] : NULL;
}

static uint32_t find_events(const char *word, int length)
{
	for (size_t i = 0; i < TC_ARRAY_SIZE(event_names); i++) {
		if (tc_text_is_word(word, length, event_names[i]))
			return 1u << i;
	}
	return tc_text_is_word(word, length, "all") ? TC_EVENTS_ALL : 0;
}

int tc_capture_add_events(struct tc_capture_options *options, const char *list,
			  struct tc_error *error)
{
	static const char choices[] = "choose from sched, syscall, irq and fault, or all or none";
	uint32_t events = options->events_chosen ? options->events : 0;
	bool none = options->events_chosen && !events;
	int length = next_word(&list, 0);

	if (!length)
		return tc_fail(error, -EINVAL, "the list of events is empty; %s", choices);
	for (; length; length = next_word(&list, length)) {
		const uint32_t found = find_events(list, length);

		if (tc_text_is_word(list, length, "none"))
			none = true;
		else if (!found)
			return tc_fail(error, -EINVAL, "unknown event '%.*s'; %s", length, list,
				       choices);
		events |= found;
	}
	if (none && events)
		return tc_fail(error, -EINVAL, "'none' cannot go with other events; drop one");
	options->events = events;
	options->events_chosen = true;
	return 0;
}

int tc_capture_add_pids(struct tc_capture_options *options, const char *list,
			struct tc_error *error)
{
	int length = next_word(&list, 0);

	if (!length)
		return tc_fail(error, -EINVAL, "the list of pids is empty; give one such as 1234");
	for (; length; length = next_word(&list, length)) {
		char *end;
		const long pid = strtol(list, &end, 10);

		if (end != list + length || pid <= 0 || pid > INT_MAX)
			return tc_fail(error, -EINVAL,
				       "'%.*s' is not a pid; give a number such as 1234", length,
				       list);
		if (options->pids.count == TRACECORE_PIDS_MAX)
			return tc_fail(error, -E2BIG, "the limit is %u pids; use --cgroup for more",
				       TRACECORE_PIDS_MAX);
		if (tc_array_push(&options->pids, (uint32_t)pid))
			return tc_fail_memory(error);
	}
	return 0;
}

int tc_source_parse(const char *text, enum tc_source_kind *kind, struct tc_error *error)
{
	const char *word = text;
	const int length = next_word(&word, 0);
	const char *rest = word;
	const bool alone = !next_word(&rest, length);

	for (size_t i = 0; alone && i < TC_ARRAY_SIZE(source_names); i++) {
		if (tc_text_is_word(word, length, source_names[i])) {
			*kind = (enum tc_source_kind)i;
			return 0;
		}
	}
	return tc_fail(error, -EINVAL, "unknown source '%s'; choose module, bpf, none or auto",
		       text);
}

const char *tc_source_name(enum tc_source_kind kind)
{
	return kind < TC_ARRAY_SIZE(source_names) ? source_names[kind] : "unknown";
}

int tc_capture_ring_bytes(const struct tc_capture_options *options, unsigned int nr_rings,
			  unsigned int max_rings, uint64_t *bytes, struct tc_error *error)
{
	const uint64_t memory = sysconf(_SC_PHYS_PAGES) * PAGE_BYTES;
	uint64_t size = options->buffer_bytes;

	if (!size) {
		size = MIN(options->budget_bytes, memory / 8) / max_rings & ~(PAGE_BYTES - 1);
		size = MAX(MIN(size, DEFAULT_BUFFER_BYTES), TRACECORE_RING_BYTES_MIN);
	}
	if (size < TRACECORE_RING_BYTES_MIN)
		return tc_fail(error, -EINVAL, "--buffer is too small: a ring needs at least %lluK",
			       TRACECORE_RING_BYTES_MIN >> 10);
	if (size > memory / nr_rings)
		return tc_fail(error, -ENOMEM,
			       "the buffers (%u x %s) are larger than this machine's memory "
			       "(%s); lower --buffer",
			       nr_rings, tc_size_text(size).text, tc_size_text(memory).text);
	if (size > TRACECORE_RING_BYTES_MAX)
		return tc_fail(error, -EINVAL, "--buffer is too large: a ring holds at most %lluG",
			       TRACECORE_RING_BYTES_MAX >> 30);
	size = roundup(size, PAGE_BYTES);
	if (size > options->budget_bytes / nr_rings)
		return tc_fail(error, -ENOMEM,
			       "the buffers (%u x %s) exceed the budget of %s; %sraise --budget",
			       nr_rings, tc_size_text(size).text,
			       tc_size_text(options->budget_bytes).text,
			       size > TRACECORE_RING_BYTES_MIN ? "lower --buffer or " : "");
	*bytes = size;
	return 0;
}

int tc_capture_check_pids(const struct tc_capture_options *options, struct tc_error *error)
{
	for (size_t i = 0; i < options->pids.count; i++) {
		const pid_t pid = (pid_t)options->pids.items[i];

		if (kill(pid, 0) && errno == ESRCH)
			return tc_fail(error, -ESRCH, "there is no process %d; check --pid", pid);
	}
	return 0;
}

/* Returns -1 unless @path is a directory of the cgroup2 file system. */
static int open_if_cgroup(const char *path)
{
	const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;

	if (fd >= 0 && (fstatfs(fd, &fs) || fs.f_type != CGROUP2_SUPER_MAGIC)) {
		close(fd);
		return -1;
	}
	return fd;
}

static bool find_cgroup_mount(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	bool found = false;

	if (!mounts)
		return false;
	while (!found && (mount = getmntent(mounts))) {
		found = !strcmp(mount->mnt_type, "cgroup2");
		snprintf(path, size, "%s", mount->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

int tc_capture_open_cgroup(const char *path, struct tc_error *error)
{
	char mount[PATH_MAX], below[2 * PATH_MAX];
	int fd = *path == '/' ? open_if_cgroup(path) : -1;

	if (fd >= 0)
		return fd;
	if (!find_cgroup_mount(mount, sizeof(mount)))
		return tc_fail(error, -ENOENT,
			       "--cgroup needs the cgroup2 file system; mount it with "
			       "'mount -t cgroup2 none /sys/fs/cgroup'");
	snprintf(below, sizeof(below), "%s/%s", mount, path);
	fd = *path ? open_if_cgroup(below) : -1;
	if (fd < 0)
		return tc_fail(error, -ENOENT, "there is no cgroup '%s'; name a directory of %s",
			       path, mount);
	return fd;
}

void tc_capture_warn(const struct tc_capture_options *options, const char *format, ...)
{
	struct tc_error warning;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warning.message, sizeof(warning.message), format, arguments);
	va_end(arguments);
	if (options->warn)
		options->warn(options->warn_context, warning.message);
}
