#!/bin/bash
# SPDX-License-Identifier: MIT
#
# `tracectl export --format perfetto` beside `uftrace dump --chrome`, on 20 million events
# (BENCH_EVENTS) of the same Duktape script, and alone on a quarter of that. The exporters take
# turns, and each keeps its least CPU time. Their files take 2 GB.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-3}
wanted=${BENCH_EVENTS:-20000000}
work=("$sources/interpreter.js" work)
declare -A events bytes

# record NAME ROUNDS
record() {
	record_whole "$1.trace" ./tracecore-gcc "${work[@]}" "$2" >/dev/null
	events[$1]=$(trace_events "$1.trace")
}

# measure NAME COMMAND...
measure() {
	timed "$1" "${@:2}" >exported
	grep -q duk_js_execute_bytecode exported || die "${*:2} did not name the interpreter's loop"
	bytes[$1]=$(stat -c %s exported)
	rm exported
}

row() {
	printf '%-24s %10s %8s %8s %8s\n' "$1" "${events[$2]}" "$(seconds "$2")" \
		"$(megabytes "$2")" "$((bytes[$2] / 1000000))"
}

build_interpreter tracecore gcc
build_interpreter uftrace gcc

record one 1
record two 2
rounds=$((wanted / (events[two] - events[one]) + 1))
record whole $rounds
record quarter $((rounds / 4 + 1))
under_uftrace 0 ./uftrace-gcc "${work[@]}" $rounds >/dev/null
events[uftrace]=$((2 * $(uftrace_calls .)))
at_least "uftrace's events" "${events[uftrace]}" $((wanted * 4 / 5))

for ((run = 0; run < runs; run++)); do
	measure whole tracectl export --format perfetto whole.trace
	((events[whole] < 20001000)) || grep -q 'too much for Perfetto' messages ||
		die "the export did not warn of its size"
	measure uftrace uftrace dump --chrome -d uftrace.out
	measure quarter tracectl export --format perfetto quarter.trace
done

printf '%-24s %10s %8s %8s %8s\n' exporter events seconds 'peak MB' 'file MB'
row "uftrace dump --chrome" uftrace
row "tracectl export" whole
row "tracectl export" quarter
target "uftrace's time, over ours" "$(ratio "$(seconds uftrace)" "$(seconds whole)")" '>=' 5
target "our file's size, over uftrace's" "$(ratio "${bytes[whole]}" "${bytes[uftrace]}")" '<=' 0.9
target "four times the events: peak MB, over the short trace's" \
	"$(ratio "$(megabytes whole)" "$(megabytes quarter)")" '<=' 1.2
finish
