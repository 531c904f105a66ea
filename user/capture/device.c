// SPDX-License-Identifier: MIT
#include "capture/device.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/lbr.h"
#include "capture/modules.h"
#include "capture/note.h"
#include "capture/source.h"
#include "capture/trigger_kernel.h"
#include "symbols/arguments.h"
#include "symbols/kallsyms.h"

struct plan {
	int device;
	const struct tc_capture_options *options;
	struct tracecore_status status;
	struct tracecore_start start;
	struct tc_functions functions;
};

int tc_device_open(struct tc_error *error)
{
	const int device = open(TRACECORE_DEVICE, O_RDONLY | O_CLOEXEC);

	if (device >= 0)
		return device;
	if (errno == EACCES || errno == EPERM)
		return tc_fail(error, -EACCES,
			       "permission denied: " TRACECORE_DEVICE
			       " needs root (CAP_SYS_ADMIN); "
			       "use sudo, or --source none to leave the kernel alone");
	if (errno != ENOENT && errno != ENODEV && errno != ENXIO)
		return tc_fail_errno(error, "cannot open " TRACECORE_DEVICE);
	if (!access("/sys/module/" TC_MODULE_NAME, F_OK))
		return tc_fail(error, -ENODEV,
			       "the module is loaded, but " TRACECORE_DEVICE " is missing; "
			       "mount devtmpfs, or pass the device into this container");
	return tc_module_fail_not_loaded(error);
}

int tc_device_status(int device, struct tracecore_status *status, struct tc_error *error)
{
	*status = (struct tracecore_status){ .size = sizeof(*status) };
	if (ioctl(device, TRACECORE_IOC_STATUS, status))
		return tc_fail_errno(error, "cannot ask the module for its status");
	if (status->abi_version != TRACECORE_ABI_VERSION)
		return tc_fail(
			error, -EPROTO,
			"the module has interface %u and tracectl %u; use both of one release",
			status->abi_version, TRACECORE_ABI_VERSION);
	return 0;
}

static int probe(void *context, struct tracecore_function *hooks, size_t count,
		 struct tc_error *error)
{
	const struct plan *plan = context;
	struct tracecore_probe request = {
		.size = sizeof(request),
		.nr_functions = count,
		.functions = (uintptr_t)hooks,
	};

	if (ioctl(plan->device, TRACECORE_IOC_PROBE, &request))
		return tc_fail_errno(error, "cannot ask the module which functions it can trace");
	return 0;
}

static int check_faults(const struct plan *plan, struct tc_error *error)
{
	if (!(plan->options->events & TC_EVENTS_FAULT) ||
	    tc_functions_have_faults(&plan->functions))
		return 0;
	if (plan->options->events_chosen)
		return tc_fail(error, -EOPNOTSUPP,
			       "cannot record page faults: handle_mm_fault cannot be hooked; "
			       "leave fault out of --events");
	tc_capture_warn(plan->options,
			"not recording page faults: handle_mm_fault cannot be hooked");
	return 0;
}

static int choose_functions(struct plan *plan, struct tc_error *error)
{
	const struct tc_functions_kernel kernel = { TC_KALLSYMS_PATH, TC_BTF_DIRECTORY, probe,
						    plan };
	const int result = tc_functions_choose(&plan->functions, plan->options, &kernel, error);
	const size_t count = tc_functions_count(&plan->functions, TC_FUNCTION_CHOSEN);

	if (result)
		return result;
	if (count > plan->status.max_functions)
		return tc_fail(error, -ENOSPC,
			       "%zu functions match, and the limit on this kernel is %u; "
			       "narrow --kernel-fn or add --skip",
			       count, plan->status.max_functions);
	/* Last, because only a reboot unloads it. */
	return check_faults(plan, error) ?: count ? tc_module_load_trampoline(error) : 0;
}

