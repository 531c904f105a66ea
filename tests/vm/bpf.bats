#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The BPF source, against the module and against programs whose calls are known.

load guest
load calls

# known_spans TRACE: the calls of each run of known_calls, without their times.
known_spans() {
	tracectl show --json --thread known "$1" | jq -sc "group_by(.tid) | .[:3] |
		map($KNOWN_SPAN |
		map([.layer, .name, .depth, .start, .end]))"
}

assert_accounted() {
	assert_equal "$(tracectl info --json t.trace | jq -c '[.source, .events.dropped]')" '["bpf",0]'
}

@test "known programs give the same calls through BPF as through the module" {
	guest 'insmod $TRACECORE_KO
		for source in module bpf; do
			tracectl start --source $source --threshold 0 --kernel-fn vfs_write \
				--kernel-fn vfs_read --kernel-fn vfs_fsync_range
			for mode in io odd faults; do known_calls $mode; done
			known_calls many 20000
			tracectl mark "from the shell"
			tracectl status --json >status.json
			tracectl stop
			tracectl dump -o $source.trace
		done'
	ln bpf.trace t.trace
	assert_equal "$(known_spans bpf.trace | jq -c 'map(map(select(.[0] != "fault")) | length)')" \
		'[26,4,0]'
	assert_equal "$(known_spans bpf.trace | jq -c '.[2] | [length, unique]')" \
		'[64,[["fault","page_fault",0,"enter","return"]]]'
	# Which pages a process has yet to touch varies from run to run.
	assert_equal "$(known_spans bpf.trace | jq -c 'map(map(select(.[0] != "fault")))')" \
		"$(known_spans module.trace | jq -c 'map(map(select(.[0] != "fault")))')"
	assert_equal "$(jq -r .source status.json)" bpf
	assert_equal "$(items 'map(select(.type == "mark").text)')" '["from the shell"]'
	assert_contains "$(items 'map(select(.layer == "irq").name) | unique')" '"local_timer"'
	# Most of that loop is spent inside writes, which its interrupts must not disturb.
	assert_equal "$(items --thread known 'map(select(.name == "getuid") |
		[.start, .end, .depth]) | [length, unique]')" '[20000,[["enter","return",0]]]'
	assert_accounted
}

@test "without the module, record follows its command's family, and nests in its functions" {
	cat >nest.c <<-'EOF'
		#include <unistd.h>
		__attribute__((noinline)) void wrap(void) { getpgid(0); }
		int main(void) { for (int i = 0; i < 200; i++) { wrap(); usleep(3000); } }
	EOF
	tracectl cc gcc -O2 -o nest nest.c
	guest '(while :; do known_calls family; sleep 1; done) &
		unshare --pid --fork --mount-proc tracectl record --threshold 0 --events syscall \
			-o t.trace sh -c "known_calls family"
		kill $!
		tracectl record --threshold 0 --events syscall -o nest.trace ./nest'
	assert_equal "$(items --name getsid 'map(select(.type == "call")) |
		[length, (map(.tid) | unique | length), (map(.pid) | unique | length)]')" '[3,3,2]'
	assert_accounted
	assert_equal "$(tracectl show --json nest.trace | jq -sc '
		[map(select(.name == "wrap")), map(select(.name == "getpgid"))] | transpose |
		map(.[0].start_ns <= .[1].start_ns and
			.[1].start_ns + .[1].dur_ns <= .[0].start_ns + .[0].dur_ns) | [length, unique]')" \
		'[200,[true]]'
}

@test "a ring that wraps, and one that rewinds, account for every event of a cgroup" {
	guest 'mkdir /sys/fs/cgroup/chosen
		for threshold in 0 1s; do
			tracectl start --threshold $threshold --buffer 16K --events syscall --cgroup chosen
			known_calls many 5000
			(echo 0 >/sys/fs/cgroup/chosen/cgroup.procs; exec known_calls many 20000)
			tracectl stop
			tracectl dump -o $threshold.trace
		done
		rmdir /sys/fs/cgroup/chosen'
	# Starting and ending the processes takes far fewer than 1,000 events.
	for trace in 0 1s; do
		assert_equal "$(tracectl info --json $trace.trace | jq -c '.events |
			[(.kept + .rewound + .overwritten | . >= 40000 and . < 41000), .dropped]')" '[true,0]'
	done
	assert_equal "$(tracectl info --json 0.trace | jq '.events.overwritten > 35000')" true
	assert_equal "$(tracectl info --json 1s.trace | jq -c '.events | [.rewound >= 40000,
		.overwritten]')" '[true,0]'
}

@test "triggers fire on a syscall, a kernel function and a mark, and a stream has all three" {
	guest 'tracectl start --events syscall --threshold 10ms --stream s.trace -o f.trace \
			--trigger-interval 0 --trigger "clock_nanosleep>300ms" \
			--trigger "kernel:core_sys_select>300ms" \
			--trigger "mark:now*"
		saved() { until [ -e f.$1.trace ]; do :; done; }
		sleep 0.4; saved 1
		perl -e "select(undef, undef, undef, 0.4)"; saved 2
		tracectl mark "now is the time"; saved 3
		tracectl stop'
	assert_equal "$(for n in 1 2 3; do tracectl info --json f.$n.trace; done |
		jq -sc 'map(.trigger | [.kind, .layer])')" \
		'[["call","syscall"],["call","kernel"],["mark",null]]'
	ln s.trace t.trace
	assert_equal "$(items 'map(select(.dur_ns >= 3e8 and .end == "return" and .start == "enter").name,
		.text) | [contains(["clock_nanosleep"], ["core_sys_select"], ["now is the time"])]')" \
		'[true,true,true]'
}

@test "a missing capability and missing BTF each get one line" {
	run guest 'setpriv --bounding-set -sys_admin,-bpf tracectl start --source bpf'
	assert_status 1
	assert_equal "$output" 'tracectl: BPF needs root, or CAP_BPF and CAP_PERFMON; use sudo'
	run guest 'unshare --mount sh -c "mount -t tmpfs none /sys/kernel/btf; tracectl start"'
	assert_status 1
	assert_equal "${#lines[@]}" 1
	assert_contains "$output" "not loaded; run 'insmod /"
	assert_contains "$output" CONFIG_DEBUG_INFO_BTF
}
