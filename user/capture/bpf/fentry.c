// SPDX-License-Identifier: MIT
/*
 * Kernel functions, through fentry and fexit programs. Their trampoline calls the function's body
 * and keeps all state in its own frame, so any number of sleepers and any recursion is sound. The
 * kernel ties such a program to one function, so each function gets a copy of the two templates.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/bpf/hooks.h"
#include "capture/bpf/load.h"
#include "events.skel.h"
#include "symbols/arguments.h"
#include "symbols/kallsyms.h"

#define LOG_BYTES (1u << 20)

/* The trampoline or the programs call these. */
static const char *const unsafe_globs[] = {
	"bpf_*",	   "__bpf_*",	     "*rcu_read_lock*", "*rcu_read_unlock*",
	"migrate_disable", "migrate_enable", "preempt_count_*", "copy_from_kernel_nofault*",
	"*_nofault",	   "htab_*",	     "__htab_*",	"lookup_nulls_elem_raw",
};

/* An fexit program here would pin its trampoline for ever, and newer kernels refuse it. */
static const char *const noreturn_globs[] = {
	"do_exit",
	"do_group_exit",
	"do_task_dead",
	"make_task_dead",
	"kthread_exit",
	"*kthread_*and_exit",
	"*_and_kthread_exit",
	"__*_sys_exit",
	"__*_sys_exit_group",
};

struct attacher {
	struct tc_bpf_hooks *hooks;
	const struct tc_functions *functions;
	const struct tc_capture_options *options;
	struct btf *vmlinux, *module;
	const char *module_name;
	int module_fd;
	uint32_t nr_attached;
	size_t nr_refused;
	const char *example; /* of those */
	int example_failure;
};

/* Where the kernel finds a function. */
struct target {
	int btf_fd; /* 0 for vmlinux */
	int btf_id;
};

static bool matches(const char *const *globs, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (!fnmatch(globs[i], name, 0))
			return true;
	}
	return false;
}

static int open_module_btf(const char *module)
{
	for (__u32 id = 0; !bpf_btf_get_next_id(id, &id);) {
		char name[64] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		__u32 size = sizeof(info);
		const int fd = bpf_btf_get_fd_by_id(id);

		if (fd < 0)
			continue;
		if (!bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
		    !strcmp(name, module))
			return fd;
		close(fd);
	}
	return -1;
}

static void close_module(struct attacher *attacher)
{
	btf__free(attacher->module);
	if (attacher->module_fd >= 0)
		close(attacher->module_fd);
}

/* Functions come in the order of their addresses, so a module's come together. */
static struct target find_target(struct attacher *attacher, const struct tc_function *function)
{
	if (!*function->module)
		return (struct target){ 0, btf__find_by_name_kind(attacher->vmlinux, function->name,
								  BTF_KIND_FUNC) };
	if (strcmp(attacher->module_name, function->module) != 0) {
		close_module(attacher);
		attacher->module_name = function->module;
		attacher->module = btf__load_module_btf(function->module, attacher->vmlinux);
		attacher->module_fd = open_module_btf(function->module);
	}
	if (!attacher->module || attacher->module_fd < 0)
		return (struct target){ 0, -ENOENT };
	return (struct target){ attacher->module_fd,
				btf__find_by_name_kind(attacher->module, function->name,
						       BTF_KIND_FUNC) };
}

static int load_copy(const struct attacher *attacher, const struct tc_bpf_template *template,
		     struct bpf_prog_load_opts *how)
{
	const size_t count = bpf_program__insn_cnt(template->program);
	struct bpf_insn *code = calloc(count, sizeof(*code));
	int fd;

	if (!code)
		return -ENOMEM;
	memcpy(code, bpf_program__insns(template->program), count * sizeof(*code));
	for (size_t i = 0; i < count; i++) {
		if (code[i].imm == TC_BPF_PLACEHOLDER_ID)
			code[i].imm = TRACECORE_ID_FUNCTION + attacher->nr_attached;
	}
	how->prog_btf_fd = bpf_object__btf_fd(attacher->hooks->object->obj);
	how->func_info = template->func_info;
	how->func_info_cnt = template->func_info_count;
	how->func_info_rec_size = template->func_info_size;
	fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, bpf_program__name(template->program),
			   "Dual MIT/GPL", code, count, how);
	free(code);
	return fd;
}

static int attach_copy(const struct attacher *attacher, struct target target,
		       enum bpf_attach_type type)
{
	struct tc_bpf_hooks *hooks = attacher->hooks;
	/* Without a log level, libbpf asks for the log only after a failure. */
	char *log = attacher->options->verbose ? calloc(1, LOG_BYTES) : NULL;
	LIBBPF_OPTS(bpf_prog_load_opts, how, .expected_attach_type = type,
		    .attach_btf_id = target.btf_id, .attach_btf_obj_fd = target.btf_fd,
		    .log_buf = log, .log_size = log ? LOG_BYTES : 0);
	const int copy = load_copy(attacher,
				   type == BPF_TRACE_FENTRY ? &hooks->enter : &hooks->exit, &how);
	int link;

	if (copy < 0 && log)
		tc_bpf_show_log(attacher->options, log);
	free(log);
	if (copy < 0)
		return copy;
	link = bpf_raw_tracepoint_open(NULL, copy);
	if (link < 0) {
		close(copy);
		return link;
	}
	hooks->copies.items[hooks->copies.count++] = copy;
	hooks->links.items[hooks->links.count++] = link;
	return 0;
}

/* The kernel looks a function up by name, and so finds only the first of its namesakes. */
static bool has_earlier_namesake(const struct tc_functions *functions,
				 const struct tc_function *function)
{
	for (const struct tc_function *other = functions->list.items; other != function; other++) {
		if (!other->clone && !strcmp(other->name, function->name) &&
		    !strcmp(other->module, function->module))
			return true;
	}
	return false;
}

