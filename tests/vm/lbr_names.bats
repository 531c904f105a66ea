#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# The branches of a plain program that has ended keep their names, in every kind of trace.

load guest
load lbr

setup_file() {
	build_simulated
}

# Prints the distinct names and files of the program's branches in a trace. The model also gives
# them during the exec, before anything is mapped.
places() {
	tracectl show --json "$1" | jq -r 'select(.type == "branches" and .comm == "known").entries[] |
		.from_place // empty | "\(.function) \(.binary)"' | sort -u
}

@test "dumps, firings and streams name an ended program's branches, and count them" {
	local file

	cc -O1 -g -no-pie -o known "$TOP/tests/hardware/known_branches.c"
	./known >cycle
	guest "insmod $SIMULATED_KO part=skylake"'
		run="while read -r edge; do echo \$edge >/sys/module/tracecore/parameters/feed; done <cycle
			./known 3000000"
		tracectl record --events none --buffer 1M --lbr 200Hz -o record.trace -- sh -c "$run" 2>said
		tracectl start --events none --buffer 1M --lbr 200Hz --stream stream.trace \
			--trigger mark:fire -o fired.trace
		sh -c "$run"
		tracectl dump -o live.trace
		tracectl mark fire
		tracectl stop
		tracectl dump -o stopped.trace
		rmmod tracecore'
	for file in record stream live fired.1 stopped; do
		assert_equal "$file $(places "$file.trace")" "$file go_round $PWD/known"
	done
	[[ $(<said) != *'not instrumented'* ]]
	tracectl profile record.trace --binary known --format counts -o counts.txt
	assert_equal "$(grep -c -- '->' counts.txt)" "$(wc -l <cycle)"
}
