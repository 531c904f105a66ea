# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What recording costs a Python script.
# shellcheck source=tests/bench/common.bash
. tests/bench/common.bash

python=/usr/bin/python3.11

# Call tracing, beside cProfile.
compare_calls() {
	local script=("$python" "$sources/python_calls.py" "$1") run threshold plain profiled

	for ((run = 0; run < ${BENCH_RUNS:-5}; run++)); do
		"${script[@]}" >>"$1-plain.seconds"
		"${script[@]}" cProfile >>"$1-cProfile.seconds"
		for threshold in 0 1; do
			quietly tracectl record --python --threshold ${threshold}us --buffer 4M \
				-o tracecore.out -- "${script[@]}" >>"$1-$threshold.seconds"
			at_least events "$(tracecore_events '.kept + .rewound + .overwritten')" 100000
		done
	done
	plain=$(seconds "$1-plain")
	profiled=$(ratio "$(seconds "$1-cProfile")" "$plain")
	for threshold in 0 1; do
		target "$1: slowdown at threshold ${threshold}us, against cProfile's" \
			"$(ratio "$(seconds "$1-$threshold")" "$plain")" '<=' "$profiled"
	done
}

for workload in calls unparse diff; do
	compare_calls $workload
done
finish
