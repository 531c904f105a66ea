#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

setup() {
	common_setup
	server_trace
}

names() {
	tracectl report server.trace --json "$@" | jq -r '[.functions[].name] | join(" ")'
}

@test "report prints a table" {
	diff -u - <(tracectl report server.trace --top 2) <<'EOF'
    TOTAL     SELF       COUNT      MIN     MEAN      P50      P99      MAX  LAYER    NAME
  3.00 ms  1.00 ms           1        -        -        -        -        -  user     main [1 flagged]
  2.00 ms   500 us           2   500 ns  1.00 ms   500 ns  2.00 ms  2.00 ms  user     handle

flagged: not seen whole, so counted in TOTAL, SELF and COUNT only.
EOF
}

@test "report --json has the promised fields" {
	tracectl report server.trace --json | assert_json '.functions[1] == {name: "handle",
		layer: "user", count: 2, total_ns: 2000500, self_ns: 500100, min_ns: 500,
		mean_ns: 1000250, p50_ns: 500, p99_ns: 2000000, max_ns: 2000000, flagged: 0,
		recursive: false}'
}

@test "report sorts and filters" {
	assert_equal "$(names)" 'main handle read vfs_read flush sync read parse'
	assert_equal "$(names --sort SELF --top 2)" 'vfs_read main'
	assert_equal "$(names --sort count --top 1)" 'handle'
	assert_equal "$(names --sort name --tid 101)" 'flush read sync'
	assert_equal "$(names --thread server --name '*read')" 'read vfs_read'
	assert_equal "$(names --from 2.5ms)" 'main handle'
	assert_contains "$(names --name nothing 2>&1)" "no call matches 'nothing'"
}

@test "flagged calls count, and stay out of percentiles" {
	lossy_trace
	tracectl report lossy.trace --json --name work |
		assert_json '.functions[0] | [.count, .flagged, .p99_ns, .max_ns] == [2, 1, 100, 100]'
	tracectl report lossy.trace --json --name outer | assert_json '.functions[0].p50_ns == null'
}

@test "report says when its figures are partial" {
	lossy_trace
	run --separate-stderr tracectl report server.trace
	assert_equal "$stderr" ''
	run --separate-stderr tracectl report server.trace --threshold 1us
	assert_contains "$stderr" 'figures describe the kept calls only'
	run --separate-stderr tracectl report lossy.trace
	assert_contains "$stderr" 'overwritten'
	assert_contains "$stderr" 'dropped'
}

@test "recursion is labelled, and overlap between threads is not recursion" {
	make_trace server.trace <<-EOF
		thread 1 1 a
		10 enter g
		20 enter f
		30 enter f
		40 exit f
		60 exit f
		70 exit g
		thread 1 2 b
		35 enter g
		45 enter f
		50 exit f
		55 exit g
	EOF
	tracectl report server.trace --json --sort name | assert_json '.functions |
		map([.recursive, .total_ns, .self_ns]) == [[true, 45, 45], [false, 80, 35]]'
	assert_contains "$(tracectl report server.trace)" 'f [recursive]'
}

@test "recursive time counts once, with half-seen calls and in a window too" {
	make_trace server.trace <<-EOF
		thread 1 1 a
		100 enter f
		110 exit f
		120 enter g
		130 enter f
		140 exit f
		150 exit g
		160 exit f
		200 enter f
		210 enter f
		220 exit f
		230 enter f
		250 exit f
		300 exit f
	EOF
	tracectl report server.trace --json --name f | assert_json '.functions[0].total_ns == 160'
	tracectl report server.trace --json --name f --from 140ns |
		assert_json '.functions[0] | [.count, .total_ns] == [2, 100]'
}

@test "percentiles of more durations than a table holds equal sort's" {
	awk 'BEGIN {
		print "thread 1 1 t"
		for (i = 1; i <= 100000; i++) {
			duration = 1000 + i * 7919 % 1000003 * 97
			printf "%.0f enter f\n%.0f exit f\n", now + 1, now + 1 + duration
			now += 1 + duration
			print duration >"durations"
		}
	}' | make_trace wide.trace
	assert_equal "$(tracectl report wide.trace --json | jq '.functions[0] | .p50_ns, .p99_ns')" \
		"$(sort -n durations | sed -n '50000p; 99000p')"
}

@test "hostile names stay text in report" {
	hostile_trace
	tracectl report hostile.trace | assert_tamed
	tracectl report --json hostile.trace | assert_hostile_json '.[0].functions[0].name'
}
