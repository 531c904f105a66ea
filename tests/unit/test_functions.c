// SPDX-License-Identifier: MIT
/* The choice of kernel functions, on a made-up kallsyms and BTF. */
#include <bpf/btf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/functions.h"
#include "capture/note.h"
#include "trace/trace.h"

static const char kallsyms[] = "ffffffff81000000 T __switch_to\n"
			       "ffffffff810000f0 t __pfx_vfs_read\n"
			       "ffffffff81000100 T vfs_read\n"
			       "ffffffff81000200 t vfs_read.cold\n"
			       "ffffffff81000300 t vfs_clone.isra.0\n"
			       "ffffffff81000400 W vfs_weak\n"
			       "ffffffff81000501 T vfs_notrace\n"
			       "ffffffff81000600 t __do_sys_getpid\n"
			       "ffffffff81000600 T sys_getpid\n"
			       "ffffffff81000700 T handle_mm_fault\n"
			       "ffffffff81000800 t twin\n"
			       "ffffffff81000900 t twin\n"
			       "ffffffff81000a02 T hooked\n"
			       "ffffffff81001000 T abi_six\n"
			       "ffffffff81001100 T abi_eight\n"
			       "ffffffff81001200 T abi_pair_spills\n"
			       "ffffffff81001300 T abi_big\n"
			       "ffffffff81001400 T abi_big_result\n"
			       "ffffffff81001500 T abi_packed\n"
			       "ffffffff81001600 T abi_variadic\n"
			       "ffffffff81001700 T abi_huge\n"
			       "ffffffff82000000 D vfs_data\n"
			       "ffffffffc0000000 t vfs_read\t[my_fs]\n"
			       "ffffffffc0001000 t vfs_ours\t[tracecore]\n";

static char directory[] = "/tmp/tracecore-test.XXXXXX";
static char warnings[1024];

/* An address's last digit says what the kernel has there. */
static int probe(void *context, struct tracecore_function *hooks, size_t count,
		 struct tc_error *error)
{
	static const uint16_t sites[] = { TRACECORE_SITE_FREE, TRACECORE_SITE_NONE,
					  TRACECORE_SITE_HOOKED };

	(void)context;
	(void)error;
	for (size_t i = 0; i < count; i++)
		hooks[i].site = sites[hooks[i].address & 0xf];
	return 0;
}

static void save(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(data, size, 1, file), 1);
	assert_int_equal(fclose(file), 0);
}

static void save_btf(const char *path, const struct btf *btf)
{
	__u32 size;
	const void *data = btf__raw_data(btf, &size);

	save(path, data, size);
}

/* Each letter of @signature is a type, by its place in this list. The first is the result. */
static void declare(struct btf *btf, const char *name, const char *signature)
{
	static const char types[] = ".lPBHU";
	const int prototype = btf__add_func_proto(btf, (int)(strchr(types, *signature) - types));

	while (*++signature)
		btf__add_func_param(btf, NULL, (int)(strchr(types, *signature) - types));
	assert_true(btf__add_func(btf, name, BTF_FUNC_STATIC, prototype) > 0);
}

static int make_kernel(void **state)
{
	struct btf *kernel = btf__new_empty(), *module;

	(void)state;
	assert_non_null(mkdtemp(directory));
	assert_int_equal(chdir(directory), 0);
	save("kallsyms", kallsyms, strlen(kallsyms));

	btf__add_int(kernel, "long", 8, BTF_INT_SIGNED);
	btf__add_struct(kernel, "Pair", 16);
	btf__add_struct(kernel, "Big", 20);
	btf__add_struct(kernel, "Huge", 264);
	btf__add_struct(kernel, "Unaligned", 9);
	btf__add_field(kernel, "field", 1, 8, 0);
	declare(kernel, "vfs_read", "lllll");
	declare(kernel, "vfs_clone", "ll");
	declare(kernel, "twin", "ll");
	declare(kernel, "abi_six", "PllllP");
	declare(kernel, "abi_eight", ".llllllll");
	declare(kernel, "abi_pair_spills", ".lllllPl");
	declare(kernel, "abi_big", ".Bllllll");
	declare(kernel, "abi_big_result", "Bllllll");
	declare(kernel, "abi_packed", ".U");
	declare(kernel, "abi_variadic", "ll.");
	declare(kernel, "abi_huge", ".H");
	save_btf("vmlinux", kernel);

	module = btf__new_empty_split(kernel);
	declare(module, "vfs_read", ".lllllll");
	save_btf("my_fs", module);
	btf__free(module);
	btf__free(kernel);
	return 0;
}

static int remove_kernel(void **state)
{
	(void)state;
	return unlink("kallsyms") || unlink("vmlinux") || unlink("my_fs") || rmdir(directory);
}

static void note_warning(void *context, const char *message)
{
	(void)context;
	snprintf(warnings, sizeof(warnings), "%s", message);
}

struct request {
	const char *glob, *skip;
	bool faults, no_btf, drop_hooked;
};

/* Gives each function's name in the trace and its stack words, or the error. */
static const char *choose(struct request request)
{
	static struct tc_error text;
	const struct tc_functions_kernel kernel = { "kallsyms", request.no_btf ? "none" : ".",
						    probe, NULL };
	const struct tc_capture_options options = {
		.events = request.faults ? TC_EVENTS_FAULT : 0,
		.kernel_globs = { .items = &request.glob, .count = request.glob != NULL },
		.skip_globs = { .items = &request.skip, .count = request.skip != NULL },
		.warn = note_warning,
	};
	struct tc_functions functions = { 0 };

	*warnings = '\0';
	if (!tc_functions_choose(&functions, &options, &kernel, &text) &&
	    !(request.drop_hooked && tc_functions_drop_hooked(&functions, &options, &text))) {
		struct tc_note *note = tc_note_new(&options, &functions);
		const char *name = note->strings;
		char *end = text.message;

		assert_true(note->events == options.events);
		*end = '\0';
		for (size_t i = 0; i < functions.list.count; i++) {
			if (functions.list.items[i].verdict != TC_FUNCTION_CHOSEN)
				continue;
			name += strlen(name) + 1;
			end += sprintf(end, "%s/%u ", name,
				       functions.list.items[i].hook.stack_words);
		}
		free(note);
	}
	tc_functions_free(&functions);
	return text.message;
}

