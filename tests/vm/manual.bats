#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The pages of the manual that need a kernel. tests/cli/manual.bats follows the others.

# Usual kernel: 6.12

load guest
load ../manual

ANSWER='^handle took [0-9.]+ m?s, typically [0-9.]+ .s: blocked [0-9.]+ m?s in append_log > futex'
WAKER='woken by "flusher" \(tid [0-9]+\), which was blocked in flusher > flush_log > fsync'

@test "the README's server is caught and explained" {
	# The latency page does the same through BPF.
	guest 'insmod $TRACECORE_KO'
	follow README.md
	shows 'tracectl why' "$ANSWER" "$WAKER"
	assert_all_shown
}

@test "the kernel's page shows dd's calls, and unloads the module" {
	follow docs/start-kernel.md
	shows 'tracectl show' '^dd \(pid .* START CPU DURATION LAYER CALL .* syscall fsync .* kernel vfs_fsync_range'
	shows 'tracectl report' 'TOTAL SELF COUNT MIN MEAN P50 P99 MAX LAYER NAME' \
		' 1( [0-9.]+ m?s){5} kernel vfs_fsync_range' 'kernel vfs_write'
	shows 'tracectl threads' 'RUNNING RUNNABLE BLOCKED UNKNOWN WAITS PREEMPTED MOVES THREAD .* dd'
	assert_all_shown
	assert_contains "$(tracectl show checkout/dd.trace)" '"before the copy"'
	guest '[[ ! -d /sys/module/tracecore ]]'
}

@test "the latency page finds the slow request, with nothing loaded" {
	follow docs/start-latency.md
	shows 'tracectl report' ' 3,000 .* user handle'
	shows '--trigger' 'saved slow.1.trace: handle took'
	shows 'tracectl why' "$ANSWER" "$WAKER" 'blocked <- cause' 'CHANGE PATH .* WAITED CHAIN'
	assert_all_shown
	assert_equal "$(tracectl info --json checkout/slow.1.trace | jq -r .source)" bpf
	grep -q flush_log checkout/slow.html
}
