#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# --stream of the kernel's rings.

# Usual kernel: 6.1

load guest

ALL='.kept + .rewound + .overwritten + .dropped'

# sum EXPRESSION FILE...
sum() {
	local file
	for file in "${@:2}"; do tracectl info --json "$file" | jq ".events | $1"; done | jq -s add
}

# How many calls of getuid the thread "known" began.
calls() {
	local file
	for file in "$@"; do tracectl show --json --thread known "$file" 2>/dev/null; done |
		grep '"getuid"' | grep -c '"start": *"enter"'
}

# 2.4 MB of records on a CPU that comes online late, through rings of 128K.
stream_known_calls() {
	guest "$2"'
		echo 0 >/sys/devices/system/cpu/cpu1/online
		tracectl start --source '"$1"' --events sched,syscall --threshold 0 --buffer 128K \
			--stream s.trace --stream-size 256K
		echo 1 >/sys/devices/system/cpu/cpu1/online
		sleep 0.6
		taskset 2 known_calls many 150000
		tracectl stop
		tracectl dump -o t.trace'
	local parts=(s.*trace) lost found
	lost=$(sum .overwritten "${parts[@]}")
	found=$(calls "${parts[@]}")
	echo "${#parts[@]} parts, $found calls, $lost events lost"
	# The rings' own totals.
	assert_equal "$(sum "$ALL" "${parts[@]}")" "$(sum "$ALL" t.trace)"
	((found <= 150000 && found + lost >= 150000 && found > $(calls t.trace)))
	assert_equal "$(tracectl info --json "${parts[-1]}" | jq -r .source)" "$1"
}

@test "a stream has the module's events or counts them, and lets go of the module" {
	stream_known_calls module 'insmod $TRACECORE_KO'
	guest 'mkdir /tmp/small; mount -t tmpfs -o size=64k small /tmp/small
		trap "umount /tmp/small; rmdir /tmp/small" EXIT
		tracectl start --events syscall --threshold 0 --stream /tmp/small/full.trace
		known_calls many 50000
		tracectl stop 2>stop.txt
		cp /tmp/small/full.trace .
		rmmod tracecore'
	assert_contains "$(<stop.txt)" 'No space left on device'
	(($(calls full.trace) > 0))
}

@test "a stream has BPF's events or counts them" {
	stream_known_calls bpf :
}
