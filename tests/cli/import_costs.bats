#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# Other tools' files in shapes that could cost minutes or gigabytes; import_costs.py writes them.
# EVERY_READER=1 adds two that take some seconds even so.

load helpers

# A sanitizer reserves terabytes of address space, and is slower.
capped() (
	[[ ${SANITIZER-} ]] || ulimit -v 2000000 -t 15
	exec tracectl "$@"
)

# report SHAPE
report() {
	python3 "$BATS_TEST_DIRNAME/import_costs.py" "$1" "$BUILD_DIR/tests/fuzz/subject"
	run --separate-stderr capped report --json input
}

# calls SHAPE COUNT
calls() {
	report "$1"
	assert_status 0
	assert_equal "$(jq '[.functions[].count] | add + 0' <<<"$output")" "$2"
}

# refused SHAPE MESSAGE
refused() {
	report "$1"
	assert_status 1
	assert_contains "$stderr" "$2"
}

@test "packets among countless switches at one time belong to nobody" {
	report packets-and-switches
	assert_status 0
	assert_contains "$stderr" 'no known thread'
}

@test "small snapshots after a large one repeat only its end" {
	calls snapshots 2
}

@test "threads and CPUs may be many, and go back and forth across a mapping" {
	calls threads-and-mappings 6000
	if [[ ${EVERY_READER-} ]]; then
		calls threads 0
		calls cpus 120000
	fi
}

@test "a deep stack is not searched whole for each leap" {
	calls depth-and-leaps 100001
}

@test "overlapping mappings do not each name every address" {
	calls mappings-and-addresses 0
}

@test "mappings are limited before they fill the memory" {
	refused process-mappings '65536 in one process'
	refused inherited-code 'limit of 1048576 mappings'
	refused inherited-paths '512 MiB of their paths'
}

@test "repeated ids and empty objects count towards their limits" {
	refused repeated-ids '1048576 ids'
	refused json-objects 'limit of 262144 objects and arrays'
}

@test "a bundle's packets must be a regular file, or it is not even opened" {
	"$PROGRAMS/step_pt" -q bundle "$BUILD_DIR/tests/fuzz/subject" >/dev/null
	rm bundle/1000.pt
	# Opening a socket fails with another message.
	python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("bundle/1000.pt")'
	run tracectl report bundle
	assert_status 1
	assert_contains "$output" 'is not a regular file'
}
