// SPDX-License-Identifier: MIT
#include "capture/functions.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/arguments.h"
#include "symbols/kallsyms.h"
#include "trace/trace.h"

/* x86 has no tracepoint at a fault's end. Its four arguments are all in registers. */
#define FAULT_HANDLER "handle_mm_fault"
#define NAMES_IN_WARNING 3

#define for_each_function(function, functions)                          \
	for (struct tc_function * (function) = (functions)->list.items; \
	     (function) != (functions)->list.items + (functions)->list.count; (function)++)

static const char *const reasons[] = {
	[TC_FUNCTION_NO_SITE] = ("the kernel offers no hook there (notrace, assembly or init code, "
				 "or one that BPF may not use)"),
	[TC_FUNCTION_UNSAFE] = "tracecore's own code and __switch_to cannot be traced",
	[TC_FUNCTION_SKIPPED] = "--skip excludes it",
	[TC_FUNCTION_ARGUMENTS] = "variadic or oversized arguments cannot be passed on",
	[TC_FUNCTION_HOOKED] = "another tracer, BPF or a live patch is attached",
};

struct search {
	struct tc_functions *functions;
	const struct tc_capture_options *options;
	struct tc_error *error;
};

/* A glob is NAME or MODULE:NAME, where the kernel itself is "vmlinux" or "kernel". */
static bool glob_matches(const char *glob, const char *module, const char *name)
{
	const char *colon = strchr(glob, ':');
	char prefix[128];

	/* A colon in brackets belongs to a character class. */
	if (!colon || (colon > glob && colon[-1] == '['))
		return !fnmatch(glob, name, 0);
	if (fnmatch(colon + 1, name, 0))
		return false;
	snprintf(prefix, sizeof(prefix), "%.*s", (int)(colon - glob), glob);
	/* Modules' files may have dashes where their names have underscores. */
	for (char *c = prefix; *c && *c != '['; c++) {
		if (*c == '-')
			*c = '_';
	}
	return !strcmp(prefix, "kernel") || !fnmatch(prefix, *module ? module : "vmlinux", 0);
}

bool tc_function_matches(const struct tc_function *function, const char *glob)
{
	return glob_matches(glob, function->module, function->name);
}

static bool any_matches(const char *const *globs, size_t count, const struct tc_kallsym *symbol)
{
	for (size_t i = 0; i < count; i++) {
		if (glob_matches(globs[i], symbol->module, symbol->name))
			return true;
	}
	return false;
}

static bool is_unsafe(const struct tc_kallsym *symbol)
{
	/* __switch_to returns as another task. */
	return !strcmp(symbol->name, "__switch_to") || !strcmp(symbol->module, "tracecore") ||
	       !strcmp(symbol->module, TRACECORE_TRAMPOLINE_MODULE);
}

static int add_function(struct tc_functions *functions, struct tc_function *function,
			const struct tc_kallsym *symbol)
{
	if (asprintf(&function->name, "%s%c%s", symbol->name, '\0', symbol->module) < 0)
		return -ENOMEM;
	function->module = strchr(function->name, '\0') + 1;
	function->hook.address = symbol->address;
	function->clone = symbol->clone;
	if (tc_array_push(&functions->list, *function)) {
		free(function->name);
		return -ENOMEM;
	}
	return 0;
}

static int visit_symbol(const struct tc_kallsym *symbol, void *context)
{
	const struct search *search = context;
	const struct tc_capture_options *options = search->options;
	const size_t nr_globs = options->kernel_globs.count;
	const bool skipped = any_matches(options->skip_globs.items, options->skip_globs.count,
					 symbol);
	struct tc_function function = {
		.matched = !skipped && any_matches(options->kernel_globs.items, nr_globs, symbol),
		.fault = options->events & TC_EVENTS_FAULT && !symbol->clone && !*symbol->module &&
			 !strcmp(symbol->name, FAULT_HANDLER),
	};

	/* A skipped name is listed even if no glob matches it: an alias of it may be matched. */
	if (!function.matched && !function.fault && !(skipped && nr_globs))
		return 0;
	if (!symbol->address)
		return tc_fail(search->error, -EPERM,
			       "the kernel hides its functions' addresses; run as root after "
			       "'sysctl kernel.kptr_restrict=1'");
	if (is_unsafe(symbol))
		function.verdict = TC_FUNCTION_UNSAFE;
	else if (skipped && !function.fault)
		function.verdict = TC_FUNCTION_SKIPPED;
	if (add_function(search->functions, &function, symbol))
		return tc_fail_memory(search->error);
	/* The rest of the list takes the kernel a while to print. */
	return function.fault && !nr_globs;
}

