#!/bin/bash
# SPDX-License-Identifier: MIT
#
# `tracectl profile` beside llvm-profgen-19, on a million samples (BENCH_SAMPLES) of Duktape, as
# `perf script` text. The samples of one single-stepped run repeat until there are enough. Both
# tools must write the same profile. The text takes up to 1.5 GB.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-2}
wanted=${BENCH_SAMPLES:-1000000}
flags=(-O2 -g -fdebug-info-for-profiling -fno-omit-frame-pointer -I"$duktape")

build() {
	local key object

	key=$({ clang-19 --version && echo "${flags[*]}" && cat "$duktape"/duk*; } | cksum)
	object=$cache/duktape-profile-${key% *}.o
	if [[ ! -f $object ]]; then
		echo "compiling Duktape" >&2
		clang-19 "${flags[@]}" -c -o "$object.new.o" "$duktape/duktape.c"
		mv "$object.new.o" "$object"
	fi
	clang-19 "${flags[@]}" -o interpreter "$sources/interpreter.c" "$object" -lm
}

# repeat FILE: its mappings once, then its samples over and over.
repeat() {
	grep PERF_RECORD_MMAP "$1"
	grep -v PERF_RECORD_MMAP "$1" | awk -v wanted="$wanted" '
		{ line[NR] = $0 }
		END { for (i = 0; n < wanted; i++) { print $0 = line[i % NR + 1]; n += /\/0x/ } }'
}

# One record a line, sorted.
records() {
	awk '/!Attributes/ { next } { printf "%s%s", /^ / ? "|" : "\n", $0 }' "$1" | sort
}

# compare FORMAT FILE PROFGEN_OPTION...
compare() {
	local run

	repeat "$2" >samples
	for ((run = 0; run < runs; run++)); do
		timed "ours-$1" tracectl profile samples --binary interpreter --format "$1" -o ours
		timed "theirs-$1" llvm-profgen-19 --binary interpreter --perfscript samples \
			--format=text --output theirs "${@:3}"
	done
	rm samples
	if [[ $1 == flat ]]; then
		cmp ours theirs
	else
		cmp <(records ours) <(records theirs)
	fi || die "the $1 profiles differ"
	printf '%-8s %8s %12s %8s %12s %8s\n' "$1" "$(grep -c '^[^ ]' ours)" \
		"$(seconds "ours-$1")" "$(megabytes "ours-$1")" \
		"$(seconds "theirs-$1")" "$(megabytes "theirs-$1")"
}

build
quietly "$BUILD/tests/programs/step_lbr" -g -n "${BENCH_STEPS:-500000}" -p 3 -- \
	./interpreter "$sources/interpreter.js" work 1 >hybrid
grep -e PERF_RECORD_MMAP -e '^ 0x' hybrid >plain
at_least 'stepped samples' "$(grep -c '^ 0x' plain)" 100

echo "$wanted samples, repeating a run of $(grep -c '^ 0x' plain)"
printf '%-8s %8s %12s %8s %12s %8s\n' format records 'tracectl, s' MB 'profgen, s' MB
compare flat plain
compare context hybrid --csspgo-preinliner=0 --gen-cs-nested-profile=0 \
	--csprof-merge-cold-context=0
for format in flat context; do
	target "$format: llvm-profgen's time over ours" \
		"$(ratio "$(seconds "theirs-$format")" "$(seconds "ours-$format")")" '>=' 5
	target "$format: our memory over llvm-profgen's" \
		"$(ratio "$(megabytes "ours-$format")" "$(megabytes "theirs-$format")")" '<=' 1
done
finish
