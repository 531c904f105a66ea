#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

ERASE=$'\r\e[K'

setup() {
	common_setup
	server_trace
	export TERM=xterm TRACECORE_PROGRESS_DELAY=0 NO_COLOR=1 SHELL=/bin/bash
}

# Runs the shell command $1 on a terminal, and leaves all that the terminal got in $screen.
on_terminal() {
	screen=$(script -qec "stty -onlcr; $1" /dev/null </dev/null)
}

# Fails unless the terminal got lines of progress, then their erasure, then exactly $1.
assert_progress_then() {
	local progress=$'^(\rtracectl: [a-z ]+ [0-9]+%\e\\[K)+$' rest=${screen#*"$ERASE"}

	assert_contains "$screen" "$ERASE"
	[[ ${screen::${#screen}-${#rest}-${#ERASE}} =~ $progress ]] || fail "not progress alone: ${screen@Q}"
	assert_equal "$rest" "$1"
}

@test "each reading command erases its progress before its results" {
	"$PROGRAMS/make_trace" sched >sched.trace <<<$'ring 0\n10 task 5 a\n20 sleep 6 b\n30 yield 5 a'
	for command in {show,report,info,why,'export -f ndjson'}' server.trace' 'threads sched.trace'; do
		on_terminal "tracectl $command"
		assert_progress_then "$(eval "tracectl $command" 2>&1)"
	done
}

@test "progress stays out of results that reach the terminal by a pipe or by name" {
	awk 'BEGIN { print "thread 1 1 t"
		for (i = 1; i < 5000; i++) print i "0 enter f\n" i "5 exit f" }' | make_trace long.trace
	tracectl export long.trace -f csv -o rows
	on_terminal 'tracectl export long.trace -f csv | cat'
	assert_progress_then "$(<rows)"
	on_terminal 'tracectl export long.trace -f csv -o /dev/tty'
	assert_equal "$screen" "$(<rows)"
}

@test "an export to a file shows each stage, and a message gets a clean line" {
	for destination in '-o rows' '>rows'; do
		on_terminal "tracectl export server.trace -f csv $destination"
		assert_contains "$screen" 'reading 0%'
		assert_contains "$screen" 'writing 0%'
		assert_progress_then ''
		cmp rows <(tracectl export server.trace -f csv)
	done
	on_terminal 'tracectl show server.trace --name nothing'
	assert_progress_then "$(tracectl show server.trace --name nothing 2>&1)"
}

@test "converting another tool's file is a stage that advances" {
	require_data xray
	on_terminal "tracectl export '$SHARED_DATA/xray/threads.xray' -f csv -o rows"
	[[ $screen == *'converting 0%'*'converting '[1-9]*'reading 0%'* ]] || fail "${screen@Q}"
}

@test "a failed write is still reported" {
	on_terminal 'tracectl show server.trace >/dev/full; echo $?'
	assert_contains "$screen" "${ERASE}tracectl: cannot write the output"
	assert_equal "${screen: -1}" 1
}

@test "there is no progress before the delay, off a terminal, on a dumb one or in the background" {
	local command='tracectl export server.trace -f csv -o rows'

	for line in "TRACECORE_PROGRESS_DELAY=1h $command" "$command 2>&1 | cat" "TERM=dumb $command" \
		"set -m; $command & set +m; wait"; do
		rm -f rows
		on_terminal "$line"
		[[ -s rows && $screen != *%* ]] || fail "$line: ${screen@Q}"
	done
}
