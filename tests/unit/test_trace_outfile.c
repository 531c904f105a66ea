// SPDX-License-Identifier: MIT
/* An output file appears whole or not at all, and never replaces a link or a pipe. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/outfile.h"

static struct tc_error error;

static void save(const char *path, char letter, bool commit)
{
	struct tc_outfile out;

	assert_int_equal(tc_outfile_open(&out, path, 0600, &error), 0);
	assert_int_equal(write(out.fd, &letter, 1), 1);
	if (commit)
		assert_int_equal(tc_outfile_commit(&out, &error), 0);
	tc_outfile_abort(&out);
}

static void expect(int fd, const char *wanted)
{
	char text[8] = "";

	assert_int_equal(read(fd, text, sizeof(text) - 1), strlen(wanted));
	assert_string_equal(text, wanted);
	close(fd);
}

static void outputs_replace_only_regular_files(void **state)
{
	char directory[] = "/tmp/tracecore-test-XXXXXX", path[32];
	struct tc_outfile out;
	int fd;

	(void)state;
	assert_non_null(mkdtemp(directory));
	assert_int_equal(chdir(directory), 0);
	assert_int_equal(symlink("file", "link"), 0);
	save("link", 'a', true);
	save("file", 'b', false);
	expect(open("file", O_RDONLY), "a");
	save("link", 'c', true);
	expect(open("file", O_RDONLY), "c");

	/* As with `-o /dev/stdout >>file`. */
	fd = open("file", O_RDONLY);
	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	save(path, 'd', true);
	expect(fd, "cd");

	assert_int_equal(mkfifo("pipe", 0600), 0);
	fd = open("pipe", O_RDONLY | O_NONBLOCK);
	save("pipe", 'e', true);
	expect(fd, "e");

	assert_int_equal(tc_outfile_open(&out, ".", 0600, &error), -EISDIR);
	assert_int_equal(tc_outfile_open(&out, "no/file", 0600, &error), -ENOENT);
	/* The directory goes only if nothing else was left in it. */
	assert_int_equal(unlink("link") | unlink("file") | unlink("pipe"), 0);
	assert_int_equal(rmdir(directory), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(outputs_replace_only_regular_files) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
