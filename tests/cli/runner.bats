#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The test runner and the layer check must be able to fail.

load helpers

# Runs tests/run on a suite that is the shell script $1.
run_fake_suite() {
	printf '#!/bin/sh\n%s\n' "$1" >suite
	chmod +x suite
	run "$TOP/tests/run" "$PWD/suite"
}

@test "tests/run counts passes, failures and skips apart" {
	run_fake_suite 'printf "1..4\nok 1 a\nnot ok 2 b\nok 3 c # skip why\nnot ok 4 # SKIP d\n"'
	assert_status 1
	assert_equal "${lines[-1]}" "1 passed, 1 failed, 2 skipped"
	run_fake_suite 'printf "1..1\nok 1 a\n"'
	assert_status 0
	assert_equal "${lines[-1]}" "1 passed, 0 failed, 0 skipped"
}

@test "tests/run fails a suite that crashes or ends early" {
	for script in 'printf "1..1\nok 1 a\n"; kill -KILL $$' 'printf "1..2\nok 1 a\n"'; do
		run_fake_suite "$script"
		assert_status 1
		assert_equal "${lines[-1]}" "1 passed, 1 failed, 0 skipped"
	done
}

@test "check-layers allows includes from lower layers only" {
	mkdir -p user/{trace,cli} kmod/uapi
	touch user/{trace,cli}/a.h kmod/{,uapi/}ring.h
	printf '#include "trace/a.h"\n#include "uapi/ring.h"\n' >user/cli/good.c
	"$TOP/scripts/check-layers" user/cli/good.c
	for header in cli/a.h ../cli/a.h ring.h; do
		echo "#include \"$header\"" >user/trace/bad.c
		run "$TOP/scripts/check-layers" user/trace/bad.c
		assert_status 1
		assert_contains "$output" "user/trace/bad.c:1"
	done
}

@test "check-layers lets only user/cli print or exit" {
	mkdir -p user/{trace,cli}
	echo 'snprintf(text, size, "exit(%d)", 1); _exit(1); /* not printf() */' >user/trace/good.c
	"$TOP/scripts/check-layers" user/trace/good.c
	for code in 'printf("a");' 'fputs("a", stderr);' 'if (a) exit(1);' '*a = puts("a");'; do
		echo "$code" | tee user/cli/a.c >user/trace/a.c
		"$TOP/scripts/check-layers" user/cli/a.c
		run "$TOP/scripts/check-layers" user/trace/a.c
		assert_status 1
		assert_contains "$output" "user/trace/a.c:1: only user/cli"
	done
}
