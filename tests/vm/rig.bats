#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The rig itself: a failure in the guest must never look like a pass.

# Usual kernel: 6.1

load guest

@test "the guest runs the chosen kernel, with output, errors and status kept apart" {
	run --separate-stderr guest 'uname -r; echo oh >/dev/stderr; exit 3'
	assert_status 3
	[[ $output == "$GUEST_KERNEL".* ]]
	assert_equal "$stderr" oh
}

@test "a failing command ends the guest's script" {
	run guest 'false; echo reached'
	assert_status 1
	assert_equal "$output" ""
}

@test "the test's directory is shared both ways, and the checkout is read-only" {
	echo one >file
	guest 'cat file file >copy'
	echo three >file
	guest 'cat file >>copy'
	assert_equal "$(xargs <copy)" "one one three"
	run guest "touch '$TOP/intruder'"
	assert_contains "$output" "Read-only file system"
}

@test "the guest has a disk, its own modules and no TRACECORE_SOURCE" {
	run guest 'findmnt -no FSTYPE /scratch; modprobe -n dummy; echo "${TRACECORE_SOURCE-unset}"'
	assert_equal "$output" $'ext4\nunset'
}

@test "teardown ends what a test left running" {
	pid=$(guest 'sleep 1000 & echo $!')
	guest "test -e /proc/$pid/exe"
	guest_teardown
	guest "test ! -e /proc/$pid/exe"
}

@test "scripts/vm fails on a kernel warning although the command succeeded" {
	run --separate-stderr "$TOP/scripts/vm" --no-build --kernel "$GUEST_KERNEL" --cpus 1 -- \
		sh -c 'echo "<4>WARNING: CPU: 0 PID: 1 at rig.c:1" >/dev/kmsg; echo "$1"' - "it's \$done"
	assert_status 125
	assert_equal "$output" "it's \$done"
	assert_contains "$stderr" "at rig.c:1"
}

@test "scripts/vm gives up after its time-out" {
	run "$TOP/scripts/vm" --no-build --kernel "$GUEST_KERNEL" --timeout 0.5s -- sleep 1000
	assert_status 124
	assert_contains "$output" "still running after 0.5s"
}

@test "scripts/vm refuses bad options" {
	for options in "--kernel 5.4" "--cpus 0" "--share /no/such" "--memory lots" --bogus; do
		# shellcheck disable=SC2086
		run "$TOP/scripts/vm" $options -- true
		assert_status 2
		assert_contains "$output" "${options% *}"
	done
}
