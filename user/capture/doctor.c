// SPDX-License-Identifier: MIT
#include "capture/doctor.h"

#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/lbr.h"
#include "capture/modules.h"
#include "uapi/device.h"

#define YAMA_NO_ATTACH 3
#define PMUS "/sys/bus/event_source/devices"

struct module {
	bool loaded, found;
	struct tc_module_file file;
};

struct machine {
	const char *root, *release;
	struct module module, trampoline;
	char line[8192]; /* what read_line() last gave */
};

static bool exists(const struct machine *machine, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", machine->root, file);
	return !access(path, F_OK);
}

static FILE *open_file(const struct machine *machine, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", machine->root, file);
	return fopen(path, "re");
}

/* The rest of @file's first line that starts with @prefix, or "". */
static const char *read_line(struct machine *machine, const char *file, const char *prefix)
{
	FILE *in = open_file(machine, file);
	const char *rest = NULL;

	if (!in)
		return "";
	while (!rest && fgets(machine->line, sizeof(machine->line), in)) {
		*strchrnul(machine->line, '\n') = '\0';
		if (!strncmp(machine->line, prefix, strlen(prefix)))
			rest = machine->line + strlen(prefix);
	}
	fclose(in);
	return rest ?: "";
}

static bool reads(struct machine *machine, const char *file, const char *value)
{
	return !strcmp(read_line(machine, file, ""), value);
}

