#!/bin/bash
# SPDX-License-Identifier: MIT
#
# `tracectl report` beside `uftrace report`, on 20 million events of the same Duktape script, and
# alone on 200 million. The readers take turns, and each keeps its least CPU time. Recording the
# long trace takes 2 GB of memory.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-5}
work=("$sources/interpreter.js" work)
declare -A events bytes

# record NAME ROUNDS
record() {
	record_whole "$1.trace" ./tracecore-gcc "${work[@]}" "$2" >/dev/null
	events[$1]=$(trace_events "$1.trace")
	bytes[$1]=$(stat -c %s "$1.trace")
}

# measure NAME COMMAND...
measure() {
	timed "$1" "${@:2}" >report
	grep -q duk_js_execute_bytecode report || die "${*:2} did not name the interpreter's loop"
}

ns_an_event() {
	ratio "$(seconds "$1")e9" "${events[$1]}"
}

bytes_an_event() {
	ratio "${bytes[$1]}" "${events[$1]}"
}

row() {
	printf '%-16s %10s %8s %9s %8s %12s\n' "$1" "${events[$2]}" "$(seconds "$2")" \
		"$(ns_an_event "$2")" "$(megabytes "$2")" "$(bytes_an_event "$2")"
}

build_interpreter tracecore gcc
build_interpreter uftrace gcc

record one 1
record two 2
rounds=$((20000000 / (events[two] - events[one]) + 1))
record short $rounds
record long $((10 * rounds))
under_uftrace 0 ./uftrace-gcc "${work[@]}" $rounds >/dev/null
events[uftrace]=$((2 * $(uftrace_calls .)))
bytes[uftrace]=$(du -sb uftrace.out | cut -f1)
at_least "uftrace's events" "${events[uftrace]}" 16000000

for ((run = 0; run < runs; run++)); do
	measure short tracectl report short.trace
	measure uftrace uftrace report -d uftrace.out
	measure long tracectl report long.trace
done

printf '%-16s %10s %8s %9s %8s %12s\n' reader events seconds ns/event 'peak MB' bytes/event
row "uftrace report" uftrace
row "tracectl report" short
row "tracectl report" long
target "uftrace's time an event, over ours" "$(ratio "$(ns_an_event uftrace)" "$(ns_an_event short)")" '>=' 15
target "peak MB" "$(megabytes short)" '<=' 64
target "bytes an event" "$(bytes_an_event short)" '<=' 2
target "ten times the events: time an event, over the short trace's" \
	"$(ratio "$(ns_an_event long)" "$(ns_an_event short)")" '<=' 1.2
# Exact percentiles keep each distinct long duration, up to a fixed budget.
target "ten times the events: peak MB, over the short trace's" \
	"$(ratio "$(megabytes long)" "$(megabytes short)")" '<=' 2
finish
