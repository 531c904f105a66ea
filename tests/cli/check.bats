#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154

load helpers
load traces

setup_file() {
	export XDG_RUNTIME_DIR=$BATS_FILE_TMPDIR REAL=$BATS_FILE_TMPDIR
	export TRACECORE_RUNTIME_DIR=$REAL/tracecore
	cd "$REAL" || return
	tracectl cc gcc -O1 -o subject "$BATS_TEST_DIRNAME/check_subject.c"
	tracectl record --threshold 0 -o whole.trace -- ./subject
	tracectl record --threshold 10ms -o rewound.trace -- ./subject
	tracectl record --threshold 0 --buffer 64K -o wrapped.trace -- ./subject
}

# verdicts FILE RULE...: on one line, with the causes of each doubt.
verdicts() {
	tracectl check --json "$@" 2>/dev/null |
		jq -r '[.rules[] | [.verdict, .doubts[].cause] | join(":")] | join(" ")'
}

RULES=('count(handle) == 20000' 'count(parse in handle) >= 1' 'count(flush) == 0'
	'max(handle) < 15ms' 'max(handle) < 1h' 'p50(handle) < 15ms' 'count(setup) == 0'
	'count(panic) == 0')

@test "a whole trace of a real program settles every rule" {
	assert_equal "$(verdicts "$REAL/whole.trace" "${RULES[@]}")" \
		'pass pass fail fail pass pass fail pass'
}

@test "a rewound trace settles what short calls cannot change" {
	local open=inconclusive:rewound

	assert_equal "$(verdicts "$REAL/rewound.trace" "${RULES[0]}" "${RULES[@]:2:3}" "${RULES[7]}")" \
		"$open fail fail pass $open"
	run tracectl check "$REAL/rewound.trace" 'count(setup) < 9' 'max(parse) < 1h'
	assert_status 3
	assert_contains "$output" 'capture with --threshold 0'
}

@test "a wrapped trace settles what lost calls cannot change" {
	local open=inconclusive:overwritten

	assert_equal "$(verdicts "$REAL/wrapped.trace" "${RULES[@]}")" \
		"$open pass fail fail $open $open $open $open"
	run tracectl check "$REAL/wrapped.trace" 'max(handle) < 1h'
	assert_status 3
	assert_contains "$output" 'a larger --buffer'
}

@test "a stream also knows the functions that were never called, but not skipped ones" {
	tracectl record --threshold 0 --skip parse --stream s.trace -- "$REAL/subject"
	tracectl check s.trace 'count(panic) == 0' 'count(handle) == 20000'
	run tracectl check s.trace 'count(parse) == 0'
	assert_status 2
}

@test "the figures are those of report" {
	local file=$REAL/whole.trace

	assert_equal "$(tracectl check --json "$file" {total,self,p50,p99,max}'(handle) > 0' |
		jq -c '[.rules[].value]')" "$(tracectl report --json "$file" | jq -c '.functions[] |
		select(.name == "handle") | [.total_ns, .self_ns, .p50_ns, .p99_ns, .max_ns]')"
}

@test "a failure shows the call, its thread and its why, and outweighs a doubt" {
	server_trace
	run tracectl check server.trace 'max(main) < 1s' 'max(handle) < 2ms' 'min(handle) > 1us'
	assert_status 1
	assert_contains "$output" 'FAIL  max(handle) < 2ms  (2.00 ms, of 2 calls)'
	assert_contains "$output" 'in "server" (tid 100), 1.00 us into the trace'
	assert_contains "$output" 'spent 1.50 ms in read > vfs_read'
	assert_contains "$output" '0 passed, 2 failed, 1 inconclusive'
	tracectl check --json server.trace 'min(handle) > 1us' 'count(handle) < 2' \
		'count(handle) > 2' | assert_json '[.rules[].why.call.start_ns] == [3000000, 3000000, null]'
}

@test "layers, globs and callers choose the calls" {
	server_trace
	tracectl check server.trace 'count(read) == 2' 'count(syscall:read) == 1' \
		'count(*read in handle) == 2' 'total(*read in main) == 1500200ns' 'count(sync in handle) = 0'
}

@test "a call seen in part counts, and lasted at least what was seen" {
	printf '%s\n' 'thread 1 1 t' '100 enter inner' '200 exit inner' '900 exit outer' \
		'1000 enter outer' '1500 mark m' | make_trace t.trace
	assert_equal "$(verdicts t.trace 'count(outer) == 2' 'count(inner in outer) == 1' \
		'count(outer in outer) == 0' 'max(outer) < 700ns' 'max(outer) < 1s' 'max(inner) < 1s')" \
		'pass pass pass fail inconclusive:partial pass'
}

@test "a syscall whose entry was lost may be shorter than its span" {
	printf '%s\n' 'thread 1 1 t' '100 enter f' '200 exit f' '9000 exit syscall:read' |
		make_trace t.trace
	assert_equal "$(verdicts t.trace 'max(read) < 1us' 'count(f in read) == 0')" \
		'inconclusive:partial inconclusive:partial'
}

