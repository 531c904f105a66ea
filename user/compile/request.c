// SPDX-License-Identifier: MIT
#include "compile/request.h"

#include <fnmatch.h>
#include <string.h>

/* Without this, libiberty declares a basename() that clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

/* Patterns, as the shell's extglob has them. */
#define TAKES_VALUE                                                                         \
	"-@([ABDILTUbeilouxz]|M[FJQT]|X@(assembler|clang|linker|preprocessor)|?(-)include|" \
	"i@(dirafter|macros|multilib|nclude-pch|prefix|quote|sysroot|system?(-after)|"      \
	"withprefix?(before))|aux-info|dump@(base?(-ext)|dir)|mllvm|specs|target|wrapper|"  \
	"-@(config|language|output|param|serialize-diagnostics|sysroot))"
#define QUESTION "-@(?(-)print-*|dump@(machine|specs|?(full)version)|-help*|-target-help|-version)"
#define PREPROCESSES "-@(E|M|MM|-preprocess)"
#define STOPS_EARLY "-@([Scr]|fsyntax-only|-@(analyze|assemble|compile|precompile))"
#define NO_LIBC "-@(nostdlib|nodefaultlibs|nolibc|ffreestanding)"
#define PARTIAL_LINK "?(*,)-@([ir]|Ur|-relocatable)?(,*)"
#define HEADER "*.@(h|hh|H|hp|hxx|hpp|HPP|h++|tcc)"

struct scan {
	const char *language; /* of the inputs that follow, or NULL to go by their names */
	bool has_input, has_link_input, has_module;
	bool question, preprocesses, stops_early;
	bool other_mode, other_model, other_target;
	bool no_libc, names_libc;
	bool is_shared, is_static, uses_gold;
};

static bool matches(const char *text, const char *pattern)
{
	return !fnmatch(pattern, text, FNM_EXTMATCH);
}

static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

static void scan_input(struct scan *scan, const char *path)
{
	bool is_header = scan->language ? strstr(scan->language, "-header") != NULL :
					  matches(path, HEADER);

	scan->has_input = true;
	/* A header is only precompiled. */
	scan->has_link_input |= !is_header;
	scan->has_module |= matches(path, "*/tracecore/module.o");
}

/* Commas separate the @words. */
static void scan_linker_words(struct scan *scan, const char *words)
{
	scan->stops_early |= matches(words, PARTIAL_LINK);
	scan->is_shared |= matches(words, "?(*,)-?(-)shared?(,*)");
	if (matches(words, "*.[ao]?(,*)"))
		scan->has_input = scan->has_link_input = true;
}

/* @value is the next argument, if @option takes one. */
static void scan_option(struct scan *scan, const char *option, const char *value)
{
	const char *rest;

	if ((rest = after(option, "-x"))) {
		rest = value ?: rest;
		scan->language = strcmp(rest, "none") ? rest : NULL;
	} else if ((rest = after(option, "-l"))) {
		scan->has_input = scan->has_link_input = true;
		scan->names_libc |= !strcmp(value ?: rest, "c");
	} else if ((rest = after(option, "-Wl,") ?: after(option, "-Xlinker"))) {
		scan_linker_words(scan, value ?: rest);
	} else if ((rest = after(option, "--target=") ?: after(option, "-target"))) {
		scan->other_target = !matches(value ?: rest, "@(x86_64|amd64)-*linux!(*x32)");
	} else if ((rest = after(option, "-mcmodel="))) {
		scan->other_model = matches(rest, "@(kernel|large)");
	} else if ((rest = after(option, "-fuse-ld=") ?: after(option, "--ld-path="))) {
		scan->uses_gold = matches(rest, "*gold");
	} else if (matches(option, "-m@(16|32|x32|64)")) {
		scan->other_mode = strcmp(option, "-m64") != 0;
	} else {
		scan->question |= matches(option, QUESTION);
		scan->preprocesses |= matches(option, PREPROCESSES);
		scan->stops_early |= matches(option, STOPS_EARLY);
		scan->no_libc |= matches(option, NO_LIBC);
		scan->is_shared |= matches(option, "-?(-)shared");
		scan->is_static |= matches(option, "-?(-)static?(-pie)");
	}
}

static enum tc_link choose_link(const struct scan *scan)
{
	/* libtool links C++ libraries with -nostdlib, and then names the C library itself. */
	if (!scan->has_link_input || scan->stops_early || (scan->no_libc && !scan->names_libc))
		return TC_LINK_NONE;
	if (scan->is_shared)
		return TC_LINK_SHARED;
	return scan->is_static ? TC_LINK_STATIC : TC_LINK_DYNAMIC;
}

struct tc_request tc_request_parse(char *const *argv)
{
	char **copy = dupargv(argv), **words = copy;
	struct tc_request request = { 0 };
	int count = countargv(words);
	struct scan scan = { 0 };

	/* The function that gcc itself reads them with. */
	expandargv(&count, &words);
	for (int i = 1; i < count; i++) {
		const char *word = words[i];

		if (word[0] != '-' || !word[1])
			scan_input(&scan, word);
		else if (i + 1 < count && matches(word, TAKES_VALUE))
			scan_option(&scan, word, words[++i]);
		else
			scan_option(&scan, word, NULL);
	}
	request.has_input = scan.has_input && !scan.question;
	request.has_module = scan.has_module;
	request.uses_gold = scan.uses_gold;
	if (request.has_input && !scan.preprocesses && !scan.other_mode && !scan.other_target) {
		request.makes_code = !scan.other_model;
		request.link = choose_link(&scan);
	}
	if (words != copy)
		freeargv(words);
	freeargv(copy);
	return request;
}
