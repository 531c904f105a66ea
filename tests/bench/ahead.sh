#!/bin/bash
# SPDX-License-Identifier: MIT
#
# How far the run-ahead interpreter gets in Duktape, and what an instruction costs it. Each
# prediction is checked against the single-stepped program.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

figure() {
	awk -v name="$1" '$1 == name { print $2 }' result
}

build_interpreter plain gcc
"$BUILD/tests/programs/step_ahead" -w 400 -n "${BENCH_STEPS:-100000}" -- \
	./plain-gcc "$sources/interpreter.js" work 99999 >result
at_least "confirmed branches" "$(figure confirmed)" 1000
echo "nanoseconds an instruction: $(figure ns_per_instruction)"
for depth in 32 128; do
	target "share of runs that reach $depth branches" \
		"$(ratio "$(figure reached_$depth)" "$(figure runs)")" '>=' 0.9
done
finish