static int plan_functions(struct plan *plan, struct tc_error *error)
{
	const struct tc_capture_options *options = plan->options;
	int result;

	if (!options->kernel_globs.count && !(options->events & TC_EVENTS_FAULT))
		return 0;
	result = choose_functions(plan, error);
	if (!result || options->kernel_globs.count || options->events_chosen)
		return result;
	tc_capture_warn(options, "not recording page faults: %s", error->message);
	tc_functions_free(&plan->functions);
	return 0;
}

static int explain_refusal(const struct plan *plan, struct tc_error *error)
{
	switch (errno) {
	case EBUSY:
		return tc_source_fail_busy(error);
	case ENOMEM:
		return tc_fail(
			error, -ENOMEM,
			"not enough free memory for a buffer of %llu KiB on each of %d CPUs; "
			"lower --buffer",
			plan->start.ring_bytes >> 10, get_nprocs());
	case ESRCH:
		return tc_fail(error, -ESRCH, "a process given to --pid has just exited");
	case ENOENT:
		return tc_fail(
			error, -ENOENT,
			"a function has just gone, as when its module is unloaded; try again");
	case ESHUTDOWN:
		return tc_fail(error, -ESHUTDOWN,
			       "functions and page faults cannot be traced while ftrace is off; "
			       "run 'sysctl kernel.ftrace_enabled=1'");
	case EKEYREJECTED:
		return tc_fail(
			error, -EPERM,
			"the kernel is locked down for confidentiality, which forbids tracing "
			"it; --source none leaves it alone");
	case EOPNOTSUPP:
		return tc_fail(
			error, -EOPNOTSUPP,
			"this kernel lacks a hook that the capture needs; try fewer --events");
	case ENODEV:
		return tc_fail(
			error, -EOPNOTSUPP,
			"--lbr cannot be had: the LBR does not respond; " TC_LBR_ALTERNATIVE);
	case EPROTONOSUPPORT:
		return tc_fail(error, -EOPNOTSUPP,
			       "this CPU's LBR lacks that filter; change or drop --lbr-filter");
	case EUSERS:
		return tc_fail(error, -EUSERS,
			       "--lbr cannot be had: perf or the hypervisor holds the LBR; end "
			       "any 'perf record -b', or note that " TC_LBR_ALTERNATIVE);
	default:
		return tc_fail_errno(error, "the module refused to start");
	}
}

static int start_with_triggers(const struct plan *plan, struct tracecore_start start,
			       const struct tc_note *note, struct tc_error *error)
{
	const tc_trigger_list *triggers = &plan->options->triggers;
	char globs[TC_MARK_PATTERNS_SIZE];
	tc_watch_list watches = { 0 };
	tc_id_list exits = { 0 };
	int result = tc_triggers_kernel_watches(triggers, note, &watches, error);

	if (!result)
		result = tc_lbr_plan(plan->options, &plan->functions, &start, &exits, error);
	start.watches = (uintptr_t)watches.items;
	start.nr_watches = watches.count;
	start.mark_globs_size = tc_triggers_mark_globs(triggers, true, globs);
	start.mark_globs = start.mark_globs_size ? (uintptr_t)globs : 0;
	if (!result && ioctl(plan->device, TRACECORE_IOC_START, &start))
		result = explain_refusal(plan, error);
	free(exits.items);
	free(watches.items);
	return result;
}

static int send_start(struct plan *plan, struct tracecore_function *hooks, struct tc_note *note,
		      struct tc_error *error)
{
	struct tracecore_start start = plan->start;

	for (size_t i = 0; i < plan->functions.list.count; i++) {
		const struct tc_function *function = &plan->functions.list.items[i];

		if (function->verdict != TC_FUNCTION_CHOSEN)
			continue;
		hooks[start.nr_functions].address = function->hook.address;
		hooks[start.nr_functions++].stack_words = function->hook.stack_words;
	}
	note->ring_bytes = start.ring_bytes;
	note->clock.hz = plan->status.tsc_khz * 1000ull;
	if (note->clock.hz)
		tc_clock_sample(&note->clock);
	else
		tc_clock_calibrate(&note->clock);

