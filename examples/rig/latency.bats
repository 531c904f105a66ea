#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# Gates the example driver's latency, on a machine that has it and tracecore.ko loaded: this one, or
# the one that $TRACECORE_TARGET leads to. ./run provides one.

bats_load_library tracecore

setup() {
	tracecore_run test -c /dev/tracecore_example
	tracecore_start --threshold 0 --events sched,syscall --kernel-fn 'example_*'
}

@test "short requests complete in time" {
	tracecore_run bash -ec 'for _ in {1..10}; do echo 100 >/dev/tracecore_example; done'
	tracecore_assert --rules "$BATS_TEST_DIRNAME/latency.rules"
}
