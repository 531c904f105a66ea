# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What type feedback costs a Python script.
# shellcheck source=tests/bench/common.bash
. tests/bench/common.bash

slowdown() {
	local script=(/usr/bin/python3.11 "$sources/python_calls.py" "$1") run

	for ((run = 0; run < ${BENCH_RUNS:-9}; run++)); do
		"${script[@]}" >>"$1-plain.seconds"
		quietly tracectl feedback record -o "$1.feedback" -- "${script[@]}" >>"$1.seconds"
	done
	at_least observations \
		"$(tracectl feedback report --json "$1.feedback" | jq '[.sites[].count] | add')" 1000000
	ratio "$(seconds "$1")" "$(seconds "$1-plain")"
}

for workload in unparse diff tokens pretty; do
	figure=$(slowdown $workload)
	target "$workload: slowdown under feedback" "$figure" '<=' 5
done
figure=$(slowdown calls)
echo "  Recursive Fibonacci, which is nothing but sites: $figure"
finish
