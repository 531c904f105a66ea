// SPDX-License-Identifier: MIT
#include "capture/uprobes/attach.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture/bpf/load.h"
#include "uprobe.skel.h"

/* The kernel's own code, for an instruction that it cannot step out of line. */
#define ENOTSUPP 524

static int read_firing(void *context, void *data, size_t size)
{
	struct tc_uprobes *uprobes = context;

	memcpy(&uprobes->firing, data, MIN(size, sizeof(uprobes->firing)));
	return 0;
}

static void set_triggers(struct tc_uprobes *uprobes, const tc_trigger_list *triggers)
{
	for (size_t id = 0; id < uprobes->choice.functions.count; id++) {
		const int found = tc_triggers_find(triggers, TC_LAYER_USER,
						   uprobes->choice.functions.items[id].name);

		if (found >= 0)
			uprobes->object->rodata->trigger_ns[id] = MAX(triggers->items[found].ns, 1);
	}
}

static int load(struct tc_uprobes *uprobes, const struct tc_capture_options *options,
		struct tc_error *error)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct uprobe_bpf *object = uprobe_bpf__open();
	int result;

	if (!object)
		return tc_bpf_fail(error, -errno, "open its programs");
	uprobes->object = object;
	set_triggers(uprobes, &options->triggers);
	result = tc_bpf_rings_share(&uprobes->rings, object->obj, error) ?:
			 tc_bpf_load(object->skeleton, options, error);
	if (result)
		return result;
	result = bpf_prog_test_run_opts(bpf_program__fd(object->progs.meet_keeper), &run);
	if (result)
		return tc_bpf_fail(error, result, "run a program");
	uprobes->firings = ring_buffer__new(tc_uprobes_firing_fd(uprobes), read_firing, uprobes,
					    NULL);
	return uprobes->firings ? 0 : tc_fail_errno(error, "cannot map BPF's firings");
}

/* Takes over @link, which is NULL with errno set after a failure. */
static int keep_link(struct tc_uprobes *uprobes, struct bpf_link *link)
{
	if (!link)
		return tc_error_negate(errno);
	if (!tc_array_push(&uprobes->links, link))
		return 0;
	bpf_link__destroy(link);
	return -ENOMEM;
}

static int follow_pids(struct tc_uprobes *uprobes, const tc_id_list *pids, struct tc_error *error)
{
	const struct uprobe_bpf *object = uprobes->object;
	int result = keep_link(uprobes, bpf_program__attach(object->progs.follow_fork));

	if (result)
		return tc_bpf_fail(error, result, "attach to a tracepoint");
	for (size_t i = 0; !result && i < pids->count; i++)
		result = tc_bpf_choose_pid(object->progs.choose_task, pids->items[i], error);
	return result;
}

