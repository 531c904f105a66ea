#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Whether `tracectl diff` tells change from noise, in runs of Duktape. A second build has one
# function that takes 20% longer.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

pairs=${BENCH_RUNS:-20}
planted=duk__regexp_match_helper
# None of these is called by the planted function, so all its time is its own.
chosen=(--threshold 0 --user-fn "$planted" --user-fn 'duk_bi_*' --user-fn 'duk_js_[ce]*'
	--user-fn 'duk_hobject_[dh]*' --user-fn 'duk__handle_*')

# build NAME PERCENT. Both builds read the clock, so that they differ by the stretch alone.
build() {
	sed "/^DUK_LOCAL void $planted(.*{\$/a STRETCH_THIS_CALL;" "$duktape/duktape.c" >"$1.c"
	grep -q STRETCH_THIS_CALL "$1.c" || die "Duktape has no $planted"
	link_program tracecore gcc "$1" -I"$duktape" -DSTRETCH_PERCENT="$2" \
		-include "$sources/stretch.h" "$1.c" "$sources/interpreter.c" -lm
}

# record PROGRAM TRACE OPTION...
record() {
	quietly tracectl record --buffer 256M -o "$2" "${@:3}" -- \
		"./$1" "$sources/interpreter.js" work "$rounds" >/dev/null
}

# holds FILTER A B: whether a jq filter is true of a comparison.
holds() {
	quietly tracectl diff --json "${@:2}" >result
	jq -e '.compared >= 10 and (.lossy | not)' result >/dev/null || die "too little was recorded"
	jq -e "$1" result >/dev/null && return
	jq -c '.changes[]' result >&2
	return 1
}

# quiet_pairs OPTION...: in how many pairs of unchanged runs nothing is reported.
quiet_pairs() {
	local quiet=0 pair

	for ((pair = 0; pair < pairs; pair++)); do
		record base a.trace "$@"
		record base b.trace "$@"
		! holds '.changes == [] and (.drift.real | not)' a.trace b.trace || ((++quiet))
	done
	echo "$quiet"
}

build base 0
build slower 20
found=0 found_by_three=0 rounds=40
only_planted="[.changes[] | [.name, .kind]] == [[\"$planted\", \"slower\"]]"
for ((pair = 0; pair < pairs; pair++)); do
	for run in 1 2 3; do
		record base a$run.trace "${chosen[@]}"
		record slower b$run.trace "${chosen[@]}"
	done
	! holds "$only_planted" a1.trace b1.trace || ((++found))
	holds "$only_planted" a[123].trace --vs b[123].trace || continue
	((++found_by_three))
	jq '.changes[0].percent' result >>sizes
done
quiet_chosen=$(quiet_pairs "${chosen[@]}")
rounds=15
quiet_whole=$(quiet_pairs --threshold 0)
quiet_default=$(quiet_pairs)

most=$((pairs - pairs / 20))
echo "Of $pairs comparisons"
target "planted 20%, one run a side: found, and nothing else" "$found" '>=' $((pairs - pairs / 10))
target "planted 20%, three runs a side: the same" "$found_by_three" '>=' $((pairs - pairs / 10))
target "unchanged, the same functions: nothing reported" "$quiet_chosen" '>=' $most
target "unchanged, every function, threshold 0: nothing reported" "$quiet_whole" '>=' $most
target "unchanged, every function, threshold 1us: nothing reported" "$quiet_default" '>=' $most
((!found_by_three)) || echo "The median size reported for the planted change is $(percentile 50 sizes)%"
finish