/* Of an address's names, one that rules it out comes first, then the shortest. */
static int compare_functions(const void *a, const void *b)
{
	const struct tc_function *x = a, *y = b;

	if (x->hook.address != y->hook.address)
		return x->hook.address < y->hook.address ? -1 : 1;
	if (x->verdict != y->verdict)
		return (int)y->verdict - (int)x->verdict;
	return (int)(strlen(x->name) - strlen(y->name)) ?: strcmp(x->name, y->name);
}

static void merge_aliases(struct tc_functions *functions)
{
	const struct tc_function *first = NULL;

	for_each_function(function, functions)
	{
		if (!first || first->hook.address != function->hook.address)
			first = function;
		else if (!function->verdict)
			function->verdict = first->verdict ?: TC_FUNCTION_ALIAS;
	}
}

static bool is_traced(const struct tc_function *function)
{
	return function->verdict == TC_FUNCTION_CHOSEN || function->verdict == TC_FUNCTION_ALIAS;
}

static int probe_sites(struct tc_functions *functions, const struct tc_functions_kernel *kernel,
		       struct tc_error *error)
{
	struct tracecore_function *hooks = calloc(functions->list.count, sizeof(*hooks));
	size_t count = 0;
	int result;

	if (!hooks)
		return tc_fail_memory(error);
	for_each_function(function, functions)
	{
		if (is_traced(function))
			hooks[count++] = function->hook;
	}
	result = count ? kernel->probe(kernel->context, hooks, count, error) : 0;
	count = 0;
	for_each_function(function, functions)
	{
		if (!is_traced(function))
			continue;
		function->hook.site = hooks[count++].site;
		if (function->hook.site == TRACECORE_SITE_NONE)
			function->verdict = TC_FUNCTION_NO_SITE;
	}
	free(hooks);
	return result;
}

/* The distinct names that need a prototype, sorted, with whether each names several functions. */
struct prototypes {
	struct tc_arguments *items;
	bool *shared;
	size_t count;
};

static int list_prototypes(const struct tc_functions *functions, struct prototypes *list)
{
	size_t count = 0;

	list->items = calloc(functions->list.count, sizeof(*list->items));
	list->shared = calloc(functions->list.count, sizeof(*list->shared));
	if (!list->items || !list->shared)
		return -ENOMEM;
	/* Also those left out: BTF may describe one function and not its namesake. */
	for_each_function(function, functions)
	{
		list->items[count].module = function->module;
		list->items[count++].name = function->name;
	}
	qsort(list->items, count, sizeof(*list->items), tc_arguments_compare);
	for (size_t i = 0; i < count; i++) {
		if (i && !tc_arguments_compare(&list->items[list->count - 1], &list->items[i]))
			list->shared[list->count - 1] = true;
		else
			list->items[list->count++] = list->items[i];
	}
	return 0;
}

static void set_stack_words(struct tc_function *function, const struct prototypes *list)
{
	const struct tc_arguments key = { .module = function->module, .name = function->name };
	const struct tc_arguments *found = bsearch(&key, list->items, list->count, sizeof(key),
						   tc_arguments_compare);
	const int words = found->stack_words;

	if (words == TC_ARGUMENTS_VARIADIC || words > (int)TRACECORE_STACK_WORDS_MAX)
		function->verdict = TC_FUNCTION_ARGUMENTS;
	else if (words == TC_ARGUMENTS_UNKNOWN || function->clone ||
		 list->shared[found - list->items])
		function->hook.stack_words = TRACECORE_STACK_WORDS_MAX;
	else
		function->hook.stack_words = words;
}

static int count_arguments(struct tc_functions *functions, const struct tc_capture_options *options,
			   const char *btf_directory)
{
	struct prototypes list = { 0 };
	const int result = list_prototypes(functions, &list);

	if (!result) {
		if (!tc_arguments_count(btf_directory, list.items, list.count))
			tc_capture_warn(
				options,
				"this kernel has no BTF, so each traced call copies %u words "
				"of arguments; --skip any function that takes more",
				TRACECORE_STACK_WORDS_MAX);
		for_each_function(function, functions)
		{
			if (is_traced(function) && !function->fault)
				set_stack_words(function, &list);
		}
	}
	free(list.items);
	free(list.shared);
	return result;
}

static int check_glob(const struct tc_functions *functions, const char *glob,
		      struct tc_error *error)
{
	const struct tc_function *example = NULL;

