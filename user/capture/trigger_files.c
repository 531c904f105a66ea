// SPDX-License-Identifier: MIT
#include "capture/trigger_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".trace"
#define DIGITS "0123456789"

bool tc_firing_files_possible(const char *output)
{
	struct stat status;

	if (!output || !strcmp(output, "-") || !strncmp(output, "/dev/std", strlen("/dev/std")) ||
	    strstr(output, "/dev/fd/") == output || strstr(output, "/proc/") == output)
		return false;
	return stat(output, &status) || S_ISREG(status.st_mode);
}

static int stem_length(const char *output)
{
	const char *suffix = strrchr(output, '.');

	return (int)(suffix && !strcmp(suffix, SUFFIX) ? (size_t)(suffix - output) :
							 strlen(output));
}

void tc_firing_typed_stem(char *stem, const char *output)
{
	snprintf(stem, TC_STEM_MAX, "%.*s", stem_length(output), output);
}

int tc_firing_stem(char *stem, const char *output, struct tc_error *error)
{
	char directory[PATH_MAX] = "";

	if (output[0] != '/' && !getcwd(directory, sizeof(directory)))
		return tc_fail_errno(error, "cannot find the current directory");
	if (snprintf(stem, TC_STEM_MAX, "%s%s%.*s", directory, strlen(directory) > 1 ? "/" : "",
		     stem_length(output), output) >= TC_STEM_MAX)
		return tc_fail(error, -ENAMETOOLONG, "the path of -o is too long; shorten it");
	return 0;
}

struct tc_firing_path tc_firing_path(const char *stem, uint32_t number)
{
	struct tc_firing_path path;

	snprintf(path.text, sizeof(path.text), "%.*s.%u" SUFFIX, TC_STEM_MAX, stem, number);
	return path;
}

/* What follows "@base.N.trace" in @name, or NULL if it does not start so. */
static const char *past_firing_name(const char *name, const char *base)
{
	const size_t length = strlen(base);

	if (strncmp(name, base, length) != 0 || name[length] != '.')
		return NULL;
	name += length + 1;
	if (*name < '1' || *name > '9')
		return NULL;
	name += strspn(name, DIGITS);
	return strncmp(name, SUFFIX, strlen(SUFFIX)) ? NULL : name + strlen(SUFFIX);
}

/* One K for a whole run, so that its files stay together. */
static unsigned long next_backup(DIR *directory, const char *base)
{
	const struct dirent *entry;
	unsigned long last = 0;

	while ((entry = readdir(directory))) {
		const char *rest = past_firing_name(entry->d_name, base);

		if (rest && !strncmp(rest, ".~", 2))
			last = MAX(last, strtoul(rest + 2, NULL, 10));
	}
	rewinddir(directory);
	return last + 1;
}

static int set_aside(DIR *directory, const char *base, const struct tc_capture_options *listener,
		     struct tc_error *error)
{
	const unsigned long backup = next_backup(directory, base);
	const struct dirent *entry;
	unsigned int count = 0;

	while ((entry = readdir(directory))) {
		const char *rest = past_firing_name(entry->d_name, base);
		char name[NAME_MAX + 32];

		if (!rest || *rest)
			continue;
		snprintf(name, sizeof(name), "%s.~%lu~", entry->d_name, backup);
		if (renameat(dirfd(directory), entry->d_name, dirfd(directory), name))
			return tc_fail_errno(error, "cannot move an earlier run's %s aside",
					     entry->d_name);
		count++;
	}
	if (count)
		tc_capture_warn(listener, "moved %u earlier file%s aside, to %s.N" SUFFIX ".~%lu~",
				count, count > 1 ? "s" : "", base, backup);
	return 0;
}

int tc_firing_files_set_aside(const char *stem, const struct tc_capture_options *listener,
			      struct tc_error *error)
{
	const char *base = strrchr(stem, '/') + 1;
	char path[PATH_MAX];
	DIR *directory;
	int result;

	snprintf(path, sizeof(path), "%.*s", (int)(base - stem), stem);
	directory = opendir(path);
	if (!directory)
		return tc_fail_errno(error, "cannot read %s", path);
	result = set_aside(directory, base, listener, error);
	closedir(directory);
	return result;
}
