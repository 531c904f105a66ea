#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# `why` names each cause that tests/planted.c plants, whichever source captured the kernel.

# Usual kernel: 6.1

load guest

# expect NAME CAUSE PATH [THREAD:FUNCTION]...: the other threads come in the order of the chain.
expect() {
	local name=$1 cause=$2 path=$3 timed

	shift 3
	tracectl why --json planted.trace "handle_$name" | tee why.json
	timed=$(awk -v name="$name" '$1 == name { print $2 }' planted.txt)
	assert_equal "$name: $(jq -r .cause why.json)" "$name: $cause"
	assert_contains "$(jq -r '.path | join(" ")' why.json) " "handle_$name $path "
	# It is the planted call, since no other took even half as long by the program's own clock.
	jq -e --argjson timed "$timed" \
		'.call.dur_ns > $timed / 2 and (.time | add) == .call.dur_ns' why.json
	jq -e '. as $why | $ARGS.positional | to_entries | all(
		$why.blocked_by[.key] as $other | .value | split(":") as [$comm, $function] |
		$other.comm == $comm and any($other.path[]; . == $function))' why.json --args "$@"
}

check_causes() {
	tracectl cc gcc -O1 -pthread -D_GNU_SOURCE -o planted "$TOP/tests/planted.c"
	GUEST_TIMEOUT=300 guest 'cp planted /scratch
		'"$TOP"'/scripts/guest/slow-disk tracectl record --source '"$1"' -o planted.trace \
			/scratch/planted /scratch/file >planted.txt
		rm /scratch/planted /scratch/file'
	assert_equal "$(tracectl info --json planted.trace | jq -r .source)" "$1"

	expect sleep blocked 'back_off clock_nanosleep'
	assert_equal "$(jq -c .blocked_by why.json)" '[]'
	expect compute user checksum
	assert_equal "$(jq -c .blocked_by why.json)" '[]'
	expect fault fault touch_pages
	expect lock blocked 'look_up futex' indexer:rebuild_index
	expect chain blocked 'look_up futex' updater:append_log rotator:rotate_log
	expect preempt runnable render hog:hog_cpu
	expect pipe blocked 'receive read' producer:produce
	expect fsync blocked 'commit fsync'
	assert_contains "$(jq -r .summary why.json)" I/O
}

@test "why names eight planted causes through the module" {
	guest 'insmod $TRACECORE_KO'
	check_causes module
}

@test "why names eight planted causes through BPF" {
	check_causes bpf
}
