// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/mappings_log.h"

#define PATHS_SIZE 64

static void map(struct tc_mappings_log *log, uint32_t pid, uint64_t ns, const char *path)
{
	const struct tc_trace_mapping mapping = { pid, ns, 0x1000, 0x1000, 0, path, "ab" };

	assert_int_equal(tc_mappings_log_map(log, &mapping), 0);
}

static int append(void *context, const struct tc_trace_mapping *mapping)
{
	char *paths = context;
	const size_t used = strlen(paths);

	snprintf(paths + used, PATHS_SIZE - used, "%u%s ", mapping->pid, mapping->path);
	return 0;
}

static void assert_paths(const struct tc_mappings_log *log, uint32_t pid, const char *expected)
{
	char paths[PATHS_SIZE] = "";

	assert_int_equal(tc_mappings_log_each(log, pid, append, paths), 0);
	assert_string_equal(paths, expected);
}

static void a_child_has_what_its_parent_had_at_the_fork(void **state)
{
	struct tc_mappings_log log = { 0 };

	(void)state;
	/* As when the younger processes' CPU is read first. */
	assert_int_equal(tc_mappings_log_fork(&log, 3, 2, 60), 0);
	map(&log, 2, 50, "plugin");
	assert_int_equal(tc_mappings_log_fork(&log, 2, 1, 30), 0);
	map(&log, 1, 0, "shell");
	assert_int_equal(tc_mappings_log_exec(&log, 1, 10), 0);
	map(&log, 1, 20, "server");
	map(&log, 1, 40, "late");
	assert_paths(&log, 1, "1shell 1server 1late ");
	assert_paths(&log, 2, "2plugin 2server ");
	assert_paths(&log, 3, "3plugin 3server ");
	assert_paths(&log, 4, "");
	tc_mappings_log_free(&log);
}

static void a_full_log_forgets_the_longest_dead(void **state)
{
	const uint32_t last = TC_MAPPINGS_LOG_MAX + 10;
	struct tc_mappings_log log = { 0 };

	(void)state;
	map(&log, 1, 0, "init");
	for (uint32_t pid = 2; pid <= last; pid++) {
		map(&log, pid, pid, "job");
		tc_mappings_log_exit(&log, pid, pid + 1);
	}
	assert_in_range(log.nr_events, TC_MAPPINGS_LOG_MAX / 2, TC_MAPPINGS_LOG_MAX);
	assert_paths(&log, 1, "1init ");
	assert_paths(&log, 2, "");
	assert_paths(&log, 200000, "200000job ");
	tc_mappings_log_free(&log);
}

static int holds_this_code(void *context, const struct tc_trace_mapping *mapping)
{
	(void)context;
	return (uintptr_t)holds_this_code - mapping->start < mapping->size &&
	       strstr(mapping->path, "/test_mappings_log");
}

static void a_running_process_is_read_from_proc(void **state)
{
	(void)state;
	assert_int_equal(tc_mappings_of_process(getpid(), holds_this_code, NULL), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_has_what_its_parent_had_at_the_fork),
		cmocka_unit_test(a_full_log_forgets_the_longest_dead),
		cmocka_unit_test(a_running_process_is_read_from_proc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
