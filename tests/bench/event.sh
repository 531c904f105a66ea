#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The cost of an event, in bare rdtsc, under tracecore, uftrace and XRay's flight recorder. The
# set-ups take turns, and each keeps its best run.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-7}
setups=({tracecore,uftrace}-{gcc,clang-19} xray-clang-19)
declare -A threshold_us=([kept]=0 [rewound]=5)

# verify TRACER MODE CALLS. A call that an interrupt stretched is rightly kept.
verify() {
	case $1-$2 in
	tracecore-kept) at_least "events kept" "$(tracecore_events '.kept + .overwritten')" $((2 * $3)) ;;
	tracecore-rewound) at_least "events rewound" "$(tracecore_events .rewound)" $((2 * $3 * 99 / 100)) ;;
	uftrace-kept) at_least "uftrace's calls" "$(uftrace_calls leaf)" "$3" ;;
	uftrace-rewound) at_least "uftrace's batches" "$(uftrace_calls call_batch)" 50 ;;
	xray-kept) at_least "XRay's calls" "$(xray_calls)" 200000 ;;
	xray-rewound) at_least "XRay's calls" "$(xray_calls)" 100 ;;
	esac
}

# With a trigger on the benchmark's caller.
under_triggered() {
	quietly tracectl record --threshold "$1us" --buffer 4M --trigger 'call_batch>10s' \
		-o tracecore.out -- "${@:2}"
}

# cost SETUP MODE
cost() {
	if [[ -f $1.$2 ]]; then
		ratio "$(percentile 0 "$1.$2")" "$rdtsc_ns"
	else
		echo -
	fi
}

for setup in "${setups[@]}"; do
	link_program "${setup%%-*}" "${setup#*-}" "$setup" "$sources/event.c"
done

for ((run = 0; run < runs; run++)); do
	for mode in kept rewound; do
		for setup in "${setups[@]}"; do
			"under_${setup%%-*}" "${threshold_us[$mode]}" "./$setup" >result
			read -r event_ns rdtsc_ns calls <result
			echo "$event_ns" >>"$setup.$mode"
			echo "$rdtsc_ns" >>rdtsc
			((run)) || verify "${setup%%-*}" $mode "$calls"
		done
		under_triggered "${threshold_us[$mode]}" ./tracecore-gcc >result
		read -r event_ns _ calls <result
		echo "$event_ns" >>"triggered.$mode"
		((run)) || verify tracecore $mode "$calls"
	done
done

rdtsc_ns=$(percentile 0 rdtsc)
echo "An event (half a call of an empty function), in bare rdtsc of $rdtsc_ns ns"
printf '%-9s %-8s %9s %8s %9s\n' compiler mode tracecore uftrace 'XRay FDR'
for compiler in gcc clang-19; do
	for mode in kept rewound; do
		printf '%-9s %-8s %9s %8s %9s\n' $compiler $mode "$(cost tracecore-$compiler $mode)" \
			"$(cost uftrace-$compiler $mode)" "$(cost xray-$compiler $mode)"
	done
done
for compiler in gcc clang-19; do
	for mode in kept rewound; do
		target "$compiler, $mode: rdtsc an event" "$(cost tracecore-$compiler $mode)" '<=' 1.35
	done
done
for mode in kept rewound; do
	target "gcc, $mode, a trigger on another function" "$(cost triggered $mode)" '<=' 1.35
done
finish
