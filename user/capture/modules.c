// SPDX-License-Identifier: MIT
#include "capture/modules.h"

#include <libkmod.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/prefix.h"
#include "uapi/device.h"

struct search {
	struct kmod_ctx *kmod;
	const char *release, *name;
	struct tc_module_file *file;
	bool found;
};

static struct kmod_ctx *open_kmod(const char *directory)
{
	static const char *const no_configuration[] = { NULL };
	struct kmod_ctx *kmod = kmod_new(directory, no_configuration);

	if (kmod)
		kmod_set_log_priority(kmod, 0);
	return kmod;
}

static void describe(const struct kmod_module *module, struct tc_module_file *file)
{
	struct kmod_list *info = NULL, *entry;

	kmod_module_get_info(module, &info);
	kmod_list_foreach(entry, info) {
		const char *key = kmod_module_info_get_key(entry);
		const char *value = kmod_module_info_get_value(entry);

		if (!strcmp(key, "vermagic"))
			snprintf(file->release, sizeof(file->release), "%.*s",
				 (int)strcspn(value, " "), value);
		else if (!strcmp(key, "sig_id"))
			file->is_signed = true;
		else if (!strcmp(key, "signer"))
			snprintf(file->signer, sizeof(file->signer), "%s", value);
	}
	kmod_module_info_free_list(info);
}

/* Takes over @module. Returns true if the search is over. */
static bool consider(struct search *search, struct kmod_module *module, bool installed)
{
	struct tc_module_file file = { .installed = installed };
	const char *path = kmod_module_get_path(module);
	bool fits;

	if (path) {
		snprintf(file.path, sizeof(file.path), "%s", path);
		describe(module, &file);
	}
	kmod_module_unref(module);
	fits = !strcmp(file.release, search->release);
	if (fits || (*file.release && !search->found)) {
		*search->file = file;
		search->found = true;
	}
	return fits;
}

static bool search_directory(struct search *search, const char *directory)
{
	struct kmod_module *module;
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.ko", directory, search->name);
	return !kmod_module_new_from_path(search->kmod, path, &module) &&
	       consider(search, module, false);
}

static bool search_beside_variable(struct search *search)
{
	const char *path = secure_getenv("TRACECORE_KO");
	const char *slash = path ? strrchr(path, '/') : NULL;
	char directory[PATH_MAX] = ".";

	if (slash)
		snprintf(directory, sizeof(directory), "%.*s", (int)(slash - path), path);
	return path && *path && search_directory(search, directory);
}

static bool search_installed(struct search *search)
{
	struct kmod_module *module;

	return !kmod_module_new_from_name(search->kmod, search->name, &module) &&
	       consider(search, module, true);
}

/* An installed tracectl does not: by then, anyone might own the path that it was built in. */
static bool search_checkout(struct search *search)
{
#ifdef TC_SOURCE_DIR
	char directory[PATH_MAX];
	struct tc_error ignored;

	if (tc_prefix_find(directory, &ignored) || strcmp(directory, TC_BUILD_DIR) != 0)
		return false;
	snprintf(directory, sizeof(directory), TC_BUILD_DIR "/module/%s", search->release);
	return search_directory(search, TC_SOURCE_DIR) || search_directory(search, directory);
#else
	(void)search;
	return false;
#endif
}

bool tc_module_find(const char *root, const char *release, const char *name,
		    struct tc_module_file *file)
{
	struct search search = { .release = release, .name = name, .file = file };
	char directory[PATH_MAX];

	snprintf(directory, sizeof(directory), "%s/lib/modules/%s", root, release);
	search.kmod = open_kmod(directory);
	if (!search.kmod)
		return false;
	if (!search_beside_variable(&search) && !search_installed(&search) && !*root)
		search_checkout(&search);
	kmod_unref(search.kmod);
	return search.found;
}

const char *tc_module_signing_fix(const struct tc_module_file *file)
{
	if (!file->is_signed)
		return "sign both modules with the kernel's sign-file, enrol the key with "
		       "'mokutil --import', and reboot";
	if (!strcmp(file->signer, "DKMS module signing key"))
		return "enrol DKMS's key with 'mokutil --import /var/lib/dkms/mok.pub', and reboot";
	return "enrol that key's certificate with 'mokutil --import', and reboot";
}

static int explain_refusal(const struct tc_module_file *file, int result, struct tc_error *error)
{
	if (result == -EKEYREJECTED)
		return tc_fail(error, result, "cannot load %s: the kernel %s; %s", file->path,
			       file->is_signed ? "does not trust the key that signed it" :
						 "takes only signed modules",
			       tc_module_signing_fix(file));
	/* Lockdown gives no error of its own. */
	if (result == -EPERM)
		return tc_fail(
			error, result,
			"cannot load %s: not permitted, as when lockdown (Secure Boot) does not "
			"trust its signature; 'tracectl doctor' gives the cause and the fix",
			file->path);
	return tc_fail(error, result, "cannot load %s: %s; see 'tracectl doctor' and dmesg",
		       file->path, strerror(-result));
}

static int insert(const char *path)
{
	struct kmod_ctx *kmod = open_kmod(NULL);
	struct kmod_module *module;
	int result;

	if (!kmod)
		return -ENOMEM;
	result = kmod_module_new_from_path(kmod, path, &module);
	if (!result) {
		result = kmod_module_insert_module(module, 0, NULL);
		kmod_module_unref(module);
	}
	kmod_unref(kmod);
	return result == -EEXIST ? 0 : result;
}

int tc_module_load_trampoline(struct tc_error *error)
{
	struct tc_module_file file;
	struct utsname machine;
	int result;

	if (!access("/sys/module/" TRACECORE_TRAMPOLINE_MODULE, F_OK))
		return 0;
	uname(&machine);
	if (!tc_module_find("", machine.release, TRACECORE_TRAMPOLINE_MODULE, &file))
		return tc_fail(error, -ENOPKG,
			       "cannot find " TRACECORE_TRAMPOLINE_MODULE
			       ".ko; load it with insmod, "
			       "or set TRACECORE_KO to the tracecore.ko beside it");
	if (strcmp(file.release, machine.release) != 0)
		return tc_fail(error, -ENOEXEC,
			       "%s was built for kernel %s, and this is %s; " TC_MODULE_BUILD_FIX,
			       file.path, file.release, machine.release);
	result = insert(file.path);
	return result ? explain_refusal(&file, result, error) : 0;
}

int tc_module_fail_not_loaded(struct tc_error *error)
{
	static const char problem[] = "the tracecore module is not loaded";
	struct tc_module_file file;
	struct utsname machine;

	uname(&machine);
	if (!tc_module_find("", machine.release, TC_MODULE_NAME, &file) ||
	    strcmp(file.release, machine.release) != 0)
		return tc_fail(error, -ENODEV,
			       "%s; " TC_MODULE_BUILD_FIX ", then load tracecore.ko as root",
			       problem);
	if (file.installed)
		return tc_fail(error, -ENODEV, "%s; run 'modprobe tracecore' as root", problem);
	return tc_fail(error, -ENODEV, "%s; run 'insmod %s' as root", problem, file.path);
}
