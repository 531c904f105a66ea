#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
# Stored, cut, damaged and foreign files.

load helpers

# 30 calls of request, 5us each, that spend 2us in parse. Three chunks hold ten each.
STORED=$TOP/tests/formats/version-1.trace

requests() {
	tracectl report --json "$1" | jq '.functions[] | select(.name == "request").count'
}

# The offset of the Nth chunk of blocks.
blocks_at() {
	grep -abo TCCKBLKS "$STORED" | sed -n "$1s/:.*//p"
}

# overwrite OFFSET: makes t.trace, a copy with one byte changed.
overwrite() {
	cat "$STORED" >t.trace
	printf '\125' | dd of=t.trace bs=1 seek="$1" conv=notrunc status=none
}

# refused FILE MESSAGE
refused() {
	for command in show report info; do
		run --separate-stderr timeout 20 tracectl "$command" "$1"
		assert_status 1
		assert_equal "$output" ''
		assert_contains "$stderr" "$1"
		assert_contains "$stderr" "$2"
	done
}

@test "a trace stored in format 1 opens" {
	assert_equal "$(tracectl report --json "$STORED" 2>&1 |
		jq -c '[.functions[] | [.name, .count, .total_ns, .self_ns]] | sort')" \
		'[["parse",30,60000,60000],["request",30,150000,90000]]'
}

@test "a cut trace gives its whole chunks and says that it is cut" {
	head -c $(($(blocks_at 3) + 100)) "$STORED" >t.trace
	run --separate-stderr requests t.trace
	assert_equal "$output" 20
	assert_contains "$stderr" 'cut short'
}

@test "damage to a chunk's header or body costs that chunk, and shows as a gap" {
	for inside in 0 13 200; do
		overwrite $(($(blocks_at 2) + inside))
		run --separate-stderr requests t.trace
		assert_equal "$output" 20
		assert_contains "$stderr" "byte $(blocks_at 2) is damaged"
		assert_equal "$(tracectl show --json t.trace | jq -r '.cause // empty')" damaged
	done
}

@test "what is not a trace is refused with the reason" {
	refused missing 'No such file'
	: >nothing
	refused nothing 'is empty'
	mkdir folder
	refused folder 'is a directory'
	mkfifo fifo
	refused fifo 'is a pipe'
	refused /dev/zero 'device'
	echo 'some notes' >notes
	refused notes 'not a tracecore trace'
	refused "$BUILD_DIR/bin/tracectl" 'not a tracecore trace'
	head -c 40 "$STORED" >stub
	refused stub 'cut short'
	overwrite 8
	refused t.trace 'upgrade tracecore'
}
