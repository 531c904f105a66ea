#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The short soak; `make soak` is the long one. It needs a boot of its own, with allocator debugging.

load guest

@test "cycles of load, start, dump, stop and unload, with CPU hotplug, leak nothing" {
	run "$TOP/scripts/vm" --kernel "$GUEST_KERNEL" --debug-alloc -- "$TOP/tests/vm/soak-guest" 3
	assert_status 0
	assert_contains "$output" "no leak in 3 cycles"
}
