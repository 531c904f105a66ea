# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What a repeat observation costs, and what the example VM gains from its profile.
examples=$PWD/examples/vm
# shellcheck source=tests/bench/common.bash
. tests/bench/common.bash

vm=$BUILD/examples/vm/vm
repeats=64000

# count_repeats NAME LINK_ARGUMENT...
count_repeats() {
	local dump function facts count bare state

	cc -O2 -I"$BUILD/include" -o "$1" "$sources/feedback.c" "${@:2}"
	quietly valgrind --tool=callgrind --callgrind-out-file="$1.out" "./$1" $repeats "$1.feedback"
	at_least "sites that counted every repeat" "$(tracectl feedback report --json "$1.feedback" |
		jq "[.sites[] | select(.count > $repeats)] | length")" 25

	for dump in "$1".out.{1..27}; do
		read -r function facts < <(sed -n 's/^desc: Trigger: Client Request: //p' "$dump")
		count=$(sed -n 's/^totals: //p' "$dump")
		case $function/$facts in
		none/*) bare=$count && continue ;;
		enter/*) state= ;;
		*/1) state=', monomorphic' ;;
		*/[2-4]) state=", polymorphic, $facts facts" ;;
		*) state=", megamorphic, $facts facts" ;;
		esac
		target "$1: instructions of $function$state" "$(ratio $((count - bare)) $repeats)" '<=' 10
	done
}

instructions() {
	quietly valgrind --tool=callgrind --callgrind-out-file=vm.out "$@" >/dev/null
	sed -n 's/^totals: //p' vm.out
}

# compare_vm PROGRAM SHORT LONG: the profile and the count of instructions are of the short run.
compare_vm() {
	local program=$examples/$1.vm use=(--profile "$1.feedback") run plain specialised

	quietly "$vm" --save "$1.feedback" "$program" "$2" >/dev/null
	for ((run = 0; run < ${BENCH_RUNS:-41}; run++)); do
		timed "$1-plain" "$vm" "$program" "$3" >plain.txt
		timed "$1-specialised" "$vm" "${use[@]}" "$program" "$3" >specialised.txt
		cmp plain.txt specialised.txt || die "$1 prints something else with its profile"
	done
	paste "$1"-{specialised,plain}.seconds | awk '{ print $1 / $2 }' >ratios
	plain=$(instructions "$vm" "$program" "$2")
	specialised=$(instructions "$vm" "${use[@]}" "$program" "$2")
	target "$1.vm: instructions with its profile, against without" \
		"$(ratio "$specialised" "$plain")" '<=' 0.99
	target "$1.vm: CPU time with its profile, against without" \
		"$(ratio "$(percentile 50 ratios)" 1)" '<=' 0.99
}

count_repeats static "$BUILD"/lib/libtracecore{-feedback,}.a
count_repeats shared -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -ltracecore
compare_vm fib 25 31
compare_vm particles 50000 500000
finish