#define CHOOSE(...) choose((struct request){ __VA_ARGS__ })

static void test_globs_match_functions_by_their_source_names(void **state)
{
	(void)state;
	assert_string_equal(CHOOSE(.glob = "*vfs_*"),
			    "vfs_read/0 vfs_clone/32 vfs_weak/32 vfs_read/1 ");
	assert_string_equal(CHOOSE(.glob = "my-fs:*"), "vfs_read/1 ");
	assert_string_equal(CHOOSE(.glob = "vmlinux:vfs_read"), "vfs_read/0 ");
	assert_string_equal(CHOOSE(.glob = "vfs_[[:alpha:]]lone"), "vfs_clone/32 ");
	assert_string_equal(CHOOSE(.glob = "vfs_*", .skip = "*_?ea?"), "vfs_clone/32 ");
	assert_string_equal(CHOOSE(.glob = "twin"), "twin/32 twin/32 ");
}

static void test_aliases_are_one_function(void **state)
{
	(void)state;
	assert_string_equal(CHOOSE(.glob = "*getpid"), "sys_getpid/32 ");
	assert_string_equal(CHOOSE(.glob = "__do_*"), "__do_sys_getpid/32 ");
	assert_non_null(strstr(CHOOSE(.glob = "sys_getpid", .skip = "__do_*"), "--skip"));
}

static void test_stack_words_follow_the_system_v_abi(void **state)
{
	(void)state;
	assert_string_equal(CHOOSE(.glob = "abi_*"), "abi_six/0 abi_eight/2 abi_pair_spills/2 "
						     "abi_big/3 abi_big_result/1 abi_packed/2 ");
	assert_non_null(strstr(warnings, "not tracing abi_variadic, abi_huge:"));
	assert_string_equal(CHOOSE(.glob = "abi_six", .no_btf = true), "abi_six/32 ");
	assert_non_null(strstr(warnings, "no BTF"));
}

static void test_faults_are_one_more_function(void **state)
{
	(void)state;
	assert_string_equal(CHOOSE(.faults = true, .no_btf = true), "page_fault/0 ");
	assert_string_equal(warnings, "");
	assert_string_equal(CHOOSE(.glob = "handle_*", .faults = true), "handle_mm_fault/0 ");
	assert_string_equal(CHOOSE(.glob = "h*", .skip = "handle_*", .faults = true),
			    "page_fault/0 hooked/32 ");
	assert_string_equal(warnings, "");
	assert_string_equal(CHOOSE(.glob = "hooked", .skip = "hokked"), "hooked/32 ");
	assert_non_null(strstr(warnings, "--skip 'hokked' matches no kernel function"));
}

static void test_a_glob_that_leaves_nothing_says_why(void **state)
{
	(void)state;
	assert_non_null(strstr(CHOOSE(.glob = "vfs_data"), "no kernel function matches"));
	assert_non_null(strstr(CHOOSE(.glob = "hooked,vfs_*"), "its own --kernel-fn"));
	assert_non_null(strstr(CHOOSE(.glob = "vfs_notrace"), "no hook"));
	assert_non_null(strstr(CHOOSE(.glob = "vfs_ours"), "own code"));
	assert_non_null(strstr(CHOOSE(.glob = "__switch_to"), "cannot be traced"));
	assert_non_null(strstr(CHOOSE(.glob = "abi_variadic"), "abi_variadic: variadic"));
	assert_non_null(strstr(CHOOSE(.glob = "hooked", .drop_hooked = true), "live patch"));
	assert_non_null(
		strstr(CHOOSE(.glob = "handle_*", .skip = "*fault", .faults = true), "--skip"));
}

static void test_hooked_functions_can_be_dropped(void **state)
{
	(void)state;
	assert_string_equal(CHOOSE(.glob = "h*", .drop_hooked = true), "handle_mm_fault/32 ");
	assert_non_null(strstr(warnings, "not tracing hooked:"));
}

static void test_the_default_buffer_fits_the_budget_on_many_cpus(void **state)
{
	const struct tc_capture_options options = { .budget_bytes = 64 << 20 };
	struct tc_error error;
	uint64_t bytes;

	(void)state;
	assert_int_equal(tc_capture_ring_bytes(&options, 2, 2, &bytes, &error), 0);
	assert_int_equal(bytes, 8 << 20);
	assert_int_equal(tc_capture_ring_bytes(&options, 384, 512, &bytes, &error), 0);
	assert_int_equal(bytes, 128 << 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_globs_match_functions_by_their_source_names),
		cmocka_unit_test(test_aliases_are_one_function),
		cmocka_unit_test(test_stack_words_follow_the_system_v_abi),
		cmocka_unit_test(test_faults_are_one_more_function),
		cmocka_unit_test(test_a_glob_that_leaves_nothing_says_why),
		cmocka_unit_test(test_hooked_functions_can_be_dropped),
		cmocka_unit_test(test_the_default_buffer_fits_the_budget_on_many_cpus),
	};

	return cmocka_run_group_tests(tests, make_kernel, remove_kernel);
}
