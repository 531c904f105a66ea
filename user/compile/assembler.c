// SPDX-License-Identifier: MIT
/* Stands between gcc and its assembler, which then reads the rewritten text from stdin. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without this, libiberty declares a basename() that clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

#include "base/array.h"
#include "compile/assembly.h"
#include "compile/compiler.h"
#include "compile/driver.h"

static bool is_self(const char *path)
{
	struct stat self, other;

	return !stat("/proc/self/exe", &self) && !stat(path, &other) &&
	       self.st_dev == other.st_dev && self.st_ino == other.st_ino;
}

static bool holds_self(const char *directory)
{
	char *path = concat(directory, "/as", NULL);
	bool found = is_self(path);

	free(path);
	return found;
}

/* Asks gcc which assembler it would have run, given the user's -B options but not ours. */
static int find_assembler(char **path, struct tc_error *error)
{
	const char *gcc = getenv("COLLECT_GCC");
	tc_string_list argv = { 0 };
	char **options;
	int ret;

	if (!gcc)
		return tc_fail(error, -EINVAL, "only gcc runs this assembler; use tracectl cc gcc");
	options = buildargv(getenv("COLLECT_GCC_OPTIONS") ?: "");
	ret = tc_array_push(&argv, gcc);
	for (char **option = options; !ret && option[0] && option[1]; option++)
		if (!strcmp(option[0], "-B") && !holds_self(option[1]))
			ret = tc_array_push(&argv, option[0]) ?: tc_array_push(&argv, option[1]);
	/* During a link, this repeats the -B options, and ours with them. */
	if (strstr(getenv("COMPILER_PATH") ?: "", "/lib/tracecore/"))
		unsetenv("COMPILER_PATH");
	if (ret || tc_array_push(&argv, "-print-prog-name=as") || tc_array_push(&argv, NULL))
		ret = tc_fail_memory(error);
	else
		ret = tc_compiler_ask(argv.items, path, error);
	free(argv.items);
	freeargv(options);
	if (ret)
		return ret;
	(*path)[strcspn(*path, "\n")] = '\0';
	if (**path && !(strchr(*path, '/') && is_self(*path)))
		return 0;
	free(*path);
	return tc_fail(error, -ENOENT, "%s names no assembler; see its -print-prog-name=as", gcc);
}

/* gcc puts the input last, after "-o OUTPUT". With -pipe there is none. */
static char **find_input(char **argv)
{
	int last = countargv(argv) - 1;

	if (last < 1 || argv[last][0] == '-' || !strcmp(argv[last - 1], "-o"))
		return NULL;
	return &argv[last];
}

static int replace_stdin(const char *text, struct tc_error *error)
{
	int fd = memfd_create("assembly", MFD_CLOEXEC), ret = 0;
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (!out)
		return tc_fail_errno(error, "cannot make a file for the rewritten assembly");
	tc_assembly_rewrite(text, out);
	if (fflush(out) || ferror(out) || lseek(fd, 0, SEEK_SET) || dup2(fd, STDIN_FILENO) < 0)
		ret = tc_fail_errno(error, "cannot write the rewritten assembly");
	fclose(out);
	return ret;
}

static int rewrite_input(char **argv, struct tc_error *error)
{
	char **input = find_input(argv), *text;
	int fd = input ? open(*input, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	struct stat file;
	bool can_reread;
	int ret;

	/* The assembler will say so in its own words. */
	if (fd < 0)
		return 0;
	can_reread = input && !fstat(fd, &file) && S_ISREG(file.st_mode);
	ret = tc_compiler_read(fd, &text);
	if (ret)
		return tc_fail(error, ret, "cannot read the assembly: %s", strerror(-ret));
	if (!can_reread || tc_assembly_has_markers(text)) {
		ret = replace_stdin(text, error);
		if (input)
			*input = NULL;
	}
	free(text);
	return ret;
}

int tc_driver_exec_assembler(char **argv, struct tc_error *error)
{
	char *assembler;
	int ret = find_assembler(&assembler, error);

	if (ret)
		return ret;
	ret = rewrite_input(argv, error);
	if (!ret) {
		argv[0] = assembler;
		execvp(assembler, argv);
		ret = tc_fail_errno(error, "cannot run %s", assembler);
	}
	free(assembler);
	return ret;
}
