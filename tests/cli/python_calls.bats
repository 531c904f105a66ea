#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `tracectl record --python`, on scripts whose calls are known.

load helpers

# trace SCENARIO [OPTION]...
trace() {
	tracectl record --python --threshold 0 -o t.trace "${@:2}" -- \
		"$PYTHON" "$TOP/tests/python/known_calls.py" "$1"
}

count() {
	tracectl report --json t.trace | jq --arg name "$1" \
		'[.functions[] | select(.name == $name).count] | add'
}

# Each call below the first of NAME, as DEPTH:NAME and how it ended if not by a return.
calls_below() {
	tracectl show --json t.trace | jq -sr --arg name "$1" '
		map(select(.type == "call")) | (map(.name) | index($name)) as $at | .[$at] as $top
		| .[$at + 1:] | .[:map(.depth <= $top.depth) | index(true)]
		| map("\(.depth - $top.depth):\(.name)\(if .end == "return" then "" else "!" + .end end)")
		| join(" ")'
}

# The numbers of calls of leaf in each thread, in rising order.
leaves() {
	tracectl show --json t.trace | jq -sc 'map(select(.name == "leaf")) | group_by(.tid) |
		map(length) | sort'
}

@test "calls nest through exceptions, generators and coroutines" {
	trace shapes
	local want=(
		1:branch 2:leaf 2:leaf
		'1:middle!unwound' '2:thrower!unwound' 1:leaf
		1:numbers 1:numbers 2:leaf 1:numbers
		1:outer 2:inner 3:Pause.__await__
		'1:shapes.<locals>.<lambda>!unwound' 2:outer 3:inner 4:Pause.__await__ 4:leaf
	)
	assert_equal "$(calls_below shapes)" "${want[*]}"
}

@test "every function of a library has the count that cProfile gives it" {
	"$PYTHON" "$TOP/tests/python/known_calls.py" profiled | sort >want
	trace library
	tracectl report --json t.trace | jq -r '.functions[] | "\(.name) \(.count)"' | sort >got
	(($(wc -l <want) > 50))
	assert_equal "$(comm -23 want got)" ''
}

@test "a script's own profiler sees what it does without us" {
	"$PYTHON" "$TOP/tests/python/known_calls.py" profiled | sort >want
	assert_equal "$(trace profiled | sort)" "$(<want)"
	assert_equal "$(count library)" 1
}

@test "__getitem__ is still seen once its caller is hot" {
	trace subscripts
	assert_equal "$(count Table.__getitem__)" 1000
}

@test "threads are traced whether threading, _thread or C made them" {
	trace threads
	assert_equal "$(leaves)" '[10,20,30]'
}

@test "children are traced through fork, multiprocessing, subprocess and exec" {
	trace children
	assert_equal "$(leaves)" '[2,4,8,16,33]'
}

@test "recursion deeper than the C stack holds runs, and is traced" {
	assert_equal "$(trace deep)" $'60000 60000\n60000'
	tracectl check t.trace 'count(descend) == 180003'
	assert_equal "$(tracectl info --json t.trace | jq .flagged_calls)" 0
}

@test "more functions than spans have names for are all named" {
	trace many
	assert_equal "$(tracectl report --json t.trace |
		jq '[.functions[] | select(.name | test("^f[0-9]+$"))] | length')" 6000
}

@test "a trigger and why find a function by its name" {
	trace requests --trigger 'handle>150ms'
	assert_equal "$(tracectl why --json t.1.trace handle | jq '.call.dur_ns >= 2e8')" true
}

@test "--user-fn and --skip choose among a script's functions" {
	trace shapes --user-fn shapes --user-fn '*e*r*' --user-fn leaf --skip 'numbers' --skip '*.*'
	assert_equal "$(calls_below shapes)" \
		'1:leaf 1:leaf 1:thrower!unwound 1:leaf 1:leaf 1:outer 2:inner 1:outer 2:inner 3:leaf'
}

@test "an instrumented library's functions nest with the script's" {
	echo 'int relay(int (*back)(void)) { return back() + 1; }' >relay.c
	tracectl cc gcc -O2 -shared -fPIC -o relay.so relay.c
	tracectl record --python --threshold 0 -o t.trace -- "$PYTHON" -c 'if True:
		import ctypes
		relay = ctypes.CDLL("./relay.so").relay
		back = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 1)
		def forth(): relay(back), relay(back)
		forth()'
	assert_equal "$(calls_below forth)" '1:relay 2:<lambda> 1:relay 2:<lambda>'
}

@test "without --python, the message names it" {
	run tracectl record -o t.trace -- "$PYTHON" -c pass
	assert_status 1
	assert_contains "$output" 'add --python'
}
