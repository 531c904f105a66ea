// SPDX-License-Identifier: MIT
#include "capture/trigger_kernel.h"

#include <stdio.h>
#include <string.h>

#include "capture/names.h"

/* The fault handler has two names, whichever of them the trace shows. */
static int find_on_function(const tc_trigger_list *triggers, const char *name, bool fault)
{
	const int function = tc_triggers_find(triggers, TC_LAYER_KERNEL, name);
	const int as_fault = fault ? tc_triggers_find(triggers, TC_LAYER_FAULT, TC_FAULT_NAME) : -1;

	if (function < 0 || as_fault < 0)
		return function < 0 ? as_fault : function;
	return triggers->items[function].ns < triggers->items[as_fault].ns ? function : as_fault;
}

static int add_watch(tc_watch_list *watches, uint32_t id, const tc_trigger_list *triggers,
		     int index, const struct tc_clock *clock)
{
	struct tracecore_watch watch = { .id = id };

	if (index < 0)
		return 0;
	watch.ticks = tc_trigger_ticks(&triggers->items[index], clock);
	return tc_array_push(watches, watch);
}

/* Of an address's names, the note has only one. */
static int check_named(const struct tc_trigger *trigger, const struct tc_note *note,
		       struct tc_error *error)
{
	const char *name = note->strings;

	if (!trigger->needs_kernel || !(trigger->layers & TC_LAYER_BIT(TC_LAYER_KERNEL)))
		return 0;
	for (uint32_t i = 0; i < note->nr_functions; i++) {
		name += strlen(name) + 1;
		if (tc_trigger_matches(trigger, TC_LAYER_KERNEL, name))
			return 0;
	}
	return tc_fail(error, -ENOENT,
		       "trigger '%s': the function is traced under another name; use the shortest "
		       "that /proc/kallsyms has for its address",
		       trigger->text);
}

int tc_triggers_kernel_watches(const tc_trigger_list *triggers, const struct tc_note *note,
			       tc_watch_list *watches, struct tc_error *error)
{
	const char *name = note->strings;
	int result = 0;

	for (uint32_t id = 0; !result && id < TRACECORE_ID_SOFTIRQ; id++) {
		const char *syscall = tc_names_syscall(id);

		if (syscall && note->events & TC_EVENTS_SYSCALL)
			result = add_watch(watches, id, triggers,
					   tc_triggers_find(triggers, TC_LAYER_SYSCALL, syscall),
					   &note->clock);
	}
	for (uint32_t i = 0; !result && i < note->nr_functions; i++) {
		name += strlen(name) + 1;
		result = add_watch(watches, TRACECORE_ID_FUNCTION + i, triggers,
				   find_on_function(triggers, name, i == note->fault_function),
				   &note->clock);
	}
	if (result)
		return tc_fail_memory(error);
	for (size_t i = 0; !result && i < triggers->count; i++)
		result = check_named(&triggers->items[i], note, error);
	return result;
}

static const char *name_call(uint32_t id, const struct tc_note *note, enum tc_layer *layer)
{
	const uint32_t index = id - TRACECORE_ID_FUNCTION;
	const char *name = note->strings;

	*layer = TC_LAYER_SYSCALL;
	if (id < TRACECORE_ID_FUNCTION || index >= note->nr_functions)
		return tc_names_syscall(id) ?: "";
	*layer = index == note->fault_function ? TC_LAYER_FAULT : TC_LAYER_KERNEL;
	for (uint32_t i = 0; i <= index; i++)
		name += strlen(name) + 1;
	return name;
}

void tc_firing_from_kernel(struct tc_firing *firing, const struct tracecore_firing *taken,
			   const struct tc_note *note)
{
	*firing = (struct tc_firing){ .pid = taken->pid,
				      .tid = taken->tid,
				      .tsc = taken->tsc,
				      .ticks = taken->ticks,
				      .held_back = taken->held_back };
	if (taken->id == TRACECORE_FIRING_NONE)
		return;
	if (taken->id >= TRACECORE_FIRING_MARK) {
		firing->kind = TC_FIRING_MARK;
		firing->mark_index = taken->id - TRACECORE_FIRING_MARK;
		return;
	}
	firing->kind = TC_FIRING_CALL;
	snprintf(firing->name, sizeof(firing->name), "%s",
		 name_call(taken->id, note, &firing->layer));
}