static bool has_word(const char *list, const char *word)
{
	while (*list) {
		const size_t length = strcspn(list, " \t");

		if (!strncmp(list, word, length) && !word[length])
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

static bool has_cpu_flag(struct machine *machine, const char *flag)
{
	return has_word(read_line(machine, "/proc/cpuinfo", "flags"), flag);
}

/* A NULL @fix says that all is well. */
static __attribute__((format(printf, 3, 4))) void conclude(struct tc_finding *finding,
							   const char *fix, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->detail, sizeof(finding->detail), format, arguments);
	va_end(arguments);
	snprintf(finding->fix, sizeof(finding->fix), "%s", fix ?: "");
	finding->ok = !fix;
}

static bool is_capable(struct machine *machine, unsigned int capability)
{
	return strtoull(read_line(machine, "/proc/self/status", "CapEff:"), NULL, 16) >>
		       capability &
	       1;
}

static void check_privilege(struct machine *machine, struct tc_finding *finding)
{
	if (is_capable(machine, CAP_SYS_ADMIN))
		conclude(finding, NULL, "running with CAP_SYS_ADMIN");
	else
		conclude(finding, "run tracectl with sudo; in a container, add the capability",
			 "not root: the module's device needs CAP_SYS_ADMIN");
}

/* Returns true, with nothing concluded, if the module is fit to be loaded. */
static bool check_file(struct machine *machine, const struct module *module, const char *name,
		       struct tc_finding *finding)
{
	char rebuild[256];

	snprintf(rebuild, sizeof(rebuild), "install linux-headers-%s and " TC_MODULE_BUILD_FIX,
		 machine->release);
	if (module->loaded)
		conclude(finding, NULL, "%s is loaded", name);
	else if (!module->found)
		conclude(finding, rebuild, "%s is not loaded, and %s.ko is missing", name, name);
	else if (strcmp(module->file.release, machine->release) != 0)
		conclude(finding, rebuild, "%s was built for another kernel, %s", module->file.path,
			 module->file.release);
	else if (reads(machine, "/proc/sys/kernel/modules_disabled", "1"))
		conclude(finding, "reboot, and load it before kernel.modules_disabled is set",
			 "%s is not loaded, and the kernel takes no more modules", name);
	else
		return true;
	return false;
}

static void check_module(struct machine *machine, struct tc_finding *finding)
{
	const struct module *module = &machine->module;
	char load[PATH_MAX + 64] = "run 'modprobe " TC_MODULE_NAME "' as root";

	if (!module->file.installed)
		snprintf(load, sizeof(load), "run 'insmod %s' as root", module->file.path);
	if (module->loaded && !exists(machine, TRACECORE_DEVICE))
		conclude(finding, "mount devtmpfs, or pass the device into this container",
			 TC_MODULE_NAME " is loaded, but " TRACECORE_DEVICE " is missing");
	else if (check_file(machine, module, TC_MODULE_NAME, finding))
		conclude(finding, load, TC_MODULE_NAME " is built for this kernel, but not loaded");
}

static void check_trampoline(struct machine *machine, struct tc_finding *finding)
{
	if (check_file(machine, &machine->trampoline, TRACECORE_TRAMPOLINE_MODULE, finding))
		conclude(finding, NULL, "start loads %s when it needs it",
			 machine->trampoline.file.path);
}

/*
 * /proc/keys has the names of the kernel's keys, which is no proof that one is the signer's. It
 * shows them to root alone, so with none in sight the signer gets the benefit of the doubt.
 */
static bool may_know_signer(struct machine *machine, const char *signer)
{
	FILE *in = open_file(machine, "/proc/keys");
	bool any = false, known = false;

	if (!in)
		return true;
	while (!known && fgets(machine->line, sizeof(machine->line), in)) {
		const char *name = strstr(machine->line, " asymmetri ");

		any |= name != NULL;
		known = name && strstr(name, signer);
	}
	fclose(in);
	return known || !any;
}

static bool is_distrusted(struct machine *machine, const struct module *module)
{
	return !module->loaded &&
	       (!module->file.is_signed || !may_know_signer(machine, module->file.signer));
}

/* For a kernel that loads only what it trusts, because of @rule. */
static void check_trust(struct machine *machine, const char *rule, struct tc_finding *finding)
{
	const struct module *module = is_distrusted(machine, &machine->module) ?
					      &machine->module :
					      &machine->trampoline;
	const struct tc_module_file *file = &module->file;

	if (!is_distrusted(machine, module))
		conclude(finding, NULL, "%s, and ours are loaded or signed", rule);
	else if (file->is_signed)
		conclude(finding, tc_module_signing_fix(file),
			 "%s, and the kernel does not know our signer, '%s'", rule, file->signer);
	else
		conclude(finding, tc_module_signing_fix(file), "%s, and ours are unsigned", rule);
}

static void check_lockdown(struct machine *machine, struct tc_finding *finding)
{
	const char *modes = read_line(machine, "/sys/kernel/security/lockdown", "");

	if (has_word(modes, "[confidentiality]"))
		conclude(finding, "boot with lockdown=integrity, or without lockdown",
			 "lockdown (confidentiality) forbids tracing the kernel");
	else if (has_word(modes, "[integrity]"))
		check_trust(
			machine,
			"lockdown (integrity), as under Secure Boot, takes only trusted modules",
			finding);
	else
		conclude(finding, NULL, "%s", *modes ? "off" : "the kernel reports none");
}

static void check_signature(struct machine *machine, struct tc_finding *finding)
{
	if (reads(machine, "/sys/module/module/parameters/sig_enforce", "Y"))
		check_trust(machine, "module.sig_enforce takes only trusted modules", finding);
	else
		conclude(finding, NULL, "module.sig_enforce is off");
}

static void check_symbols(struct machine *machine, struct tc_finding *finding)
{
	if (!exists(machine, "/proc/kallsyms"))
		conclude(finding, "use a kernel built with CONFIG_KALLSYMS",
			 "there is no /proc/kallsyms to find functions in");
	else if (reads(machine, "/proc/sys/kernel/kptr_restrict", "2"))
		conclude(finding, "run 'sysctl kernel.kptr_restrict=1'",
			 "the kernel hides its functions' addresses, even from root");
	else
		conclude(finding, NULL, "root can read functions' addresses");
}

static void check_ftrace(struct machine *machine, struct tc_finding *finding)
{
	static const char setting[] = "/proc/sys/kernel/ftrace_enabled";

	if (!exists(machine, setting))
		conclude(finding, "use a kernel built with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS",
			 "the kernel's functions have no hooks");
	else if (reads(machine, setting, "0"))
		conclude(finding, "run 'sysctl kernel.ftrace_enabled=1'",
			 "the hooks in the kernel's functions are turned off");
	else
		conclude(finding, NULL, "the kernel's functions have hooks");
}

static void check_btf(struct machine *machine, struct tc_finding *finding)
{
	if (exists(machine, "/sys/kernel/btf/vmlinux"))
		conclude(finding, NULL, "the kernel describes its functions' arguments");
	else
		conclude(finding, "use a kernel built with CONFIG_DEBUG_INFO_BTF",
			 "no BTF: the module's --kernel-fn works, but each traced call costs more");
}

static void check_bpf(struct machine *machine, struct tc_finding *finding)
{
	if (strverscmp(machine->release, "6.1") < 0)
		conclude(finding, "use Linux 6.1 or later", "the kernel's BPF is too old");
	else if (!exists(machine, "/sys/kernel/btf/vmlinux"))
		conclude(finding, "use a kernel built with CONFIG_DEBUG_INFO_BTF",
			 "BPF cannot capture without BTF");
	else if (has_word(read_line(machine, "/sys/kernel/security/lockdown", ""),
			  "[confidentiality]"))
		conclude(finding, "boot with lockdown=integrity, or without lockdown",
			 "lockdown (confidentiality) keeps BPF from reading the kernel");
	else if (!is_capable(machine, CAP_SYS_ADMIN) &&
		 !(is_capable(machine, CAP_BPF) && is_capable(machine, CAP_PERFMON)))
		conclude(finding, "run tracectl with sudo; in a container, add the capabilities",
			 "BPF needs CAP_SYS_ADMIN, or CAP_BPF and CAP_PERFMON");
	else
		conclude(finding, NULL, "BPF can capture when the module is missing or busy");
}

static void check_tsc(struct machine *machine, struct tc_finding *finding)
{
	/* The kernel withdraws a TSC that it has caught drifting, skewed or stopping. */
	const char *clocks = read_line(
		machine, "/sys/devices/system/clocksource/clocksource0/available_clocksource", "");

	if (has_word(clocks, "tsc"))
		conclude(finding, NULL, "the kernel trusts the TSC");
	else if (has_cpu_flag(machine, "hypervisor"))
		conclude(finding, "give the guest an invariant TSC (QEMU: -cpu host,+invtsc)",
			 "unstable TSC: times may be off between this guest's CPUs");
	else
		conclude(finding,
			 "see 'dmesg | grep -i tsc' for the cause; a firmware update may help",
			 "unstable TSC: times may be off between CPUs");
}

static void check_lbr(struct machine *machine, struct tc_finding *finding)
{
	long depth = strtol(read_line(machine, PMUS "/cpu/caps/branches", ""), NULL, 10);
	struct tc_lbr_description lbr;
	/* The module has tried the registers, where perf's word may be the hypervisor's. */
	const bool asked = !*machine->root && tc_lbr_describe(&lbr);

	if (!depth)
		depth = strtol(read_line(machine, PMUS "/cpu_core/caps/branches", ""), NULL, 10);
	if (asked)
		conclude(finding, lbr.works ? NULL : "only --lbr needs it; " TC_LBR_ALTERNATIVE,
			 "%s%s", lbr.works ? "" : "no LBR: ", lbr.text);
	else if (depth > 0)
		conclude(finding, NULL, "the CPU keeps its last %ld branches", depth);
	else if (has_cpu_flag(machine, "hypervisor"))
		conclude(
			finding,
			"only --lbr needs it: pass the host's PMU through, or use 'record --branches'",
			"no LBR: the hypervisor does not offer it");
	else
		conclude(
			finding,
			"only --lbr needs it: use an Intel Core or AMD Zen 4 CPU, or 'record --branches'",
			"no LBR: the kernel found none in this CPU");
}

static void check_joining(struct machine *machine, struct tc_finding *finding)
{
	const long scope = strtol(read_line(machine, "/proc/sys/kernel/yama/ptrace_scope", ""),
				  NULL, 10);
	const bool may_ptrace = is_capable(machine, CAP_SYS_PTRACE);

	if (scope >= YAMA_NO_ATTACH)
		conclude(finding, "start programs after the capture, or under 'tracectl record'",
			 "Yama lets nobody join a running program (ptrace_scope is %ld)", scope);
	else if (scope && !may_ptrace)
		conclude(
			finding,
			"use sudo, or 'sysctl kernel.yama.ptrace_scope=0'; programs that start later need neither",
			"Yama lets only root join a running program (ptrace_scope is %ld)", scope);
	else
		conclude(finding, NULL, "running programs can be joined");
}

static const struct {
	const char *name;
	void (*check)(struct machine *machine, struct tc_finding *finding);
} checks[TC_NR_CHECKS] = {
	[TC_CHECK_PRIVILEGE] = { "privilege", check_privilege },
	[TC_CHECK_MODULE] = { "module", check_module },
	[TC_CHECK_TRAMPOLINE] = { "trampoline", check_trampoline },
	[TC_CHECK_LOCKDOWN] = { "lockdown", check_lockdown },
	[TC_CHECK_SIGNATURE] = { "signature", check_signature },
	[TC_CHECK_SYMBOLS] = { "symbols", check_symbols },
	[TC_CHECK_FTRACE] = { "ftrace", check_ftrace },
	[TC_CHECK_BTF] = { "btf", check_btf },
	[TC_CHECK_BPF] = { "bpf", check_bpf },
	[TC_CHECK_TSC] = { "tsc", check_tsc },
	[TC_CHECK_LBR] = { "lbr", check_lbr },
	[TC_CHECK_JOINING] = { "joining", check_joining },
};

static void find_module(const struct machine *machine, const char *name, struct module *module)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/%s", name);
	module->loaded = exists(machine, path);
	module->found = tc_module_find(machine->root, machine->release, name, &module->file);
}

