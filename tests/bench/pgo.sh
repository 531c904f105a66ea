#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Duktape rebuilt with a profile from --branches, beside plain -O2 and clang's instrumented PGO.
# The builds take turns. A figure is the first percentile of a round's CPU time.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-30}
training_rounds=${BENCH_ROUNDS:-3000}
work=("$sources/interpreter.js" work)
profiling=(-g -fdebug-info-for-profiling -funique-internal-linkage-names)

# build NAME FLAG...
build() {
	echo "compiling Duktape: $1" >&2
	clang-19 -O2 -I"$duktape" "${@:2}" -o "$1" "$sources/interpreter.c" "$duktape/duktape.c" -lm
}

round_us() {
	percentile 1 "$1.times"
}

speed_up() {
	ratio "$(round_us plain)" "$(round_us "$1")"
}

build plain "${profiling[@]}"
quietly tracectl record --branches --branch-rate 1kHz -o tracecore.out -- \
	./plain "${work[@]}" "$training_rounds" >result
quietly tracectl profile tracecore.out --binary plain -o sampled.prof
build sampled "${profiling[@]}" -fprofile-sample-use=sampled.prof

build counting -fprofile-generate
LLVM_PROFILE_FILE=counts.profraw ./counting "${work[@]}" 100 >result
llvm-profdata-19 merge -o counts.profdata counts.profraw
build instrumented -fprofile-use=counts.profdata

for ((run = 0; run < runs; run++)); do
	for name in plain sampled instrumented; do
		"./$name" "${work[@]}" 30 >result
		[[ $(cut -d' ' -f2 result | sort -u) == 987,511,430,61 ]] || die "$name printed $(<result)"
		cat result >>"$name.times"
	done
done

echo "stacks in the profile: $(tracecore_events .kept)"
for name in plain sampled instrumented; do
	printf '%-14s %6s us a round, speed-up %s\n' "$name" "$(round_us $name)" "$(speed_up $name)"
done
gain=$(($(round_us plain) - $(round_us instrumented)))
at_least "microseconds that instrumented PGO saves" "$gain" 1
target "time saved by --branches, over that by instrumented PGO" \
	"$(ratio $(($(round_us plain) - $(round_us sampled))) "$gain")" '>=' 0.80
finish
