#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Duktape's speed: plain, with tracing off, under --max-overhead, and with every function traced by
# tracecore, uftrace and XRay's flight recorder. The set-ups take turns. A figure is the first
# percentile of a round's CPU time, which leaves out the work of uftrace's writer process.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-10}
work=("$sources/interpreter.js" work)
# A round makes well over this many calls.
least_calls=50000
traced_rounds=5

# keep NAME: adds the rounds in ./result to NAME's, if the script computed what it should.
keep() {
	[[ $(cut -d' ' -f2 result | sort -u) == 987,511,430,61 ]] || die "$1 printed $(<result)"
	cat result >>"$1.times"
}

# verify TRACER THRESHOLD_US
verify() {
	local calls=$((traced_rounds * least_calls))

	case $1-$2 in
	tracecore-*) at_least events "$(tracecore_events '.kept + .rewound + .overwritten')" $((2 * calls)) ;;
	uftrace-0) at_least "uftrace's calls" "$(uftrace_calls .)" $calls ;;
	uftrace-5) at_least "uftrace's calls" "$(uftrace_calls .)" 100 ;;
	xray-0) at_least "XRay's calls" "$(xray_calls)" 200000 ;;
	xray-5) at_least "XRay's calls" "$(xray_calls)" 100 ;;
	esac
}

tracers() {
	echo tracecore uftrace
	[[ $1 == gcc ]] || echo xray
}

measure() {
	local compiler=$1 tracer us

	for _ in {1..10}; do
		"./plain-$compiler" "${work[@]}" 10 >result
		keep "plain-$compiler"
		"./tracecore-$compiler" "${work[@]}" 10 >result
		keep "off-$compiler"
	done

	# Muting takes a moment to settle, so only the last rounds count.
	quietly tracectl record --max-overhead 10% -o tracecore.out -- \
		"./tracecore-$compiler" "${work[@]}" 600 | tail -n 100 >result
	keep "limited-$compiler"
	((run)) || at_least "events under --max-overhead" "$(tracecore_events .kept)" 1200

	for us in 0 5; do
		for tracer in $(tracers "$compiler"); do
			"under_$tracer" $us "./$tracer-$compiler" "${work[@]}" $traced_rounds >result
			keep "$tracer-$us-$compiler"
			((run)) || verify "$tracer" $us
		done
	done
}

# slowdown SETUP COMPILER [BASE]
slowdown() {
	if [[ -f $1-$2.times ]]; then
		ratio "$(percentile 1 "$1-$2.times")" "$(percentile 1 "${3:-plain}-$2.times")"
	else
		echo -
	fi
}

row() {
	printf '%-36s %8s %9s\n' "$1" "$(slowdown "$2" gcc)" "$(slowdown "$2" clang-19)"
}

for compiler in gcc clang-19; do
	for tracer in plain $(tracers $compiler); do
		build_interpreter "$tracer" $compiler
	done
done
for ((run = 0; run < runs; run++)); do
	measure gcc
	measure clang-19
done

printf '%-36s %8s %9s\n' "Duktape's time, over the plain one" gcc clang-19 \
	"plain, in microseconds a round" "$(percentile 1 plain-gcc.times)" \
	"$(percentile 1 plain-clang-19.times)"
row "tracecore, tracing off" off
row "tracecore, --max-overhead 10%" limited
for us in 0 5; do
	for tracer in tracecore uftrace xray; do
		row "$tracer, threshold ${us}us" $tracer-$us
	done
done
for compiler in gcc clang-19; do
	target "$compiler: tracing off, over plain" "$(slowdown off $compiler)" '<=' 1.05
	target "$compiler: --max-overhead 10%, over plain" "$(slowdown limited $compiler)" '<=' 1.20
	for us in 0 5; do
		for peer in $(tracers $compiler); do
			[[ $peer == tracecore ]] || target "$compiler, threshold ${us}us: $peer over tracecore" \
				"$(slowdown "$peer-$us" $compiler tracecore-$us)" '>=' 2.5
		done
	done
done
finish