static int attach_function(struct attacher *attacher, const struct tc_function *function)
{
	struct tc_bpf_hooks *hooks = attacher->hooks;
	struct target target;
	int result;

	if (matches(unsafe_globs, TC_ARRAY_SIZE(unsafe_globs), function->name))
		return -EDEADLK;
	if (function->clone || has_earlier_namesake(attacher->functions, function))
		return -ENOENT;
	target = find_target(attacher, function);
	if (target.btf_id < 0)
		return -ENOENT;
	result = attach_copy(attacher, target, BPF_TRACE_FENTRY);
	if (result || matches(noreturn_globs, TC_ARRAY_SIZE(noreturn_globs), function->name))
		return result;
	result = attach_copy(attacher, target, BPF_TRACE_FEXIT);
	if (result) {
		close(hooks->links.items[--hooks->links.count]);
		close(hooks->copies.items[--hooks->copies.count]);
	}
	return result;
}

static const char *explain(int failure)
{
	switch (failure) {
	case -EDEADLK:
		return "BPF itself calls it";
	case -ENOENT:
		return "the kernel's BTF does not describe it";
	case -EBUSY:
		return "it has no hook, or the module or a live patch holds that";
	case -EINVAL:
		return "BPF cannot pass on its arguments, or forbids tracing it";
	default:
		return strerror(-failure);
	}
}

/* Tries each name that the function at @address has. *@next is the first not yet passed. */
static int attach_address(struct attacher *attacher, const struct tc_function **next,
			  uint64_t address)
{
	const struct tc_function *end = attacher->functions->list.items +
					attacher->functions->list.count;
	const struct tc_function *first;
	int result = -ENOENT;

	while ((*next)->hook.address != address)
		++*next;
	for (first = *next; *next != end && (*next)->hook.address == address; ++*next) {
		if (result == -ENOENT)
			result = attach_function(attacher, *next);
	}
	if (!result) {
		attacher->nr_attached++;
	} else if (!attacher->nr_refused++) {
		attacher->example = first->name;
		attacher->example_failure = result;
	}
	return result;
}

/* Each function takes four descriptors. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* Only trying tells whether the kernel takes a function. The ids follow the successes. */
static int probe(void *context, struct tracecore_function *sites, size_t count,
		 struct tc_error *error)
{
	struct attacher *attacher = context;
	struct tc_bpf_hooks *hooks = attacher->hooks;
	const struct tc_function *next = attacher->functions->list.items;
	int result = 0;

	if (count > TC_BPF_FUNCTIONS_MAX)
		return tc_fail(error, -ENOSPC,
			       "%zu functions match, and BPF's limit is %u; narrow --kernel-fn, "
			       "add --skip, or use the module",
			       count, TC_BPF_FUNCTIONS_MAX);
	attacher->vmlinux = btf__parse_raw(TC_BTF_DIRECTORY "/vmlinux");
	if (!attacher->vmlinux)
		return tc_fail_errno(error, "cannot read the kernel's BTF");
	if (tc_array_reserve(&hooks->copies, 2 * count) ||
	    tc_array_reserve(&hooks->links, hooks->links.count + 2 * count))
		return tc_fail_memory(error);
	allow_descriptors();
	for (size_t i = 0; i < count; i++) {
		if (!i || sites[i].address != sites[i - 1].address)
			result = attach_address(attacher, &next, sites[i].address);
		if (result == -ENOMEM || result == -EMFILE)
			return tc_fail(error, result,
				       "cannot hook %zu functions: %s; narrow --kernel-fn", count,
				       strerror(-result));
		sites[i].site = result ? TRACECORE_SITE_NONE : TRACECORE_SITE_FREE;
	}
	return 0;
}

static void warn_refused(const struct attacher *attacher)
{
	const char *reason = explain(attacher->example_failure);

	if (attacher->nr_refused > 1)
		tc_capture_warn(attacher->options, "not tracing %s (%s) and %zu more",
				attacher->example, reason, attacher->nr_refused - 1);
	else if (attacher->nr_refused)
		tc_capture_warn(attacher->options, "not tracing %s: %s", attacher->example, reason);
}

static int check_faults(const struct attacher *attacher, struct tc_error *error)
{
	const struct tc_capture_options *options = attacher->options;

	if (!(options->events & TC_EVENTS_FAULT) || tc_functions_have_faults(attacher->functions))
		return 0;
	return tc_fail(error, -EOPNOTSUPP, "handle_mm_fault cannot be hooked (%s)%s",
		       explain(attacher->example_failure ?: -ENOENT),
		       options->events_chosen ? "; leave fault out of --events" : "");
}

int tc_bpf_hooks_attach_functions(struct tc_bpf_hooks *hooks, struct tc_functions *functions,
				  const struct tc_capture_options *options, struct tc_error *error)
{
	struct attacher attacher = { hooks, functions, options, .module_name = "",
				     .module_fd = -1 };
	const struct tc_functions_kernel kernel = { TC_KALLSYMS_PATH, NULL, probe, &attacher };
	const bool has_globs = options->kernel_globs.count;
	int result;

	if (!has_globs && !(options->events & TC_EVENTS_FAULT))
		return 0;
	result = tc_functions_choose(functions, options, &kernel, error);
	close_module(&attacher);
	btf__free(attacher.vmlinux);
	if (has_globs)
		warn_refused(&attacher);
	if (result && has_globs)
		return result;
	if (result)
		tc_functions_free(functions);
	else
		result = check_faults(&attacher, error);
	if (!result || options->events_chosen)
		return result;
	tc_capture_warn(options, "not recording page faults: %s", error->message);
	return 0;
}