@test "a muted function leaves in doubt itself, its callees' place and its callers' own time" {
	printf '%s\n' 'thread 1 1 t' '100 enter main' '200 enter hot' '300 exit hot' '400 mute hot' \
		'500 enter leaf' '600 exit leaf' '900 exit main' | make_trace t.trace
	local open=inconclusive:muted

	assert_equal "$(verdicts t.trace 'count(hot) == 1' 'count(leaf in hot) == 0' \
		'self(main) > 500ns' 'count(leaf) == 1' 'total(main) == 800ns')" "$open $open $open pass pass"
}

@test "drops bound a count, and a cut file bounds nothing" {
	printf '%s\n' 'thread 1 1 t' '100 enter f' '200 exit f' '300 drop 6' | make_trace t.trace
	assert_equal "$(verdicts t.trace 'count(f) == 1' 'count(f) < 8')" 'inconclusive:dropped pass'
	head -c -1 "$REAL/whole.trace" >cut.trace
	assert_equal "$(verdicts cut.trace 'count(panic) < 1000000')" inconclusive:damaged
}

@test "tail calls out, and rules with no call to judge, get a warning" {
	printf '%s\n' 'thread 1 1 t' '100 enter nap' '200 tail-out nap' | make_trace t.trace
	run --separate-stderr tracectl check t.trace 'max(nap) < 1ms'
	assert_contains "$stderr" -fno-optimize-sibling-calls
	run --separate-stderr tracectl check "$REAL/whole.trace" 'max(panic) < 1ms'
	assert_status 0
	assert_contains "$stderr" 'count(panic) > 0'
}

@test "a fault gets a caret, and an unknown name the nearest known one" {
	server_trace
	run tracectl check server.trace 'count(handle) == 2' $'max(é\t\e) << 2ms'
	assert_status 2
	assert_equal "${lines[1]}" '  max(é \x1b) << 2ms'
	assert_equal "${lines[2]}" '              ^'
	printf '\n\ncount(parse in handel) == 0\n' >r
	run tracectl check server.trace --rules r
	assert_status 2
	assert_contains "$output" "r:3: nothing named 'handel' was traced; did you mean 'handle'?"
	run tracectl check server.trace 'count(kernel:read) == 0'
	assert_status 2
	assert_contains "$output" ":read'?"
}

@test "a rules file may be saved in any way" {
	server_trace
	printf '\xef\xbb\xbf# limits\r\n\r\n \tCOUNT ( parse  IN handle )==1 # one\r\nP50(handle)<1 US' >r
	assert_equal "$(verdicts server.trace --rules r 'count(sync) == 0')" 'pass pass fail'
	assert_equal "$(verdicts server.trace --rules - <r)" 'pass pass'
}

@test "no rules, too many, and files that are no rules are refused" {
	local file

	server_trace
	echo '# none' >empty
	yes 'count(main) == 1' | head -1025 >many
	echo 'count(main) == 1' | iconv -t UTF-16 >wide
	head -c 1048577 /dev/zero | tr '\0' '\n' >large
	for file in empty:'no rule' many:'1024 rules' wide:UTF-8 large:'1 MiB' absent:'cannot open'; do
		run tracectl check server.trace --rules "${file%:*}"
		assert_status 2
		assert_contains "$output" "${file#*:}"
	done
	run tracectl check server.trace 'count(main) == 1' -o ./server.trace
	assert_status 2
	tracectl check server.trace 'count(main) == 1'
}

@test "prove and xmllint read the verdicts" {
	local rules=('count(main) == 1' 'max(handle) < 1ms' 'max(main) < 1s')

	server_trace
	run -1 tracectl check server.trace "${rules[@]}" --format tap -o t.tap
	run prove --exec cat t.tap
	assert_contains "$output" 'Failed tests:  2-3'
	[[ $output != *'Parse errors'* ]]
	run -1 tracectl check server.trace "${rules[@]}" --format junit -o t.xml
	assert_equal "$(xmllint --xpath 'concat(//testsuite/@tests, //testcase[failure]/@name,
		//testcase[error]/@name)' t.xml)" '3max(handle) < 1msmax(main) < 1s'
}

@test "hostile names stay text in every format" {
	local name=$'</failure>]]>&\xef\xbf\xbf # TODO'

	hostile_trace
	tracectl check hostile.trace 'max(*) < 1ns' | assert_tamed
	tracectl check hostile.trace 'max(*) < 1ns' --format tap | assert_tamed
	tracectl check hostile.trace 'max(*) < 1ns' --format junit |
		xmllint --xpath 'string(//failure)' - | assert_tamed
	tracectl check hostile.trace 'max(*) < 1ns' --json |
		assert_hostile_json '.[0].rules[0].why.call.name'

	printf '%s\n' 'thread 1 1 t' "10 enter $name" "30 exit $name" | make_trace t.trace
	tracectl check t.trace "count('$name') == 0" --format junit | xmllint --noout -
	run -1 tracectl check t.trace "count('$name') == 0" --format tap -o t.tap
	run -1 prove --exec cat t.tap
}

@test "a file in a rule's place is named as a file" {
	local file=$BATS_TEST_TMPDIR/latency.rules

	echo 'count(handle) > 0' >"$file"
	run -2 tracectl check run.trace "$file"
	[[ $output == *"latency.rules is a file, not a rule"*"--rules"* ]]
}