/* For all processes: a hook on one would not pass to its children. */
static int hook(struct tc_uprobes *uprobes, size_t id, bool exit)
{
	LIBBPF_OPTS(bpf_uprobe_opts, how, .bpf_cookie = id, .retprobe = exit);
	const struct tc_uprobe *function = &uprobes->choice.functions.items[id];
	const struct bpf_program *program = exit ? uprobes->object->progs.function_exit :
						   uprobes->object->progs.function_enter;
	char path[32];

	/* Its path may lead to another file by now, in which the offset would be any byte. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d",
		 uprobes->choice.files.items[function->file].fd);
	return keep_link(uprobes, bpf_program__attach_uprobe_opts(program, -1, path,
								  function->offset, &how));
}

static int fail_hook(const struct tc_uprobes *uprobes, size_t id, int failure,
		     struct tc_error *error)
{
	const struct tc_uprobe *function = &uprobes->choice.functions.items[id];
	const char *path = uprobes->choice.files.items[function->file].path;

	if (failure == -ENOTSUPP || failure == -ENOEXEC)
		return tc_fail(error, -ENOTSUP,
			       "the kernel cannot hook the first instruction of %s in %s; leave it "
			       "out with --skip",
			       function->name, path);
	if (failure == -EACCES || failure == -EPERM)
		return tc_fail(error, -EACCES, "--uprobe needs root (CAP_SYS_ADMIN); use sudo");
	return tc_fail(error, failure, "cannot hook %s in %s: %s; %s", function->name, path,
		       strerror(-failure),
		       failure == -EMFILE ?
			       "raise 'ulimit -n'" :
			       "it needs CONFIG_UPROBE_EVENTS, and a file in the page cache");
}

int tc_uprobes_attach(struct tc_uprobes *uprobes, const struct tc_capture_options *options,
		      struct tc_error *error)
{
	int result = tc_bpf_rings_init(&uprobes->rings, options, error) ?:
			     load(uprobes, options, error);

	uprobes->rings.image = TC_IMAGE_UPROBES;
	if (!result && options->pids.count)
		result = follow_pids(uprobes, &options->pids, error);
	for (size_t id = 0; !result && id < uprobes->choice.functions.count; id++) {
		result = hook(uprobes, id, false) ?: hook(uprobes, id, true);
		if (result)
			return fail_hook(uprobes, id, result, error);
	}
	return result;
}

void tc_uprobes_detach(struct tc_uprobes *uprobes)
{
	/* A child shares the perf events, and destroying a link would disable them. */
	while (uprobes->rings.keeper == getpid() && uprobes->links.count)
		bpf_link__destroy(uprobes->links.items[--uprobes->links.count]);
}

void tc_uprobes_flush(struct tc_uprobes *uprobes, bool stop)
{
	tc_bpf_rings_flush(&uprobes->rings, bpf_program__fd(uprobes->object->progs.flush),
			   (struct tc_bpf_flush){ .stop = stop });
}

int tc_uprobes_write_names(const struct tc_uprobes *uprobes, struct tc_trace_writer *writer,
			   struct tc_error *error)
{
	struct tc_trace_name names[TC_UPROBES_MAX];
	const size_t count = uprobes->choice.functions.count;

	for (size_t id = 0; id < count; id++) {
		const struct tc_uprobe *function = &uprobes->choice.functions.items[id];

		names[id] = (struct tc_trace_name){ .id = id,
						    .layer = TC_LAYER_USER,
						    .name = function->name,
						    .file = function->source,
						    .line = function->line };
	}
	return tc_trace_write_names(writer, TC_IMAGE_UPROBES, names, count, error);
}

int tc_uprobes_firing_fd(const struct tc_uprobes *uprobes)
{
	return bpf_map__fd(uprobes->object->maps.firings);
}

void tc_uprobes_take_firing(struct tc_uprobes *uprobes, struct tc_firing *firing)
{
	const struct tc_uprobe_firing *taken = &uprobes->firing;

	if (ring_buffer__consume(uprobes->firings) <= 0)
		return;
	firing->kind = TC_FIRING_CALL;
	firing->layer = TC_LAYER_USER;
	firing->pid = taken->pid;
	firing->tid = taken->tid;
	firing->tsc = tc_restamp_tsc(&uprobes->rings.restamp, taken->end_ns);
	firing->ticks = tc_clock_ticks(&uprobes->rings.clock, taken->dur_ns);
	/* Lets the next one be sent. Pairs with fire(). */
	firing->held_back +=
		__atomic_exchange_n(&uprobes->object->bss->nr_firings, 0, __ATOMIC_SEQ_CST) - 1;
	snprintf(firing->name, sizeof(firing->name), "%s",
		 uprobes->choice.functions.items[taken->id].name);
}

void tc_uprobes_free(struct tc_uprobes *uprobes)
{
	tc_uprobes_detach(uprobes);
	free((void *)uprobes->links.items);
	ring_buffer__free(uprobes->firings);
	uprobe_bpf__destroy(uprobes->object);
	if (uprobes->rings.keeper)
		tc_bpf_rings_free(&uprobes->rings);
	tc_uprobe_choice_free(&uprobes->choice);
}
