#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# `record --branches`: its samples against single-stepping, and that programs do not notice it.

load helpers

setup_file() {
	export SUBJECT=$PROGRAMS/branch_subject SOURCE=$BATS_TEST_DIRNAME/../programs/branch_subject.c
}

sample() {
	tracectl record --branches --branch-rate 10kHz -o t.trace "$@"
}

samples() {
	tracectl show --json t.trace | jq -r "select(.type == \"branches\") | $1"
}

# Fails unless FILE appears within ten seconds.
await() {
	timeout 10 sh -c 'until [ -e "$0" ]; do sleep 0.02; done' "$1"
}

@test "samples are exact subsequences of the single-stepped run" {
	gcc -O2 -D_GNU_SOURCE -static -o static "$SOURCE"
	env -i "$PROGRAMS/step_lbr" -n 100000 -p 1 -d 1 -- ./static spin 3 >stepped
	sample --branch-rate 1kHz ./static spin 50000
	# Three rounds show every path through the loop, but libc's start and end vary with the run.
	samples '.entries | select(any(.to_place.function == "even")) | reverse |
		map(.from + "/" + .to) | join(" ")' >sampled
	python3 - <<-'END'
		import re
		run = " %s " % " ".join(re.findall(r"0x\w+/0x\w+", open("stepped").read()))
		stacks = [line.strip() for line in open("sampled")]
		assert len(stacks) >= 16 and len(set(stacks)) >= 8, stacks
		for stack in stacks:
		    assert " %s " % stack in run, stack
	END
}

@test "threads and children are sampled, and named by their own mappings" {
	sample --branch-rate 1kHz sh -c '"$0" threads 40000; "$0" spin 40000; exit 0' "$SUBJECT"
	(($(samples .tid | sort -u | wc -l) >= 3))
	run tracectl show t.trace
	assert_contains "$output" walk
	assert_contains "$output" even
}

@test "no wait is interrupted, and no transfer is cut short" {
	run sample sh -c '"$0" waits 1000 && "$0" transfers 40 && "$0" spin 20000' "$SUBJECT"
	assert_status 0
}

@test "no copy between files is cut short" {
	run sample sh -c '"$0" copies 100 && "$0" spin 20000' "$SUBJECT"
	assert_status 0
}

@test "a run without samples says so" {
	run tracectl record --branches --branch-rate 1Hz -o t.trace true
	assert_status 1
	assert_contains "$output" 'no branch was sampled'
}

@test "signals, job control, vfork, exec and the exit status are the program's own" {
	run sample sh -c '"$0" signals 50000 && "$0" jobs 60' "$SUBJECT"
	assert_status 0
	run sample "$SUBJECT" execs 20
	assert_status 7
	run sample sh -c '"$0" spin 20000; kill -TERM $$' "$SUBJECT"
	assert_status 143
}

@test "a program outlives the command, and the death of tracectl" {
	sample sh -c '("$0" spin 200000 && touch daemon) 3>&- & "$0" spin 20000' "$SUBJECT"
	await daemon
	TMPDIR=$PWD run sample sh -c '("$0" spin 200000 && touch orphan) & sleep 0.05; kill -KILL $PPID' "$SUBJECT"
	assert_status 137
	await orphan
}

@test "a program that is already traced runs on, and the reason is given" {
	run sample "$PROGRAMS/step_lbr" -n 8000 -p 100000 -- "$SUBJECT" spin 100
	assert_contains "$output" 'ptrace is refused'
}

@test "the oldest samples give way to --budget, and are counted" {
	sample --budget 256K "$SUBJECT" spin 200000
	tracectl info --json t.trace | jq -e '.events | .kept > 100 and .kept < 170 and .overwritten > 0'
}

@test "what --branches cannot do is refused" {
	local line

	for line in 'start --branches' 'record --branches --pid 1 true' 'record --branch-rate 1kHz true' \
		'record --branches --stream s.trace true' 'record --branches --lbr marks true' \
		'record --branches --branch-rate 0Hz true' 'record --branches --branch-rate 11kHz true'; do
		# shellcheck disable=SC2086
		run tracectl $line
		assert_status 2
		assert_contains "$output" --branch
	done
}

@test "clang optimises with the profile of a recording" {
	local flags=(-O2 -g -D_GNU_SOURCE -fdebug-info-for-profiling "$SOURCE")

	clang-19 "${flags[@]}" -o app
	tracectl record --branches --branch-rate 1kHz -o t.trace ./app spin 100000
	tracectl profile t.trace --binary app -o app.prof
	clang-19 "${flags[@]}" -fprofile-sample-use=app.prof -S -emit-llvm -o app.ll
	grep -q '"function_entry_count", i64 [1-9][0-9]' app.ll
	grep -q '^even:[1-9]' app.prof
}