	for_each_function(function, functions)
	{
		if (!glob_matches(glob, function->module, function->name))
			continue;
		if (is_traced(function) && function->matched)
			return 0;
		if (!example || function->verdict > example->verdict)
			example = function;
	}
	if (!example && strpbrk(glob, ", |"))
		return tc_fail(
			error, -ENOENT,
			"no kernel function matches '%s'; give each glob its own --kernel-fn",
			glob);
	if (!example)
		return tc_fail(
			error, -ENOENT,
			"no kernel function matches '%s'; look for the name in " TC_KALLSYMS_PATH
			" (an inlined function has none, and a module must be loaded)",
			glob);
	/* A skipped fault handler is still traced, but not for this glob. */
	return tc_fail(error, -ENOENT,
		       "'%s' matches no function that can be traced (%s: %s); change the glob",
		       glob, example->name,
		       reasons[is_traced(example) ? TC_FUNCTION_SKIPPED : example->verdict]);
}

static int check_globs(const struct tc_functions *functions,
		       const struct tc_capture_options *options, struct tc_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < options->kernel_globs.count; i++)
		result = check_glob(functions, options->kernel_globs.items[i], error);
	return result;
}

static void warn_left_out(const struct tc_functions *functions,
			  const struct tc_capture_options *options,
			  enum tc_function_verdict verdict)
{
	char names[512] = "";
	size_t count = 0;

	for_each_function(function, functions)
	{
		const size_t used = strlen(names);

		if (function->verdict == verdict && count++ < NAMES_IN_WARNING)
			snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
				 function->name);
	}
	if (count > NAMES_IN_WARNING)
		tc_capture_warn(options, "not tracing %s and %zu more: %s", names,
				count - NAMES_IN_WARNING, reasons[verdict]);
	else if (count)
		tc_capture_warn(options, "not tracing %s: %s", names, reasons[verdict]);
}

static void warn_idle_skip(const struct tc_functions *functions,
			   const struct tc_capture_options *options, const char *glob)
{
	for_each_function(function, functions)
	{
		if (glob_matches(glob, function->module, function->name))
			return;
	}
	tc_capture_warn(options, "--skip '%s' matches no kernel function; check its spelling",
			glob);
}

int tc_functions_choose(struct tc_functions *functions, const struct tc_capture_options *options,
			const struct tc_functions_kernel *kernel, struct tc_error *error)
{
	struct search search = { functions, options, error };
	int result = tc_kallsyms_each(kernel->kallsyms, visit_symbol, &search, error);

	if (result < 0)
		return result;
	if (!functions->list.count)
		return check_globs(functions, options, error);
	qsort(functions->list.items, functions->list.count, sizeof(struct tc_function),
	      compare_functions);
	merge_aliases(functions);

	result = probe_sites(functions, kernel, error) ?: check_globs(functions, options, error);
	if (result || !options->kernel_globs.count)
		return result;
	for (size_t i = 0; i < options->skip_globs.count; i++)
		warn_idle_skip(functions, options, options->skip_globs.items[i]);
	if (kernel->btf_directory && count_arguments(functions, options, kernel->btf_directory))
		return tc_fail_memory(error);
	result = check_globs(functions, options, error);
	if (!result)
		warn_left_out(functions, options, TC_FUNCTION_ARGUMENTS);
	return result;
}

int tc_functions_drop_hooked(struct tc_functions *functions,
			     const struct tc_capture_options *options, struct tc_error *error)
{
	int result;

	for_each_function(function, functions)
	{
		if (is_traced(function) && function->hook.site == TRACECORE_SITE_HOOKED)
			function->verdict = TC_FUNCTION_HOOKED;
	}
	if (!tc_functions_count(functions, TC_FUNCTION_HOOKED))
		return tc_fail(error, -EADDRINUSE,
			       "BPF or a live patch has just attached to a function; try again");
	result = check_globs(functions, options, error);
	if (!result)
		warn_left_out(functions, options, TC_FUNCTION_HOOKED);
	return result;
}

size_t tc_functions_count(const struct tc_functions *functions, enum tc_function_verdict verdict)
{
	size_t count = 0;

	for_each_function(function, functions) count += function->verdict == verdict;
	return count;
}

bool tc_functions_have_faults(const struct tc_functions *functions)
{
	for_each_function(function, functions)
	{
		if (function->fault && function->verdict == TC_FUNCTION_CHOSEN)
			return true;
	}
	return false;
}

void tc_functions_free(struct tc_functions *functions)
{
	for_each_function(function, functions) free(function->name);
	free(functions->list.items);
	*functions = (struct tc_functions){ 0 };
}