	start.threshold_ticks = tc_clock_ticks(&note->clock, note->threshold_ns);
	start.functions = start.nr_functions ? (uintptr_t)hooks : 0;
	start.note = (uintptr_t)note;
	start.note_size = note->size;
	return start_with_triggers(plan, start, note, error);
}

static int try_start(struct plan *plan, struct tc_error *error)
{
	struct tracecore_function *hooks = calloc(plan->functions.list.count + 1, sizeof(*hooks));
	struct tc_note *note = tc_note_new(plan->options, &plan->functions);
	const int result = hooks && note ? send_start(plan, hooks, note, error) :
					   tc_fail_memory(error);

	free(note);
	free(hooks);
	return result;
}

static int start_around_other_tracers(struct plan *plan, struct tc_error *error)
{
	int result = try_start(plan, error);
	bool had_faults;

	if (result != -EADDRINUSE)
		return result;
	had_faults = tc_functions_have_faults(&plan->functions);
	result = tc_functions_drop_hooked(&plan->functions, plan->options, error);
	if (!result && had_faults)
		result = check_faults(plan, error);
	return result ?: try_start(plan, error);
}

static int plan_rings_and_filters(struct plan *plan, struct tc_error *error)
{
	const struct tc_capture_options *options = plan->options;
	struct tracecore_start *start = &plan->start;
	uint64_t ring_bytes;
	/* The default size leaves half of the budget to programs. */
	const int result = tc_capture_ring_bytes(options, get_nprocs(), 2 * plan->status.nr_cpu_ids,
						 &ring_bytes, error);

	if (result)
		return result;
	start->size = sizeof(*start);
	start->flags = options->private ? TRACECORE_START_STOP_ON_CLOSE : 0;
	start->ring_bytes = ring_bytes;
	start->events = (options->events & TC_EVENTS_SCHED ? TRACECORE_EVENTS_SCHED : 0) |
			(options->events & TC_EVENTS_SYSCALL ? TRACECORE_EVENTS_SYSCALL : 0) |
			(options->events & TC_EVENTS_IRQ ? TRACECORE_EVENTS_IRQ : 0);
	start->pids = (uintptr_t)options->pids.items;
	start->nr_pids = options->pids.count;
	if (options->cgroup) {
		start->cgroup_fd = tc_capture_open_cgroup(options->cgroup, error);
		if (start->cgroup_fd < 0)
			return start->cgroup_fd;
		start->flags |= TRACECORE_START_CGROUP;
	}
	return 0;
}

int tc_device_start(int device, const struct tc_capture_options *options, struct tc_error *error)
{
	struct plan plan = { .device = device, .options = options };
	int result = tc_device_status(device, &plan.status, error);

	if (!result)
		result = tc_lbr_check_module(options, &plan.status, error);
	if (result)
		return result;
	/* A private capture keeps the lock, so that its history lasts until it has been written. */
	if (plan.status.state == TRACECORE_STATE_RECORDING || flock(device, LOCK_EX | LOCK_NB))
		return tc_source_fail_busy(error);
	result = plan_rings_and_filters(&plan, error);
	if (!result)
		result = plan_functions(&plan, error);
	if (!result)
		result = start_around_other_tracers(&plan, error);
	if (!result && plan.status.flags & TRACECORE_STATUS_TSC_UNSTABLE)
		tc_capture_warn(options, "the kernel distrusts this machine's TSC, so times may be "
					 "off between CPUs; see 'tracectl doctor'");
	if (plan.start.flags & TRACECORE_START_CGROUP)
		close(plan.start.cgroup_fd);
	if (!options->private)
		flock(device, LOCK_UN);
	tc_functions_free(&plan.functions);
	return result;
}
