#!/bin/bash
# SPDX-License-Identifier: MIT
#
# What --branches costs Duktape. A stopped thread uses no CPU, so the figure is the least elapsed
# time of runs that take turns, measured inside the recording. It needs an idle machine.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-15}
rounds=${BENCH_ROUNDS:-200}

# elapsed NAME [RECORDER...]
elapsed() {
	# shellcheck disable=SC2016
	quietly "${@:2}" bash -c 'TIMEFORMAT=%3R; { time "$@" >result; } 2>>"$0"' "$1.seconds" \
		./plain-clang-19 "$sources/interpreter.js" work "$rounds"
}

build_interpreter plain clang-19
for ((run = 0; run < runs; run++)); do
	elapsed plain
	elapsed fast tracectl record --branches --branch-rate 1kHz -o tracecore.out --
	elapsed default tracectl record --branches -o tracecore.out --
done
stacks=$(tracecore_events .kept)
at_least stacks "$stacks" 100

echo "plain: $(seconds plain) s; at 1kHz, over plain: $(ratio "$(seconds fast)" "$(seconds plain)")"
echo "stacks a second at the default rate: $(ratio "$stacks" "$(tail -n 1 default.seconds)")"
target "--branches at the default rate, over plain" \
	"$(ratio "$(seconds default)" "$(seconds plain)")" '<=' 1.10
finish
