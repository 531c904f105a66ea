// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "symbols/demangle.h"

static void expect(const char *symbol, const char *wanted)
{
	char *name = tc_demangle(symbol);

	assert_string_equal(name, wanted);
	free(name);
}

static void cxx_reads_as_in_the_source(void **state)
{
	(void)state;
	expect("_ZNK2ns5Cache3getEi", "ns::Cache::get");
	expect("_ZN2ns5twiceIiEET_S1_", "ns::twice<int>");
	expect("_ZN2ns5CacheD2Ev", "ns::Cache::~Cache");
	expect("_ZN2ns5CacheixEm", "ns::Cache::operator[]");
	expect("_ZN2ns4nameB5cxx11Ev", "ns::name");
	expect("_ZN12_GLOBAL__N_16helperEv", "(anonymous namespace)::helper");
}

/* These symbols are rustc's own, in both of its manglings. */
static void rust_loses_its_hashes(void **state)
{
	const char *drop = "<app::Pool as core::ops::drop::Drop>::drop";

	(void)state;
	expect("_ZN3app2go17h4bdf7ac8a6425c15E", "app::go");
	expect("_ZN51_$LT$app..Pool$u20$as$u20$core..ops..drop..Drop$GT$4drop17h6e6d1cfea67294a7E",
	       drop);
	expect("_ZN4core3ptr30drop_in_place$LT$app..Pool$GT$17h8010414eaae73e7bE.llvm.1234",
	       "core::ptr::drop_in_place<app::Pool>");
	expect("_RNvCsli3NGoEiSOP_3app2go.llvm.77", "app::go");
	expect("_RINvNtCsli3NGoEiSOP_3app3net4sendmEB4_", "app::net::send::<u32>");
	expect("_RNvXCsli3NGoEiSOP_3appNtB2_4PoolNtNtNtCsgEmfK2I1SDS_4core3ops4drop4Drop4drop",
	       drop);
}

static void clones_take_their_source_name(void **state)
{
	(void)state;
	expect("f.isra.0", "f");
	expect("f.part.0.constprop.12.cold", "f");
	expect("f.lto_priv.0", "f");
	expect("f.3", "f");
	expect("f@@LIB_2.2.5", "f");
	expect("f.specialized.1", "f");
	expect("f.arch_haswell", "f");
	expect("_ZL1fi.__uniq.2286301.llvm.981", "f");
	assert_true(tc_symbol_has_suffix("f.part.0.cold", "cold"));
	assert_false(tc_symbol_has_suffix("cold.colder", "cold"));
}

static void other_symbols_keep_their_suffixes(void **state)
{
	(void)state;
	expect("main._omp_fn.1.constprop.0", "main._omp_fn.1");
	expect("_Z4taskv.resume", "task.resume");
	expect("_GLOBAL__sub_I_app.cc", "_GLOBAL__sub_I_app.cc");
	expect(".omp_outlined..2", ".omp_outlined..2");
	expect("_ZN17h", "_ZN17h");
	expect("f.", "f.");
	expect("", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cxx_reads_as_in_the_source),
		cmocka_unit_test(rust_loses_its_hashes),
		cmocka_unit_test(clones_take_their_source_name),
		cmocka_unit_test(other_symbols_keep_their_suffixes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
