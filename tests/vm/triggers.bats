#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# Triggers on the kernel's layers.

# Usual kernel: 6.12

load guest

setup() {
	guest_setup
	tracectl cc gcc -O2 -pthread -D_GNU_SOURCE -o slow "$TOP/tests/slow.c"
}

fired() {
	tracectl info --json "$1" | jq -r '.trigger | "\(.kind) \(.layer) \(.name)"'
}

# How often the call that fired is in the trace.
holds() {
	tracectl show --json "$1" | jq -s --argjson t "$(tracectl info --json "$1" | jq .trigger)" \
		'map(select(.name == $t.name and .tid == $t.tid and .end == "return" and
			.dur_ns >= 3e8 and (.start_ns + .dur_ns - $t.end_ns | fabs) < 1e8)) | length'
}

FIRE='tracectl record --trigger "clock_nanosleep>200ms" --trigger-interval 10min \
		--events syscall -o syscall.trace ./slow slow slow slow 2>syscall.log
	tracectl start --events none --trigger "hrtimer_nanosleep>250ms" --trigger "mark:[x] *" \
		--trigger-interval 0 -o start.trace
	tracectl mark "x quiet"
	./slow slow
	tracectl mark "[x] loud"
	./slow crash || true
	tracectl stop
'

check_firings() {
	assert_equal "$(echo ./*.?.trace)" "./start.1.trace ./start.2.trace ./start.3.trace ./syscall.1.trace"
	assert_equal "$(fired syscall.1.trace) $(holds syscall.1.trace)" "call syscall clock_nanosleep 1"
	assert_contains "$(cat syscall.log)" "2 firings held back"
	assert_equal "$(fired start.1.trace) $(holds start.1.trace)" "call kernel hrtimer_nanosleep 1"
	assert_contains "$(fired start.2.trace)" "mark null [x] "
	assert_equal "$(fired start.3.trace)" "signal null SIGSEGV"
}

@test "a syscall, a kernel function, a mark and a death fire with the module" {
	run guest 'insmod $TRACECORE_KO; '"$FIRE"'
		tracectl record --trigger "page_fault>0" --threshold 0 --max-firings 1 -o fault ./slow x
		mv fault.1.trace fault.trace
		tracectl start --events sched --trigger "fsync>1ms" -o no.trace || true
		tracectl start --trigger "kernel:vfs_raed>1ms" -o no.trace || true
		tracectl start --events syscall --trigger "exit_group>3s" --trigger "clone>3s" -o reuse.trace
		true & first=$!
		sleep 3.5
		echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
		true & echo "tids differ by $(($! - first))"
		wait
		tracectl stop
		rmmod tracecore'
	assert_status 0
	# A child's return from clone does not end the exit_group of its tid's last owner.
	assert_contains "$output" "tids differ by 0"
	check_firings
	assert_equal "$(fired fault.trace)" "call fault page_fault"
	assert_contains "$output" "add syscall to --events"
	assert_contains "$output" "no kernel function matches 'vfs_raed'"
}

@test "they fire with BPF too" {
	guest 'export TRACECORE_SOURCE=bpf; '"$FIRE"
	check_firings
}