void tc_doctor_examine(const char *root, struct tc_diagnosis *diagnosis)
{
	struct machine machine = { .root = root, .release = diagnosis->release };
	struct tc_finding *findings = diagnosis->findings;

	snprintf(diagnosis->release, sizeof(diagnosis->release), "%.*s",
		 (int)sizeof(diagnosis->release) - 1,
		 read_line(&machine, "/proc/sys/kernel/osrelease", ""));
	find_module(&machine, TC_MODULE_NAME, &machine.module);
	find_module(&machine, TRACECORE_TRAMPOLINE_MODULE, &machine.trampoline);
	for (int i = 0; i < TC_NR_CHECKS; i++) {
		findings[i].name = checks[i].name;
		checks[i].check(&machine, &findings[i]);
	}
	diagnosis->kernel_events = findings[TC_CHECK_PRIVILEGE].ok && findings[TC_CHECK_MODULE].ok;
	diagnosis->kernel_functions = diagnosis->kernel_events;
	for (int i = TC_CHECK_TRAMPOLINE; i <= TC_CHECK_FTRACE; i++)
		diagnosis->kernel_functions &= findings[i].ok;
	diagnosis->kernel_events |= findings[TC_CHECK_BPF].ok;
	diagnosis->kernel_functions |= findings[TC_CHECK_BPF].ok && findings[TC_CHECK_SYMBOLS].ok &&
				       findings[TC_CHECK_FTRACE].ok;
}
