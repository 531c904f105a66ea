#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# The capture commands on the real module: the keeper's life and death, and refusals.

# Usual kernel: 6.1

load guest

marks() {
	tracectl show --json "$1" | jq -r 'select(.type == "mark") | .text' | paste -sd,
}

@test "without the module, start --source module says how to load it" {
	run guest 'tracectl start --source module'
	assert_status 1
	assert_contains "$output" "not loaded; run 'insmod /"
}

@test "stop leaves no keeper, and the history lasts until rmmod" {
	guest 'insmod $TRACECORE_KO
		tracectl start --events none | cat
		tracectl status --json >recording.json
		tracectl start 2>busy.txt && exit 1
		tracectl mark kept
		tracectl stop
		cat /sys/module/tracecore/refcnt >refcnt
		tracectl status --json >stopped.json
		tracectl dump -o t.trace
		rmmod tracecore
		insmod $TRACECORE_KO
		tracectl dump -o t.trace 2>empty.txt && exit 1
		tracectl start --events none'
	assert_equal "$(jq -c '[.recording, .source, .keeper_pid > 0]' recording.json)" \
		'[true,"module",true]'
	assert_equal "$(jq -c '[.state, .source, .keeper_pid]' stopped.json)" \
		'["stopped","module",null]'
	assert_equal "$(<refcnt)" 0
	assert_contains "$(<busy.txt)" busy
	assert_contains "$(<empty.txt)" "nothing to dump"
	assert_equal "$(marks t.trace)" kept
}

@test "with its keeper killed, a capture is explained, marked, dumped with names and stopped" {
	guest 'insmod $TRACECORE_KO
		tracectl start --events fault --kernel-fn "vmlinux:vfs_rea[d]" --threshold 0
		kill -9 "$(tracectl status | sed -n "s/^keeper *pid //p")"
		tracectl status --json >status.json
		tracectl start 2>busy.txt && exit 1
		tracectl mark orphan
		tracectl dump -o t.trace
		tracectl stop 2>stop.txt
		rmmod tracecore
		tracectl status --json >after.json'
	assert_equal "$(jq -c '[.recording, .keeper_pid]' status.json)" '[true,null]'
	assert_contains "$(jq -r .notice status.json)" died
	assert_contains "$(<stop.txt)" 'recorded until now'
	assert_contains "$(<busy.txt)" busy
	assert_equal "$(marks t.trace)" orphan
	assert_equal "$(tracectl report --json t.trace |
		jq -c '[.functions[] | .layer + ":" + .name] | sort')" \
		'["fault:page_fault","kernel:vfs_read"]'
	assert_equal "$(jq -c '[.state, .notice]' after.json)" '["idle",null]'
}

@test "a refused start names the cause and leaves the old history" {
	guest 'insmod $TRACECORE_KO
		tracectl start --events none; tracectl mark old; tracectl stop
		refuse() { if tracectl start "${@:2}" 2>"$1"; then exit 1; fi; }
		refuse glob --kernel-fn vfs_read --kernel-fn "no_such_*"
		refuse own --kernel-fn "tracecore:*"
		refuse variadic --kernel-fn seq_printf
		refuse memory --buffer 64G
		refuse budget --buffer 8M --budget 8M
		refuse cgroup --cgroup no/such
		tracectl dump -o t.trace'
	assert_contains "$(<glob)" "no kernel function matches 'no_such_*'"
	assert_contains "$(<own)" "own code"
	assert_contains "$(<variadic)" "seq_printf: variadic"
	assert_contains "$(<memory)" "larger than this machine's memory"
	assert_contains "$(<budget)" "exceed the budget"
	assert_contains "$(<cgroup)" "no cgroup 'no/such'"
	assert_equal "$(marks t.trace)" old
}

@test "a full disk is named, and spares the old file and the capture" {
	guest 'insmod $TRACECORE_KO
		mkdir /scratch/small
		mount -t tmpfs -o size=4k none /scratch/small
		trap "umount /scratch/small" EXIT
		echo precious >/scratch/small/t.trace
		tracectl start --events syscall
		tracectl dump -o /scratch/small/t.trace 2>full.txt && exit 1
		TMPDIR=/scratch/small tracectl dump 2>scratch.txt && exit 1
		cat /scratch/small/* >left.txt
		tracectl stop'
	assert_contains "$(<full.txt)" "No space left"
	assert_contains "$(<scratch.txt)" "in TMPDIR: No space left"
	assert_equal "$(<left.txt)" precious
}

@test "source none leaves a loaded module alone" {
	guest 'insmod $TRACECORE_KO
		TRACECORE_SOURCE=none tracectl start
		cat /sys/module/tracecore/refcnt >refcnt
		tracectl stop
		tracectl status --json >status.json
		tracectl start --events none
		tracectl stop --source none 2>refusal || true
		tracectl stop'
	assert_contains "$(<refusal)" 'stop it with --source module'
	assert_equal "$(<refcnt)" 0
	assert_equal "$(jq -r .state status.json)" idle
}

@test "dump --last counts back from the end of a stopped capture" {
	guest 'insmod $TRACECORE_KO
		tracectl start --events none
		tracectl mark early; sleep 1.5; tracectl mark late
		tracectl stop
		tracectl dump -o all.trace'
	# The window falls just short of the early mark, however slowly the guest ran.
	window=$(tracectl show --json all.trace | jq -s '[.[] | select(.type == "mark") | .ts_ns] |
		max - min - 1e7 | floor')
	guest "tracectl dump --last ${window}ns -o last.trace"
	assert_equal "$(marks last.trace)" late
}

@test "without an LBR, --lbr is refused with the reason, and all else works" {
	guest 'tracectl start --lbr marks 2>unloaded.txt && exit 1
		insmod $TRACECORE_KO
		tracectl start --events none
		tracectl mark kept
		tracectl stop
		tracectl start --lbr 1kHz 2>refused.txt && exit 1
		tracectl status --json >status.json
		tracectl doctor >doctor.txt || true
		tracectl dump -o t.trace'
	assert_contains "$(<unloaded.txt)" "not loaded"
	assert_contains "$(<unloaded.txt)" --branches
	assert_contains "$(<refused.txt)" "offers no LBR; 'tracectl record --branches'"
	assert_contains "$(<doctor.txt)" "offers no LBR"
	assert_equal "$(jq -c .lbr status.json)" '{"kind":"none","depth":0,"simulated":false}'
	assert_equal "$(marks t.trace)" kept
}
