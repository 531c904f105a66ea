#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# `why` without the kernel: which call it takes, its path, and what it says it cannot know.

load helpers
load traces
load ../subject

# request START PARSE QUERY: a call of handle whose two callees take that long.
request() {
	printf '%s\n' "$1 enter handle" "$1 enter parse" "$(($1 + $2)) exit parse" \
		"$(($1 + $2)) enter query" "$(($1 + $2)) enter syscall:read" \
		"$(($1 + $2 + $3)) exit syscall:read" "$(($1 + $2 + $3)) exit query" \
		"$(($1 + $2 + $3 + 10)) exit handle"
}

# parse is always the longest callee, but query is the one that grows.
requests_trace() {
	{
		printf '%s\n' 'thread 1 1 server' '0 enter main'
		request 10000 5000 100
		request 20000 5000 120
		request 30000 5200 4000
		request 40000 5000 110
		request 50000 5000 900
		echo '9000000 exit main'
		echo 'thread 1 2 other'
		request 60000 5000 105
		request 70000 5000 500
		for wait in 100000:100100 200000:200100 300000:8000000; do
			printf '%s\n' "${wait%:*} enter next" "${wait%:*} enter syscall:epoll_wait" \
				"${wait#*:} exit syscall:epoll_wait" "${wait#*:} exit next"
		done
	} | make_trace t.trace
}

start_of() {
	tracectl why --json t.trace "$@" | jq .call.start_ns
}

@test "the path follows what grew, not what is largest" {
	requests_trace
	tracectl why --json t.trace handle | assert_json '
		(.call | [.name, .tid, .start_ns, .dur_ns]) == ["handle", 1, 30000, 9210] and
		.path == ["handle", "query", "read"] and .typical.dur_ns == 5130 and .calls == 7'
	run tracectl why t.trace handle
	assert_contains "${lines[0]}" \
		'handle took 9.21 us, typically 5.13 us: spent 4.00 us in query > read'
}

@test "options choose another call" {
	requests_trace
	assert_equal "$(start_of 'user:hand*')" 30000
	assert_equal "$(start_of handle --nth 2)" 50000
	assert_equal "$(start_of handle --tid 2)" 70000
	assert_equal "$(start_of handle --at @41us)" 40000
	run tracectl why t.trace handle --nth 8
	assert_status 1
	assert_contains "$output" 'only 7 calls match'
	run tracectl why t.trace handle --nth 0
	assert_status 2
}

@test "without a name it passes over main and waits for work" {
	requests_trace
	tracectl why --json t.trace | assert_json '.call.name == "query" and .call.dur_ns == 4000'
}

@test "a call with nothing to compare it with says so" {
	requests_trace
	tracectl why --json t.trace main | assert_json '.typical == null and
		any(.notes[]; contains("no other whole call"))'
	tracectl why --json t.trace handle --threshold 8us | assert_json '.typical == null and
		.path == ["handle"] and any(.notes[]; contains("were rewound"))'
}

@test "a call that was not seen whole is explained as far as it was" {
	lossy_trace
	tracectl why --json lossy.trace outer | assert_json '.call.flagged and
		(.time | add) == .call.dur_ns and (.summary | contains("at least"))'
	tracectl why --json lossy.trace work | assert_json '.call.dur_ns == 100 and
		any(.notes[]; contains("took at least 5.00 us"))'
}

@test "the middle of a long path is left to the JSON" {
	{
		echo 'thread 1 1 deep'
		seq 100 | sed 's/.*/& enter f&/'
		for level in $(seq 100 -1 1); do echo "$((9000 - level)) exit f$level"; done
	} | make_trace t.trace
	run tracectl why t.trace f1
	assert_contains "$output" '[68 more steps'
	tracectl why --json t.trace f1 | assert_json '(.path | length) == 100'
}

@test "an unknown name fails, with the nearest" {
	requests_trace
	run --separate-stderr tracectl why t.trace handel
	assert_status 1
	assert_equal "$output" ''
	assert_contains "$stderr" "did you mean 'handle'"
}

@test "names stay text" {
	hostile_trace
	tracectl why hostile.trace | assert_tamed
	tracectl why --json hostile.trace | assert_hostile_json '.[0].path[0]'
}

@test "a real capture without kernel events has a path, and all its time is unknown" {
	tracectl record --threshold 0 -o t.trace "$SUBJECT" work 1000
	tracectl why --json t.trace main | assert_json '.cause == "unknown" and
		.call.dur_ns > 0 and .time.unknown_ns == .call.dur_ns and
		(.time | add) == .call.dur_ns and .path[0] == "main" and .blocked_by == []'
	run tracectl why t.trace work
	assert_contains "$output" 'the trace has no kernel events'
	assert_contains "$output" '--events sched,syscall,irq,fault'
}
