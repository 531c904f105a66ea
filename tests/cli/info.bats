#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

@test "info describes a trace" {
	server_trace
	tracectl info server.trace --json >out
	assert_json '.events == {kept: 19, rewound: 0, overwritten: 0, dropped: 0}' <out
	assert_json '[.source, .span_ns, .calls, .marks, .problems] == ["none", 3000000, 9, 2, []]' <out
	assert_json '.threads | map([.tid, .calls]) == [[100, 6], [101, 3]]' <out
	run tracectl info server.trace
	assert_contains "$output" 'Began         2023-11-14T22:13:20Z'
	assert_contains "$output" 'Span          3.00 ms'
}

@test "info accounts for rewound and lost events" {
	server_trace
	lossy_trace
	tracectl info server.trace --threshold 1us --json |
		assert_json '[.events.kept, .events.rewound, .threshold_ns] == [15, 4, 1000]'
	tracectl info lossy.trace --json | assert_json '[.events.overwritten, .events.dropped] == [1, 6]'
}

@test "every reading command gives what is sound in a cut file, and warns" {
	local command

	server_trace
	head -c -3 server.trace >cut.trace
	for command in show report info; do
		run --separate-stderr tracectl "$command" cut.trace
		assert_status 0
		assert_contains "$output" user
		assert_contains "$stderr" 'warning: '
	done
	tracectl info cut.trace --json | assert_json '.cut and .problems != [] and .calls == 9'
}

@test "a trace without events reads as empty" {
	make_trace empty.trace </dev/null
	tracectl info empty.trace --json | assert_json '[.events.kept, .span_ns, .threads] == [0, 0, []]'
	tracectl report empty.trace --json | assert_json '.functions == []'
	assert_equal "$(tracectl show empty.trace 2>&1)" 'tracectl: the trace holds no calls'
}

@test "hostile names stay text in info" {
	hostile_trace
	tracectl info hostile.trace | assert_tamed
	tracectl info --json hostile.trace | assert_hostile_json '.[0].threads[0].comm'
}
