// SPDX-License-Identifier: MIT
#include "capture/uprobes/choice.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/binary.h"
#include "symbols/demangle.h"
#include "symbols/hookable.h"
#include "symbols/sites.h"

#define LIBRARY_PATH                                                                        \
	"/usr/local/lib:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:" \
	"/lib:/usr/lib"
#define OVERRIDE "--uprobe-unsafe takes the risk"

/* The work on one PATH:GLOB. */
struct search {
	struct tc_uprobe_choice *choice;
	const struct tc_capture_options *options;
	const char *path, *glob;
	size_t file;
	struct tc_hookable hookable;
	struct tc_binary *binary;
	size_t nr_chosen, nr_skipped, nr_refused;
	struct tc_error refusal; /* the first */
};

int tc_uprobe_check_word(const char *word, struct tc_error *error)
{
	const char *colon = strchr(word, ':');

	if (!colon || colon == word || !colon[1] || colon[1] == ':')
		return tc_fail(error, -EINVAL,
			       "'%s' is not PATH:GLOB; name a file and its functions, as in "
			       "libc.so.6:malloc",
			       word);
	return 0;
}

static char *find_in(const char *directories, const char *name)
{
	while (directories && *directories) {
		const int length = (int)strcspn(directories, ":");
		char path[PATH_MAX];
		struct stat status;

		if (length &&
		    snprintf(path, sizeof(path), "%.*s/%s", length, directories, name) < PATH_MAX &&
		    !stat(path, &status) && S_ISREG(status.st_mode))
			return realpath(path, NULL);
		directories += length + !!directories[length];
	}
	return NULL;
}

/* Returns NULL with errno set. */
static char *locate(const char *name)
{
	char *path = NULL;

	if (!strchr(name, '/') && strstr(name, ".so"))
		path = find_in(getenv("LD_LIBRARY_PATH"), name) ?: find_in(LIBRARY_PATH, name);
	else if (!strchr(name, '/'))
		path = find_in(getenv("PATH"), name);
	return path ?: realpath(name, NULL);
}

static bool is_file(const struct stat *status, const struct tc_uprobe_file *file)
{
	return status->st_dev == file->device && status->st_ino == file->inode;
}

/* Returns the file's index. A file that two paths lead to has one. */
static int open_file(struct tc_uprobe_choice *choice, const char *name, struct tc_error *error)
{
	struct tc_uprobe_file *file;
	struct stat status;

	if (tc_array_push(&choice->files, (struct tc_uprobe_file){ .fd = -1 }))
		return tc_fail_memory(error);
	file = &choice->files.items[choice->files.count - 1];
	file->path = locate(name);
	if (!file->path && errno == ENOENT)
		return tc_fail(error, -ENOENT, "there is no file %s%s; give --uprobe its full path",
			       name,
			       strchr(name, '/') ? "" : " here, on PATH or among the libraries");
	if (file->path)
		file->fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file->fd < 0 || fstat(file->fd, &status))
		return tc_fail_errno(error, "cannot open %s", name);
	file->device = status.st_dev;
	file->inode = status.st_ino;
	for (int i = 0;; i++) {
		if (is_file(&status, &choice->files.items[i]))
			return i;
	}
}

static bool is_accepted(const struct search *search, enum tc_hazard hazard)
{
	return !hazard || (hazard < TC_HAZARD_FIRST_FATAL && search->options->uprobes_unsafe);
}

static bool is_instrumented(const struct tc_uprobe_file *file)
{
	struct tc_sites sites = { 0 };
	struct tc_error ignored;
	bool found;

	if (tc_sites_read(&sites, file->fd, file->path, &ignored))
		return false;
	found = sites.nr_functions;
	tc_sites_release(&sites);
	return found;
}

