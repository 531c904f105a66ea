// SPDX-License-Identifier: MIT
#include "capture/bpf/hooks.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/bpf/load.h"
#include "events.skel.h"

/* Kernels are built without some of them. */
static const char *const vectors[] = { "local_timer",	       "reschedule", "call_function",
				       "call_function_single", "irq_work",   "x86_platform_ipi",
				       "thermal_apic" };

/* libbpf shows a program's function records only here, just before it loads it. */
static int keep_func_info(struct bpf_program *program, struct bpf_prog_load_opts *how, long cookie)
{
	struct tc_bpf_hooks *hooks = (void *)cookie;
	struct tc_bpf_template *template = program == hooks->object->progs.function_enter ?
						   &hooks->enter :
						   &hooks->exit;

	template->program = program;
	template->func_info_count = how->func_info_cnt;
	template->func_info_size = how->func_info_rec_size;
	template->func_info = calloc(how->func_info_cnt, how->func_info_rec_size);
	if (!template->func_info)
		return -ENOMEM;
	memcpy(template->func_info, how->func_info,
	       (size_t)how->func_info_cnt * how->func_info_rec_size);
	return 0;
}

/* Verifying is most of the time that a start takes. */
static void choose_programs(struct events_bpf *object, const struct tc_capture_options *options)
{
	const bool syscalls = options->events & TC_EVENTS_SYSCALL;
	const bool irqs = options->events & TC_EVENTS_IRQ;
	const bool functions = options->kernel_globs.count || options->events & TC_EVENTS_FAULT;

	object->rodata->record_switches = options->events & TC_EVENTS_SCHED;
	object->rodata->has_triggers = options->triggers.count;
	bpf_program__set_autoload(object->progs.task_wakeup, object->rodata->record_switches);
	bpf_program__set_autoload(object->progs.syscall_enter, syscalls);
	bpf_program__set_autoload(object->progs.syscall_exit, syscalls);
	bpf_program__set_autoload(object->progs.irq_enter, irqs);
	bpf_program__set_autoload(object->progs.irq_exit, irqs);
	bpf_program__set_autoload(object->progs.softirq_enter, irqs);
	bpf_program__set_autoload(object->progs.softirq_exit, irqs);
	bpf_program__set_autoload(object->progs.vector_enter, irqs);
	bpf_program__set_autoload(object->progs.vector_exit, irqs);
	bpf_program__set_autoload(object->progs.function_enter, functions);
	bpf_program__set_autoload(object->progs.function_exit, functions);
	bpf_program__set_autoload(object->progs.choose_task, options->pids.count);
	if (!options->triggers.count) {
		bpf_map__set_max_entries(object->maps.tc_limits, 1);
		bpf_map__set_max_entries(object->maps.tc_began, 1);
	}
}

static int open_and_load(struct tc_bpf_hooks *hooks, const struct tc_bpf_rings *rings,
			 const struct tc_capture_options *options, struct tc_error *error)
{
	hooks->object = events_bpf__open();
	if (!hooks->object)
		return tc_bpf_fail(error, -errno, "open its programs");
	choose_programs(hooks->object, options);
	return tc_bpf_rings_share(rings, hooks->object->obj, error) ?:
		       tc_bpf_load(hooks->object->skeleton, options, error);
}

static int load(struct tc_bpf_hooks *hooks, const struct tc_bpf_rings *rings,
		const struct tc_capture_options *options, struct tc_error *error)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = (long)hooks,
		    .prog_prepare_load_fn = keep_func_info);
	/* A template loads as a kind of program that needs no target, and is never attached. */
	const int id = libbpf_register_prog_handler("tc_template", BPF_PROG_TYPE_RAW_TRACEPOINT, 0,
						    &handler);
	const int result = id < 0 ? tc_fail_memory(error) :
				    open_and_load(hooks, rings, options, error);

	libbpf_unregister_prog_handler(id);
	return result;
}

/* @name is NULL for a typed program, which was loaded for its tracepoint. */
static int attach(struct tc_bpf_hooks *hooks, const struct bpf_program *program, const char *name)
{
	int link;

	if (!bpf_program__autoload(program))
		return 0;
	if (tc_array_reserve(&hooks->links, hooks->links.count + 1))
		return -ENOMEM;
	link = bpf_raw_tracepoint_open(name, bpf_program__fd(program));
	if (link < 0)
		return link;
	hooks->links.items[hooks->links.count++] = link;
	return 0;
}

static int attach_vector(struct tc_bpf_hooks *hooks, const char *vector)
{
	char enter[64], exit[64];
	int result;

	snprintf(enter, sizeof(enter), "%s_entry", vector);
	snprintf(exit, sizeof(exit), "%s_exit", vector);
	result = attach(hooks, hooks->object->progs.vector_enter, enter);
	if (result == -ENOENT)
		return 0;
	return result ?: attach(hooks, hooks->object->progs.vector_exit, exit);
}

static int attach_tracepoints(struct tc_bpf_hooks *hooks)
{
	const struct bpf_program *wakeup = hooks->object->progs.task_wakeup;
	int result = attach(hooks, wakeup, "sched_waking") ?:
			     attach(hooks, wakeup, "sched_wakeup_new");
	struct bpf_program *program;

	bpf_object__for_each_program(program, hooks->object->obj)
	{
		const char *section = bpf_program__section_name(program);

		if (!result && bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP)
			result = attach(hooks, program, NULL);
		else if (!result && !strncmp(section, "raw_tp/", strlen("raw_tp/")))
			result = attach(hooks, program, strchr(section, '/') + 1);
	}
	for (size_t i = 0; !result && i < TC_ARRAY_SIZE(vectors); i++)
		result = attach_vector(hooks, vectors[i]);
	return result;
}

/* Only the kernel knows what a pid of our namespace is called in the initial one. */
int tc_bpf_hooks_attach(struct tc_bpf_hooks *hooks, const struct tc_bpf_rings *rings,
			const struct tc_capture_options *options, struct tc_error *error)
{
	int result = load(hooks, rings, options, error);

	if (result)
		return result;
	result = attach_tracepoints(hooks);
	if (result)
		return tc_bpf_fail(error, result, "attach to a tracepoint");
	for (size_t i = 0; !result && i < options->pids.count; i++)
		result = tc_bpf_choose_pid(hooks->object->progs.choose_task, options->pids.items[i],
					   error);
	return result;
}

uint64_t tc_bpf_hooks_misses(const struct tc_bpf_hooks *hooks)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, hooks->object->obj)
	{
		if (bpf_program__autoload(program))
			misses += tc_bpf_misses(bpf_program__fd(program));
	}
	for (size_t i = 0; i < hooks->copies.count; i++)
		misses += tc_bpf_misses(hooks->copies.items[i]);
	return misses;
}

void tc_bpf_hooks_detach(struct tc_bpf_hooks *hooks)
{
	while (hooks->links.count)
		close(hooks->links.items[--hooks->links.count]);
	while (hooks->copies.count)
		close(hooks->copies.items[--hooks->copies.count]);
}

void tc_bpf_hooks_free(struct tc_bpf_hooks *hooks)
{
	tc_bpf_hooks_detach(hooks);
	events_bpf__destroy(hooks->object);
	free(hooks->links.items);
	free(hooks->copies.items);
	free(hooks->enter.func_info);
	free(hooks->exit.func_info);
}
