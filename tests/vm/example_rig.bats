#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# examples/rig must pass on the driver as it is, and fail on a slow one.

# Usual kernel: 6.12

load guest

# bats is slow in the emulator, so it runs here, with this run's guest as its target.
rig() {
	cat >target <<-EOF
		bats_require_minimum_version() { :; }
		bats_load_library() { :; }
		BATS_RUN_TMPDIR=${BATS_RUN_TMPDIR@Q} GUEST_KERNEL=$GUEST_KERNEL
		source ${TOP@Q}/tests/vm/guest.bash
		guest_request "\$1"
	EOF
	inner_bats TRACECORE_TARGET='bash target' -- "$TOP/examples/rig/latency.bats"
}

@test "the example rig passes, and fails with the trace to show for it once the driver is slow" {
	guest 'insmod $TRACECORE_KO; insmod ${TRACECORE_KO%/*}/tracecore_example.ko'
	rig
	[[ ! -e failed-traces ]]

	guest 'echo 50000 >/sys/module/tracecore_example/parameters/stall_us'
	run rig
	assert_status 1
	assert_contains "$output" 'p50(example_write) < 25ms'
	assert_equal "$(tracectl report --json failed-traces/latency-*.trace | jq -c \
		'.functions[] | select(.name == "example_wait") | [.count, .p50_ns >= 50e6]')" '[10,true]'
}
