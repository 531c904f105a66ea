// SPDX-License-Identifier: MIT
#include "capture/trigger_plan.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "capture/names.h"
#include "capture/trigger_lookup.h"
#include "capture/uprobes/choice.h"
#include "symbols/kallsyms.h"

#define USER TC_LAYER_BIT(TC_LAYER_USER)
#define SYSCALL TC_LAYER_BIT(TC_LAYER_SYSCALL)
#define KERNEL TC_LAYER_BIT(TC_LAYER_KERNEL)
#define FAULT TC_LAYER_BIT(TC_LAYER_FAULT)

#define refuse(error, trigger, format, ...) \
	tc_fail(error, -ENOENT, "trigger '%s': " format, (trigger)->text, ##__VA_ARGS__)

static bool is_literal(const struct tc_trigger *trigger)
{
	return !strpbrk(trigger->glob, "*?[");
}

static bool names_syscall(const char *glob, struct tc_nearest *nearest)
{
	for (uint32_t id = 0; id < TRACECORE_ID_SOFTIRQ; id++) {
		const char *name = tc_names_syscall(id);

		if (name && !fnmatch(glob, name, 0))
			return true;
		if (name)
			tc_nearest_offer(nearest, name);
	}
	return false;
}

static int match_symbol(const struct tc_kallsym *symbol, void *glob)
{
	return !fnmatch(glob, symbol->name, 0);
}

static bool names_kernel_function(const struct tc_capture_options *options,
				  struct tc_trigger *trigger)
{
	struct tc_error ignored;

	return options->source != TC_SOURCE_NONE && !geteuid() &&
	       tc_kallsyms_each(TC_KALLSYMS_PATH, match_symbol, trigger->glob, &ignored) > 0;
}

static int check_kernel_name(const struct tc_trigger *trigger, struct tc_error *error)
{
	struct tc_nearest nearest = { .typed = trigger->glob };

	if (trigger->layers == FAULT && fnmatch(trigger->glob, TC_FAULT_NAME, 0))
		return refuse(error, trigger, "the only fault is called " TC_FAULT_NAME);
	if (trigger->layers != SYSCALL || names_syscall(trigger->glob, &nearest))
		return 0;
	if (nearest.best)
		return refuse(error, trigger, "no syscall matches; did you mean '%s'?",
			      nearest.best);
	return refuse(error, trigger, "no syscall matches; write its bare name, such as fsync");
}

/* Whether the program's files leave no room for a function or a span of this name. */
static bool is_absent(const struct tc_trigger *trigger, const struct tc_lookup *lookup,
		      const struct tc_lookup_name *name)
{
	if (!lookup->instrumented || name->function || name->text || trigger->span)
		return false;
	return !lookup->open_ended || (!trigger->qualified && (*name->nearest || *name->inlined));
}

static int refuse_absent(const struct tc_trigger *trigger, const struct tc_lookup *lookup,
			 const struct tc_lookup_name *name, struct tc_error *error)
{
	const char *other = lookup->open_ended ? "user:NAME for one in code that it loads or runs" :
						 "span:NAME for a span that is named at run time";

	if (*name->inlined)
		return refuse(error, trigger,
			      "the compiler inlined %s; mark it __attribute__((noinline)), or "
			      "build with -fno-inline",
			      name->inlined);
	if (*name->nearest)
		return refuse(error, trigger,
			      "the program has no such function; did you mean '%s'? (Write %s.)",
			      name->nearest, other);
	if (name->unnamed)
		return refuse(
			error, trigger,
			"no name matches, and some of the program's functions were stripped of "
			"theirs; run the unstripped build, or install its debug file");
	return refuse(error, trigger,
		      "the program has no such function; check the spelling, or write %s, or "
		      "kernel:NAME",
		      other);
}

/* A name without a layer is a program's if that is known, else the first of the kernel's too. */
static int choose_layers(const struct tc_capture_options *options, struct tc_trigger *trigger,
			 const struct tc_lookup *lookup, const struct tc_lookup_name *name,
			 struct tc_error *error)
{
	struct tc_nearest nearest = { .typed = trigger->glob };
	const bool absent = is_absent(trigger, lookup, name);

	if (trigger->layers != USER) {
		trigger->needs_kernel = true;
		return check_kernel_name(trigger, error);
	}
	if (!trigger->qualified && !name->function) {
		if (names_syscall(trigger->glob, &nearest))
			trigger->layers |= SYSCALL;
		else if (!strcmp(trigger->glob, TC_FAULT_NAME))
			trigger->layers |= FAULT;
		else if (!*name->inlined && names_kernel_function(options, trigger))
			trigger->layers |= KERNEL;
	}
	if (trigger->layers != USER) {
		trigger->needs_kernel = absent ||
					(is_literal(trigger) && !(trigger->layers & KERNEL));
		return 0;
	}
	if (absent)
		return refuse_absent(trigger, lookup, name, error);
	if (!trigger->qualified && !name->function && !lookup->instrumented &&
	    options->uprobes.count)
		return refuse(error, trigger,
			      "no function of --uprobe matches; add it there, or write user:NAME "
			      "for an instrumented one");
	if (!trigger->qualified && !name->function && !name->text && !options->program &&
	    options->kernel_globs.count && options->source != TC_SOURCE_NONE && !geteuid())
		return refuse(error, trigger,
			      "no syscall or kernel function matches; check the spelling, or write "
			      "user:NAME for a program's function");
	return 0;
}

static int check_events(const struct tc_trigger *trigger, bool kernel, uint32_t events,
			struct tc_error *error)
{
	if (!trigger->needs_kernel)
		return 0;
	if (!kernel)
		return refuse(
			error, trigger,
			"it needs the kernel, which source 'none' leaves alone; see 'tracectl "
			"doctor'%s",
			trigger->qualified ? "" : ", or write user:NAME");
	if (trigger->layers & SYSCALL && !(events & TC_EVENTS_SYSCALL))
		return refuse(error, trigger, "syscalls are not recorded; add syscall to --events");
	if (trigger->layers & FAULT && !(events & TC_EVENTS_FAULT))
		return refuse(error, trigger, "faults are not recorded; add fault to --events");
	return 0;
}

static int check_options(const struct tc_capture_options *options, const struct tc_trigger *trigger,
			 struct tc_error *error)
{
	if (trigger->ns < options->threshold_ns)
		return refuse(error, trigger,
			      "calls shorter than %s are erased; lengthen it, or lower --threshold",
			      tc_duration_text(options->threshold_ns).text);
	for (size_t i = 0; i < options->skip_globs.count; i++) {
		if (is_literal(trigger) && trigger->layers & USER && !trigger->needs_kernel &&
		    !fnmatch(options->skip_globs.items[i], trigger->glob, 0))
			return refuse(error, trigger, "--skip '%s' leaves it out; drop one of them",
				      options->skip_globs.items[i]);
	}
	return check_events(trigger, options->source != TC_SOURCE_NONE, options->events, error);
}

static void look_up(struct tc_lookup *lookup, const struct tc_capture_options *options)
{
	char path[32];

	if (options->program && !options->pids.count && !options->cgroup) {
		tc_lookup_program(lookup, &options->triggers, options->program);
	} else if (!options->program && options->pids.count == 1) {
		snprintf(path, sizeof(path), "/proc/%u/exe", options->pids.items[0]);
		tc_lookup_program(lookup, &options->triggers, path);
	}
}

static int look_up_uprobes(struct tc_lookup *lookup, struct tc_capture_options *options,
			   struct tc_error *error)
{
	struct tc_capture_options quiet = *options;
	struct tc_uprobe_choice choice = { 0 };
	int result;

	/* The capture chooses again, and warns then. */
	quiet.warn = NULL;
	result = tc_uprobes_choose(&choice, &quiet, error);
	for (size_t i = 0; !result && i < options->triggers.count; i++) {
		struct tc_trigger *trigger = &options->triggers.items[i];

		for (size_t id = 0; id < choice.functions.count; id++)
			trigger->hooked |= tc_trigger_matches(trigger, TC_LAYER_USER,
							      choice.functions.items[id].name);
		lookup->names[i].function |= trigger->hooked;
	}
	tc_uprobe_choice_free(&choice);
	return result;
}

static int add_globs(struct tc_capture_options *options, const struct tc_trigger *trigger)
{
	if (trigger->layers & KERNEL && tc_array_push(&options->kernel_globs, trigger->glob))
		return -ENOMEM;
	return trigger->layers & USER ? tc_array_push(&options->protected_globs, trigger->glob) : 0;
}

int tc_triggers_plan(struct tc_capture_options *options, struct tc_error *error)
{
	struct tc_lookup *lookup;
	int result = 0;

	if (!options->triggers.count)
		return 0;
	lookup = calloc(1, sizeof(*lookup));
	if (!lookup)
		return tc_fail_memory(error);
	look_up(lookup, options);
	result = look_up_uprobes(lookup, options, error);
	for (size_t i = 0; !result && i < options->triggers.count; i++) {
		struct tc_trigger *trigger = &options->triggers.items[i];

		if (!trigger->mark)
			result =
				choose_layers(options, trigger, lookup, &lookup->names[i], error) ?:
					check_options(options, trigger, error);
	}
	free(lookup);
	for (size_t i = 0; !result && i < options->triggers.count; i++) {
		if (add_globs(options, &options->triggers.items[i]))
			result = tc_fail_memory(error);
	}
	return result;
}

int tc_triggers_check_source(const tc_trigger_list *triggers,
			     const struct tc_capture_status *status, struct tc_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < triggers->count; i++)
		result = check_events(&triggers->items[i], status->source != TC_SOURCE_NONE,
				      status->events, error);
	return result;
}
