#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# A real interpreter, against callgrind's count of the calls in the same binary.

load helpers

# build COMPILER. At -O0 there are no clones or cold parts, which callgrind would count apart.
build() {
	tracectl cc "$1" -O0 -I/usr/share/duktape -c /usr/share/duktape/duktape.c
	tracectl cc "$1" -O0 -I/usr/share/duktape -o interpreter "$TOP/tests/bench/interpreter.c" \
		duktape.o -lm
	nm --defined-only duktape.o | awk '$2 ~ /^[tT]$/ && $3 ~ /^duk/ { print $3 }' >functions
}

# Sums lines of NAME COUNT, for Duktape's functions.
sum_counts() {
	awk 'NR == FNR { wanted[$1]; next } $1 in wanted { n[$1] += $2 }
		END { for (name in n) print name, n[name] }' functions - | sort
}

counts_equal_callgrinds() {
	local command=(./interpreter "$TOP/tests/bench/interpreter.js" workAndThrow 1)

	build "$1"
	valgrind -q --tool=callgrind --separate-recs=1 --compress-strings=no \
		--callgrind-out-file=callgrind.out "${command[@]}"
	awk -F'[= ]' '$1 == "cfn" { name = $2 } $1 == "calls" { print name, $2 }' callgrind.out |
		sum_counts >wanted
	(($(wc -l <wanted) > 500))

	run --separate-stderr tracectl record --threshold 0 --buffer 64M -o t.trace -- "${command[@]}"
	assert_status 0
	assert_contains "$output" ' 987,511,430,61,40'
	tracectl report --json t.trace >report.json
	jq -r '.functions[] | "\(.name) \(.count)"' report.json | sum_counts >got
	diff wanted got

	# Every longjmp was seen for what it is, and left no call half seen.
	assert_equal "$(tracectl show --json --name duk_err_longjmp --depth 1 t.trace |
		jq -sc '[length, (map(.end) | unique)]')" \
		"[$(awk '$1 == "duk_err_longjmp" { print $2 }' wanted),[\"unwound\"]]"
	assert_equal "$(jq '[.functions[].flagged] | add' report.json)" 0
}

@test "gcc: Duktape's calls equal callgrind's count, across longjmp" {
	counts_equal_callgrinds gcc
}

@test "clang: Duktape's calls equal callgrind's count, across longjmp" {
	counts_equal_callgrinds clang-19
}
