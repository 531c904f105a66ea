// SPDX-License-Identifier: MIT
#include "capture/bpf/load.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbols/arguments.h"

/* libbpf's callback has no context. Set only during a load. */
static const struct tc_capture_options *listener;

static bool is_capable(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int tc_bpf_check(struct tc_error *error)
{
	libbpf_set_print(NULL);
	if (!is_capable(CAP_SYS_ADMIN) && !(is_capable(CAP_BPF) && is_capable(CAP_PERFMON)))
		return tc_fail(error, -EACCES,
			       "BPF needs root, or CAP_BPF and CAP_PERFMON; use sudo");
	if (access(TC_BTF_DIRECTORY "/vmlinux", R_OK))
		return tc_fail(error, -ENODEV,
			       "BPF needs the kernel's BTF, and there is no " TC_BTF_DIRECTORY
			       "/vmlinux; use a kernel built with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

int tc_bpf_fail(struct tc_error *error, int failure, const char *action)
{
	if (failure == -EPERM)
		return tc_fail(error, -EACCES,
			       "BPF is not permitted to %s; run outside any seccomp filter, user "
			       "namespace or kernel lockdown",
			       action);
	if (failure == -ENOMEM)
		return tc_fail(error, -ENOMEM,
			       "not enough free memory for BPF to %s; lower --buffer", action);
	return tc_fail(error, -ENODEV, "BPF cannot %s: %s; it needs Linux 6.1 or later", action,
		       strerror(-failure));
}

void tc_bpf_show_log(const struct tc_capture_options *options, const char *log)
{
	while (*log) {
		const int length = (int)strcspn(log, "\n");

		tc_capture_warn(options, "%.*s", length, log);
		log += length + !!log[length];
	}
}

static __attribute__((format(printf, 2, 0))) int pass_on(enum libbpf_print_level level,
							 const char *format, va_list arguments)
{
	char *text;

	if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0)
		return 0;
	tc_bpf_show_log(listener, text);
	free(text);
	return 0;
}

int tc_bpf_load(struct bpf_object_skeleton *skeleton, const struct tc_capture_options *options,
		struct tc_error *error)
{
	int result;

	listener = options;
	libbpf_set_print(options->verbose ? pass_on : NULL);
	/* Only this way do the skeleton's variables become those that the programs see. */
	result = bpf_object__load_skeleton(skeleton);
	libbpf_set_print(NULL);
	listener = NULL;
	if (result == -EPERM || result == -ENOMEM)
		return tc_bpf_fail(error, result, "load its programs");
	if (result)
		return tc_fail(error, -ENODEV, "the kernel refused the BPF programs (%s); %s",
			       strerror(-result),
			       options->verbose ? "they need Linux 6.1 or later" :
						  "--verbose shows the verifier's log");
	return 0;
}

uint64_t tc_bpf_misses(int program)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(program, &info, &size);
	return info.recursion_misses;
}
