#!/bin/bash
# SPDX-License-Identifier: MIT
#
# What --branches costs Duktape. A stopped thread uses no CPU, so this takes elapsed time, measured
# inside the recording. A machine's pace drifts, so a figure is the median of neighbouring runs'
# ratios. It needs an idle machine.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-21}
rounds=${BENCH_ROUNDS:-200}

# elapsed NAME [RECORDER...]
elapsed() {
	# shellcheck disable=SC2016
	quietly "${@:2}" bash -c 'TIMEFORMAT=%3R; { time "$@" >result; } 2>>"$0"' "$1.seconds" \
		./plain-clang-19 "$sources/interpreter.js" work "$rounds"
}

over_plain() {
	paste "$1.seconds" plain.seconds | awk '{ printf "%.3f\n", $1 / $2 }' >ratios
	percentile 50 ratios
}

build_interpreter plain clang-19
for ((run = 0; run < runs; run++)); do
	elapsed fast tracectl record --branches --branch-rate 1kHz -o tracecore.out --
	elapsed plain
	elapsed default tracectl record --branches -o tracecore.out --
done
stacks=$(tracecore_events .kept)
at_least stacks "$stacks" 100

echo "plain: $(seconds plain) s; at 1kHz, over plain: $(over_plain fast)"
echo "stacks a second at the default rate: $(ratio "$stacks" "$(tail -n 1 default.seconds)")"
target "--branches at the default rate, over plain" "$(over_plain default)" '<=' 1.10
finish