static int check_file(const struct search *search, struct tc_error *error)
{
	const struct tc_hookable *file = &search->hookable;
	const char *path = search->path;
	struct stat self;

	if (!stat("/proc/self/exe", &self) &&
	    is_file(&self, &search->choice->files.items[search->file]))
		return tc_fail(error, -ELOOP, "tracectl does not trace itself; name a copy of it");
	if (file->hazard >= TC_HAZARD_FIRST_FATAL)
		return tc_fail(error, -ENOTSUP, "%s %s; trace its syscalls instead", path,
			       tc_hazard_text(file->hazard));
	/* The keeper and the kernel would both rewrite the first bytes of its functions. */
	if (is_instrumented(&search->choice->files.items[search->file]))
		return tc_fail(error, -EEXIST,
			       "%s was built with 'tracectl cc' and needs no --uprobe; choose its "
			       "functions with --user-fn",
			       path);
	if (!is_accepted(search, file->hazard))
		return tc_fail(error, -ENOTSUP,
			       "%s %s; rebuild it with 'tracectl cc', or " OVERRIDE, path,
			       tc_hazard_text(file->hazard));
	if (!file->symbols.count)
		return tc_fail(error, -ENODATA,
			       "%s has no function symbols; install its debug symbols, or name a "
			       "copy that is not stripped",
			       path);
	return 0;
}

/* As plain text too, for names such as operator[]. */
static bool glob_matches(const char *glob, const char *name, const char *symbol)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0) || !strcmp(glob, symbol);
}

/* Gives the first of @count aliases that the glob matches, or NULL. The caller frees it. */
static int match_aliases(struct search *search, const struct tc_hookable_symbol *aliases,
			 size_t count, char **match)
{
	const tc_string_list *skips = &search->options->skip_globs;
	bool skipped = false;

	*match = NULL;
	for (size_t i = 0; i < count; i++) {
		char *name = tc_demangle(aliases[i].symbol);

		if (!name)
			return -ENOMEM;
		name[strcspn(name, "@")] = '\0';
		for (size_t skip = 0; skip < skips->count; skip++)
			skipped |= glob_matches(skips->items[skip], name, aliases[i].symbol);
		if (!*match && glob_matches(search->glob, name, aliases[i].symbol))
			*match = name;
		else
			free(name);
	}
	if (*match && skipped) {
		search->nr_skipped++;
		free(*match);
		*match = NULL;
	}
	return 0;
}

static int add_function(struct search *search, const struct tc_hookable_symbol *symbol,
			const char *name)
{
	struct tc_uprobe_choice *choice = search->choice;
	struct tc_uprobe *function;
	const char *source;

	search->nr_chosen++;
	for (size_t i = 0; i < choice->functions.count; i++) {
		function = &choice->functions.items[i];
		if (function->file == search->file && function->offset == symbol->offset)
			return 0;
	}
	if (choice->functions.count == TC_UPROBES_MAX)
		return -E2BIG;
	if (tc_array_push(&choice->functions,
			  (struct tc_uprobe){ .file = search->file, .offset = symbol->offset }))
		return -ENOMEM;
	function = &choice->functions.items[choice->functions.count - 1];
	source = tc_binary_function_line(search->binary, symbol->address, &function->line);
	function->source = source ? strdup(source) : NULL;
	function->name = strdup(name);
	return function->name ? 0 : -ENOMEM;
}

static int consider(struct search *search, size_t first, size_t count)
{
	const struct tc_hookable_symbol *symbol = &search->hookable.symbols.items[first];
	enum tc_hazard hazard;
	char *name;
	int result = match_aliases(search, symbol, count, &name);

	if (!result && name && !tc_binary_is_fragment(search->binary, symbol->address)) {
		hazard = tc_hookable_hazard(&search->hookable, first, count);
		if (is_accepted(search, hazard))
			result = add_function(search, symbol, name);
		else if (!search->nr_refused++)
			tc_error_set(&search->refusal, "%s %s%s", name, tc_hazard_text(hazard),
				     hazard < TC_HAZARD_FIRST_FATAL ? " (" OVERRIDE ")" : "");
	}
	free(name);
	return result;
}

