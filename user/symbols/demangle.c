// SPDX-License-Identifier: MIT
#include "symbols/demangle.h"

#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define RUST_HASH_DIGITS 16

/* Any other suffix, such as OpenMP's ._omp_fn or a coroutine's .resume, is a function apart. */
static const char *const clone_suffixes[] = {
	/* gcc's optimisers */
	"isra",
	"constprop",
	"part",
	"cold",
	"lto_priv",
	"localalias",
	"clone",
	"simdclone",
	/* LLVM's */
	"llvm",
	"__uniq",
	"__part",
	"specialized",
	"argelim",
	"argprom",
	"retelim",
	"cfi",
	/* target_clones */
	"default",
	"arch_*",
	"avx*",
	"sse*",
	"ssse3",
	"bmi*",
	"fma*",
	"popcnt",
};

size_t tc_symbol_stem(const char *symbol)
{
	const char *at = symbol;

	/* Rust's older mangling has dots of its own. It ends in 17h, a hash, and E. */
	while (!strncmp(symbol, "_ZN", 3) && (at = strstr(at, "17h"))) {
		at += 3;
		if (strspn(at, "0123456789abcdef") == RUST_HASH_DIGITS &&
		    at[RUST_HASH_DIGITS] == 'E')
			return at - symbol + strcspn(at, ".");
	}
	return strcspn(symbol, ".");
}

bool tc_symbol_has_suffix(const char *symbol, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = symbol + tc_symbol_stem(symbol); *at; at = strchrnul(at + 1, '.'))
		if (!strncmp(at + 1, word, length) && (!at[1 + length] || at[1 + length] == '.'))
			return true;
	return false;
}

static bool marks_clone(const char *word)
{
	for (size_t i = 0; i < TC_ARRAY_SIZE(clone_suffixes); i++)
		if (!fnmatch(clone_suffixes[i], word, 0))
			return true;
	return false;
}

/* A number shares the fate of the word before it. Straight after the stem, it marks a clone. */
static void append_suffixes(char *end, char *suffixes)
{
	bool keep = false;

	while (suffixes) {
		const char *word = strsep(&suffixes, ".");

		if (!word[0] || word[strspn(word, "0123456789")])
			keep = !marks_clone(word);
		if (keep)
			end = stpcpy(stpcpy(end, "."), word);
	}
}

/* Nobody writes them, and a glob would take their brackets for a set. */
static void drop_abi_tags(char *name)
{
	const char *end;

	while ((name = strstr(name, "[abi:")) && (end = strchr(name, ']')))
		memmove(name, end + 1, strlen(end + 1) + 1);
}

char *tc_demangle(const char *symbol)
{
	/* What follows an @ is a symbol version. */
	char *stem = strndup(symbol, strcspn(symbol, "@")), *plain, *name, *suffixes;
	size_t length = stem ? tc_symbol_stem(stem) : 0;

	if (!length)
		return stem;
	suffixes = stem[length] ? stem + length + 1 : NULL;
	stem[length] = '\0';
	plain = cplus_demangle(stem, DMGL_AUTO);
	if (plain)
		drop_abi_tags(plain);
	name = malloc(strlen(plain ?: stem) + strlen(symbol + length) + 1);
	if (name)
		append_suffixes(stpcpy(name, plain ?: stem), suffixes);
	free(plain);
	free(stem);
	return name;
}
