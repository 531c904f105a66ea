#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

setup() {
	common_setup
	server a
}

# server FILE [VARIABLE=VALUE]...: 100 requests. In each, handle takes 10 us itself and calls step1
# to step6, of 10 us each, and wait, of 100 us. pace scales all but wait, and jitter each call.
# step3 takes cost ns, and runs repeat times; in every nth request it takes stall ns more.
# For the first spell requests, each step is slowed by a ratio of its own.
server() {
	awk 'function call(name, ns) {
		printf "%.0f enter %s\n", now, name
		printf "%.0f exit %s\n", now += int(ns * (1 + jitter * (2 * rand() - 1))), name
	}
	END {
		srand(seed)
		print "thread 1 1 server"
		for (i = 1; i <= 100; i++) {
			printf "%.0f enter handle\n", now += 1000
			now += 10000 * pace
			if (extra) call(extra, 5000)
			for (step = 1; step <= 6; step++)
				for (j = 0; j < (step == 3 ? repeat : 1); j++)
					call("step" step, (step == 3 ? cost : 10000) * pace * (i <= spell ? 1 + step / 3 : 1) + (step == 3 && !(i % nth)) * stall)
			call("syscall:wait", 100000)
			printf "%.0f exit handle\n", now
			if (i == lose) printf "%.0f overwrite\n", now
		}
	}' pace=1 cost=10000 repeat=1 nth=100 seed=1 "${@:2}" /dev/null | make_trace "$1"
}

changes() {
	tracectl diff --json "$@" | jq -r '[.changes[] | "\(.name) \(.kind) \(.delta_ns)"] | join(", ")'
}

# gate STATUS LIMIT TRACE...
gate() {
	run tracectl diff --fail-above "${@:2}"
	assert_status "$1"
}

@test "diff blames the callee, and ranks by the time explained" {
	server b cost=12000 extra=log
	diff -u - <(tracectl diff a b --fail-above 10%) <<'EOF'
 EXPLAINS  CHANGE             BY    CALLS A    CALLS B   SELF A   SELF B  LAYER    NAME
  +500 us  new                 -          0        100        -  5.00 us  user     log
  +200 us  slower           +20%        100        100  10.0 us  12.0 us  user     step3 [above the limit]

traced time: 17.0 ms in A, 17.7 ms in B.
verdict: fail
EOF
	assert_equal "$(changes b a)" 'log gone -500000, step3 faster -200000'
	assert_equal "$(changes a b --top 1)" 'log new 500000'
	assert_equal "$(changes a b --name 'step*')" 'step3 slower 200000'
	tracectl diff a b --json | assert_json '.changes[1] == {name: "step3", layer: "user",
		kind: "slower", delta_ns: 200000, percent: 20, before: {count: 100, call_ns: 10000},
		after: {count: 100, call_ns: 12000}} and .verdict == null'
}

@test "diff splits a change into count and cost, and keeps layers apart" {
	server b repeat=3 cost=15000
	assert_equal "$(changes a b)" 'step3 more-frequent 2000000, step3 slower 1500000'
	assert_equal "$(changes b a)" 'step3 less-frequent -3000000, step3 faster -500000'
	server b extra=kernel:step3
	assert_equal "$(changes a b)" 'step3 new 500000'
}

@test "--fail-above takes a share or a time, and ignores gains" {
	server b cost=12000
	gate 1 '19 %' a b
	gate 0 20% a b
	gate 1 199us a b
	gate 0 0.2MS a b
	gate 0 0 b a
	tracectl diff a b
}

@test "jitter is no change, and hides none" {
	for seed in 1 2 3 4; do
		server a jitter=0.3 seed=$seed
		server b jitter=0.3 seed=1$seed
		assert_equal "$(changes a b)" ''
		server b jitter=0.3 seed=2$seed cost=13000
		tracectl diff a b --json | assert_json '[.changes[].name] == ["step3"]'
	done
}

@test "drift is discounted, and does not make a steady wait look changed" {
	server b pace=1.3
	assert_equal "$(changes a b)$(changes b a)" ''
	gate 0 10% a b
	assert_contains "$output" 'across the board: 30% slower, which may be the machine'
	server b pace=0.7 cost=12000
	assert_equal "$(changes a b)" 'step3 slower 140000'
}

@test "drift is a change when it is twofold, or the same in three runs" {
	server b pace=2
	gate 1 10% a b
	server b pace=1.3
	gate 1 10% a a a --vs b b b
	assert_contains "$output" 'across the board: 30% slower, which is more than noise'
	server c pace=1.6
	gate 0 10% a a c --vs a b c
}

@test "a slow spell that hits functions unevenly is no change, and hides none" {
	server b spell=70
	assert_equal "$(changes a b)" ''
	server b spell=70 cost=12000
	assert_equal "$(changes a b)" 'step3 slower 200000'
}

@test "one stall is noise, and a slow tail is a change" {
	server b stall=4000000
	assert_equal "$(changes a b)" ''
	server b repeat=10
	server c repeat=10 nth=20 stall=100000
	assert_equal "$(changes b c)" 'step3 slower 5000000'
}

@test "a long stall is inconclusive until it repeats" {
	server b stall=100000000
	gate 3 10% a b
	assert_contains "$output" 'step3 [unsure]'
	gate 1 10% a a a --vs b b b
	gate 0 10% a a a --vs a b a
}

@test "variation between runs is noise" {
	server b cost=13000
	server c cost=16000
	assert_equal "$(changes a b c --vs b c c)" ''
	assert_equal "$(changes a a --top 9 a --vs c --top 9 c)" 'step3 slower 600000'
}

@test "a call that crosses the threshold counts as its caller's time" {
	server a cost=900 repeat=5
	server b cost=1010 repeat=5
	tracectl diff a b --threshold 1us --json | assert_json '.changes == [] and .folded == 1'
	server b cost=1900 repeat=5
	assert_equal "$(changes a b --threshold 1us)" 'handle slower 500000'
}

@test "traces are compared at the greater threshold" {
	echo 'int main(void) { return 0; }' >empty.c
	tracectl cc gcc -o empty empty.c
	tracectl record --threshold 2us -o b -- ./empty
	run --separate-stderr tracectl diff a b --json --fail-above 1s
	assert_status 3
	assert_contains "$stderr" 'all are compared at 2.00 us'
	assert_json '.threshold_ns == 2000 and .compared == 0' <<<"$output"
}

@test "after a loss, costs can fail but nothing can pass" {
	server b lose=50
	assert_equal "$(changes a b)" ''
	gate 3 10% a b
	assert_contains "$output" 'b lost events'
	server b lose=50 cost=15000
	gate 1 10% a b
}

@test "a cut file is not blamed on the buffer" {
	head -c -8 a >b
	gate 3 10% a b
	assert_contains "$output" 'b is incomplete'
	[[ $output != *--buffer* ]]
}

@test "a misspelt name cannot pass" {
	gate 3 10% a a --name stpe3
	assert_contains "$output" "no call matches 'stpe3'; did you mean 'step3'?"
}

@test "diff keeps names as text" {
	hostile_trace
	tracectl diff a hostile.trace | assert_tamed
	tracectl diff a hostile.trace --json | assert_hostile_json '.[0].changes[-1].name'
}

@test "diff refuses wrong usage, and names a missing file" {
	gate 2 10 a a
	assert_contains "$output" 'such as 10%'
	gate 2 10% a a a
	assert_contains "$output" 'put --vs between'
	gate 2 10% a a --vs
	gate 2 10% --vs a a
	gate 2 10% a --vs a --vs a
	gate 1 10% a absent
	assert_contains "$output" absent
}
