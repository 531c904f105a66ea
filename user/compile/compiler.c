// SPDX-License-Identifier: MIT
#include "compile/compiler.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int tc_compiler_read(int fd, char **text)
{
	FILE *in = fdopen(fd, "r");
	size_t capacity = 0;
	int ret = 0;

	*text = NULL;
	if (!in) {
		close(fd);
		return -ENOMEM;
	}
	if (getdelim(text, &capacity, '\0', in) < 0) {
		ret = feof(in) ? 0 : tc_error_negate(errno);
		free(*text);
		*text = ret ? NULL : strdup("");
	}
	fclose(in);
	return *text ? 0 : ret ?: -ENOMEM;
}

static int spawn(const char *const *argv, int output, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	int ret = posix_spawn_file_actions_init(&actions);

	if (ret)
		return ret;
	ret = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ?:
		      posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ?:
		      posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ?:
		      posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return ret;
}

int tc_compiler_ask(const char *const *argv, char **answer, struct tc_error *error)
{
	int ends[2], ret;
	pid_t pid;

	*answer = NULL;
	if (pipe2(ends, O_CLOEXEC))
		return tc_fail_errno(error, "cannot make a pipe");
	ret = spawn(argv, ends[1], &pid);
	close(ends[1]);
	if (ret) {
		close(ends[0]);
		errno = ret;
		return tc_fail_errno(error, "cannot run %s", argv[0]);
	}
	ret = tc_compiler_read(ends[0], answer);
	waitpid(pid, NULL, 0);
	if (ret)
		return tc_fail(error, ret, "cannot read from %s: %s", argv[0], strerror(-ret));
	return 0;
}

static bool is_named(const char *program, const char *pattern)
{
	return !fnmatch(pattern, basename(program), FNM_EXTMATCH);
}

int tc_compiler_identify(const char *program, struct tc_error *error)
{
	const char *argv[] = { program, "-E", "-dM", "-x", "c", "/dev/null", NULL };
	char *macros;
	int ret;

	if (is_named(program, "?(x86_64-*linux-*)g@(cc|++)?(-+([0-9.]))"))
		return TC_COMPILER_GCC;
	if (is_named(program, "?(x86_64-*linux-*)clang?(++)?(-+([0-9.]))"))
		return TC_COMPILER_CLANG;
	ret = tc_compiler_ask(argv, &macros, error);
	if (!macros)
		return ret;
	if (!strstr(macros, "#define __GNUC__ "))
		ret = tc_fail(error, -EINVAL, "%s is neither gcc nor clang; name one of them first",
			      program);
	else if (!strstr(macros, "#define __x86_64__ ") || !strstr(macros, "#define __linux__ "))
		ret = tc_fail(error, -EINVAL,
			      "%s does not build for x86-64 Linux; run it without tracectl cc",
			      program);
	else
		ret = strstr(macros, "#define __clang__ ") ? TC_COMPILER_CLANG : TC_COMPILER_GCC;
	free(macros);
	return ret;
}