static int search_functions(struct search *search, struct tc_error *error)
{
	const struct tc_hookable_symbol *symbols = search->hookable.symbols.items;
	const size_t count = search->hookable.symbols.count;
	int result = 0;

	for (size_t first = 0, end = 0; !result && first < count; first = end) {
		while (end < count && symbols[end].offset == symbols[first].offset)
			end++;
		result = consider(search, first, end - first);
	}
	if (result == -E2BIG)
		return tc_fail(error, result,
			       "'%s' in %s takes --uprobe past its limit of %u functions; narrow "
			       "the glob, or use --skip",
			       search->glob, search->path, TC_UPROBES_MAX);
	return result ? tc_fail_memory(error) : 0;
}

static int fail_unmatched(const struct search *search, struct tc_error *error)
{
	if (search->nr_refused)
		return tc_fail(error, -ENOTSUP,
			       "cannot hook '%s' in %s: %s; choose another function", search->glob,
			       search->path, search->refusal.message);
	if (search->nr_skipped)
		return tc_fail(error, -ENOENT,
			       "--skip excludes all that '%s' matches in %s; drop one of the two",
			       search->glob, search->path);
	return tc_fail(error, -ENOENT, "no function of %s matches '%s'; %s", search->path,
		       search->glob,
		       search->hookable.stripped ?
			       "it is stripped: 'nm -D' lists what it exports, and its debug "
			       "symbols would name the rest" :
			       "'nm -C' lists them, and an inlined one cannot be hooked");
}

static void warn_of_risks(const struct search *search, bool first_in_file)
{
	const struct tc_hookable *file = &search->hookable;

	if (search->nr_refused)
		tc_capture_warn(search->options,
				"leaving out %zu of the functions that '%s' matches in %s: %s%s",
				search->nr_refused, search->glob, search->path,
				search->nr_refused > 1 ? "for one, " : "", search->refusal.message);
	if (first_in_file && file->hazard)
		tc_capture_warn(search->options, "%s %s; hooking it in every process all the same",
				search->path, tc_hazard_text(file->hazard));
	else if (first_in_file && file->library)
		tc_capture_warn(search->options,
				"hooking %s in every process: one that throws an exception or "
				"switches stacks inside a hooked function will crash",
				search->path);
}

static int search_file(struct search *search, struct tc_error *error)
{
	const struct tc_uprobe_file *file = &search->choice->files.items[search->file];
	int result = tc_hookable_open(&search->hookable, file->fd, file->path, error);

	search->path = file->path;
	if (!result)
		result = check_file(search, error);
	if (!result)
		result = tc_binary_open(&search->binary, file->fd, NULL, file->path, error);
	if (!result)
		result = search_functions(search, error);
	if (!result && !search->nr_chosen)
		result = fail_unmatched(search, error);
	if (!result)
		warn_of_risks(search, search->file == search->choice->files.count - 1);
	tc_binary_close(search->binary);
	tc_hookable_close(&search->hookable);
	return result;
}

static int choose_word(struct tc_uprobe_choice *choice, const struct tc_capture_options *options,
		       const char *word, struct tc_error *error)
{
	const size_t length = strcspn(word, ":");
	struct search search = { .choice = choice, .options = options, .glob = word + length + 1 };
	char *name = strndup(word, length);
	const int file = name ? open_file(choice, name, error) : tc_fail_memory(error);

	free(name);
	if (file < 0)
		return file;
	search.file = (size_t)file;
	return search_file(&search, error);
}

int tc_uprobes_choose(struct tc_uprobe_choice *choice, const struct tc_capture_options *options,
		      struct tc_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < options->uprobes.count; i++) {
		const char *word = options->uprobes.items[i];

		result = tc_uprobe_check_word(word, error) ?:
				 choose_word(choice, options, word, error);
	}
	return result;
}

void tc_uprobe_choice_free(struct tc_uprobe_choice *choice)
{
	for (size_t i = 0; i < choice->files.count; i++) {
		free(choice->files.items[i].path);
		if (choice->files.items[i].fd >= 0)
			close(choice->files.items[i].fd);
	}
	for (size_t i = 0; i < choice->functions.count; i++) {
		free(choice->functions.items[i].name);
		free(choice->functions.items[i].source);
	}
	free(choice->files.items);
	free(choice->functions.items);
}
