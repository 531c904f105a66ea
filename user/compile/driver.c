// SPDX-License-Identifier: MIT
#include "compile/driver.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/prefix.h"
#include "compile/assembly.h"
#include "compile/compiler.h"
#include "compile/request.h"

#define LAUNCHERS "@(ccache|sccache|buildcache)"

struct command {
	TC_ARRAY(char *) words;
	char prefix[PATH_MAX]; /* holds our bin, include and lib/tracecore */
	bool keeps_sections;
	bool links_program;
	struct tc_error *error;
	int result; /* the first error */
};

/* Takes @word, which is NULL if there was no memory for it. */
static void add_owned(struct command *command, char *word)
{
	if (word && !tc_array_push(&command->words, word))
		return;
	free(word);
	command->result = tc_fail_memory(command->error);
}

static void add_all(struct command *command, const char *const *words)
{
	for (; *words; words++)
		add_owned(command, strdup(*words));
}

#define add(command, ...) add_all(command, (const char *const[]){ __VA_ARGS__, NULL })

static void add_path(struct command *command, const char *option, const char *directory,
		     const char *name)
{
	char *path;

	add(command, option);
	add_owned(command, asprintf(&path, "%s/%s", directory, name) < 0 ? NULL : path);
}

static void fail_missing(struct command *command, const char *path)
{
	if (!command->result)
		command->result = tc_fail(command->error, -ENOENT,
					  "cannot read %s; install tracecore again", path);
}

static void require(struct command *command, const char *directory, const char *name)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	if (access(path, R_OK))
		fail_missing(command, path);
}

/* Through -Xlinker, a path may hold commas, and -x does not apply to it. */
static void add_linker_file(struct command *command, const char *directory, const char *name)
{
	require(command, directory, name);
	add_path(command, "-Xlinker", directory, name);
}

static void strip_last_name(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash)
		*slash = '\0';
}

/* The libraries may be installed outside the prefix, so a link leads to them. */
static bool find_libdir(struct command *command, char libdir[PATH_MAX])
{
	char link[2 * PATH_MAX];

	snprintf(link, sizeof(link), "%s/lib/tracecore/runtime", command->prefix);
	if (!realpath(link, libdir)) {
		fail_missing(command, link);
		return false;
	}
	strip_last_name(libdir);
	return true;
}

static void add_site_options(struct command *command, enum tc_compiler compiler)
{
	add(command, "-fno-optimize-sibling-calls");
	if (compiler == TC_COMPILER_CLANG) {
		/* The driver would link XRay's runtime, if it knew. */
		add(command, "-Xclang", "-fxray-instrument");
		add(command, "-Xclang", "-fxray-instruction-threshold=1");
		/* A sled is aligned, and at -Os the padding would come before an entry's. */
		add(command, "-falign-functions=2");
		return;
	}
	/* -fprofile is -pg without gprof's start-up code. Links need all this too, for -flto. */
	add(command, "-fprofile", "-mfentry", "-minstrument-return=call");
	add(command, "-mfentry-name=" TC_ENTER_MARKER);
	/* Half of a function, inlined, would leave only some of its calls to be counted. */
	add(command, "-fno-partial-inlining");
	require(command, command->prefix, "lib/tracecore/as");
	add_path(command, "-B", command->prefix, "lib/tracecore/");
}

static void add_link_options(struct command *command, const struct tc_request *request)
{
	char libdir[PATH_MAX];

	if (!find_libdir(command, libdir))
		return;
	add(command, "-Wl,--build-id,--wrap=vfork,--wrap=clone");
	/* libtool copies the objects that it sees in a verbose link into its own. */
	if (!request->has_module)
		add_linker_file(command, command->prefix, "lib/tracecore/module.o");
	if (request->link == TC_LINK_SHARED) {
		add_linker_file(command, libdir, "libtracecore.so");
		add(command, "-Xlinker", "-rpath", "-Xlinker", libdir);
		return;
	}
	add(command, "-Wl,--whole-archive");
	add_linker_file(command, libdir, "libtracecore.a");
	add(command, "-Wl,--no-whole-archive");
	/* The program's copy of the runtime then serves every library that it loads. */
	if (request->link == TC_LINK_DYNAMIC) {
		add(command, "-Xlinker", "--dynamic-list");
		add_linker_file(command, command->prefix, "lib/tracecore/exports.list");
	}
}

/* Ours come first, so that the user's options override them. */
static int add_options(struct command *command, char *const *argv)
{
	struct tc_request request = tc_request_parse(argv);
	int compiler;

	/* A build that names us both as its launcher and as its compiler gets the options once. */
	if (!request.has_input || !strcmp(basename(argv[0]), "tracectl"))
		return 0;
	compiler = tc_compiler_identify(argv[0], command->error);
	if (compiler < 0)
		return compiler;
	if (compiler == TC_COMPILER_CLANG)
		add(command, "--start-no-unused-arguments");
	/* -isystem would reorder the standard directories when the prefix is /usr. */
	add_path(command, "-idirafter", command->prefix, "include");
	if (request.makes_code)
		add_site_options(command, compiler);
	if (request.link != TC_LINK_NONE)
		add_link_options(command, &request);
	if (compiler == TC_COMPILER_CLANG)
		add(command, "--end-no-unused-arguments");
	/* Nothing refers to XRay's table, so gold would collect it. */
	command->keeps_sections = compiler == TC_COMPILER_CLANG && request.uses_gold &&
				  request.link != TC_LINK_NONE;
	command->links_program = request.link != TC_LINK_NONE && request.link != TC_LINK_SHARED;
	return 0;
}

/* After the user's files, so that only a program that uses type feedback gets its code. */
static void add_feedback(struct command *command)
{
	char libdir[PATH_MAX];

	if (find_libdir(command, libdir))
		add_linker_file(command, libdir, "libtracecore-feedback.a");
}

static int build(struct command *command, char *const *argv)
{
	int ret;

	while (argv[1] && argv[1][0] != '-' && !fnmatch(LAUNCHERS, basename(*argv), FNM_EXTMATCH))
		add(command, *argv++);
	add(command, *argv);
	ret = tc_prefix_find(command->prefix, command->error) ?: add_options(command, argv);
	if (ret)
		return ret;
	add_all(command, (const char *const *)argv + 1);
	if (command->links_program)
		add_feedback(command);
	if (command->keeps_sections)
		add(command, "-Wl,--no-gc-sections");
	if (tc_array_push(&command->words, NULL))
		return tc_fail_memory(command->error);
	return command->result;
}

int tc_driver_exec_compiler(char *const *argv, struct tc_error *error)
{
	struct command command = { .error = error };
	int ret = build(&command, argv);

	if (!ret) {
		execvp(argv[0], command.words.items);
		ret = tc_fail_errno(error, "cannot run %s", argv[0]);
	}
	for (size_t i = 0; i < command.words.count; i++)
		free(command.words.items[i]);
	free(command.words.items);
	return ret;
}
