#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# `record` on a program whose calls are known, without the kernel.

load helpers
load ../subject

record() {
	tracectl record --threshold 0 -o t.trace "$@"
}

@test "a program's calls are saved or printed, and nothing is left behind" {
	mkdir tmp
	TMPDIR=$PWD/tmp record "$SUBJECT" work 1000
	assert_equal "$(count t.trace leaf) $(count t.trace work) $(count t.trace main)" '1000 1 1'
	assert_equal "$(stat -c %a t.trace) $(ls -A tmp)" '600 '
	assert_equal "$(tracectl record --threshold 0 "$SUBJECT" work 3 | grep -c ' leaf')" 3
}

@test "the exit status is the command's" {
	run record sh -c '"$0" work 1; exit 7' "$SUBJECT"
	assert_status 7
	run -127 record ./missing
	assert_contains "$output" 'not found'
	touch plain
	run -126 record ./plain
	assert_equal "$(count t.trace leaf)" 1
}

@test "the command has its caller's descriptors, signals and limits" {
	skip_if_sanitized 'its own thread makes glibc take over signal 33' tsan
	local probe='grep "^Sig[BI]" /proc/self/status; ulimit -Sn; ls /proc/self/fd; cat'

	launch() (
		trap '' INT CHLD
		ulimit -Sn 200
		exec "$@" bash -c "$probe" <<<input 7</dev/null 2>&-
	)
	assert_equal "$(launch tracectl record -o t.trace)" "$(launch env)"
}

@test "an output that cannot be written is refused before the command runs" {
	run -1 tracectl record -o missing/t.trace touch ran
	assert_contains "$output" 'cannot write missing/t.trace'
	[[ ! -e ran ]]
}

@test "a program without instrumentation gets advice, and no trace" {
	run -1 record true
	assert_contains "$output" "not instrumented"
	assert_contains "$output" "tracectl cc"
	[[ ! -e t.trace ]]
}

@test "--user-fn and --skip choose functions, and say when they match none" {
	record --user-fn 'w*' --user-fn leaf --skip worker "$SUBJECT" threads 1 1
	assert_equal "$(names t.trace)" 'leaf work'
	run -1 record --user-fn folded "$SUBJECT" work 1
	assert_contains "$output" 'the compiler inlined folded'
	run -0 record --user-fn leaf --user-fn laef --skip wrok "$SUBJECT" work 1
	assert_contains "$output" "--user-fn 'laef' matches no"
	assert_contains "$output" "--skip 'wrok' matches no"
}

@test "a killed program leaves its history, with its open calls" {
	ulimit -c 0
	for signal in 9 11; do
		run "-$((128 + signal))" record "$SUBJECT" die $signal
		assert_contains "$output" "was killed by signal $signal ("
		assert_equal "$(tracectl show --json t.trace |
			jq -r 'select(.name | IN("main", "die", "leaf")) | .name + ":" + .end' | xargs)" \
			'main:open die:open leaf:return leaf:return'
	done
}

@test "a glob that misses blames the spelling, unless the program is stripped" {
	strip -o stripped "$SUBJECT"
	run -1 record --user-fn leaf ./stripped work 1
	assert_contains "$output" 'stripped of their names'
	run -1 record --user-fn laef "$SUBJECT" work 1
	assert_contains "$output" 'check its spelling'
}

@test "SIGTERM reaches the command, and the trace is still written" {
	local status=0

	serve tracectl record --threshold 0 -o t.trace
	ask work 5
	kill "$SERVICE"
	wait "$SERVICE" || status=$?
	assert_equal "$status $(count t.trace leaf)" '143 5'
}

@test "a mark from inside the command is in its trace" {
	record sh -c 'tracectl mark hello; "$0" work 1' "$SUBJECT"
	assert_equal "$(tracectl show --json t.trace | jq -r '.text // empty')" hello
}

@test "records that run at once each get their own program" {
	local pids=()

	for n in 1 2 3 4 5 6; do
		tracectl record --threshold 0 -o $n.trace "$SUBJECT" threads 20 $n &
		pids+=($!)
	done
	wait "${pids[@]}"
	for n in 1 2 3 4 5 6; do
		assert_equal "$(count $n.trace leaf)" $((20 * n))
	done
}

@test "it needs no root" {
	unprivileged "$PUBLIC/tracectl" record --threshold 0 -o "$PUBLIC/t.trace" "$SUBJECT" forks 3 4
	assert_equal "$(count "$PUBLIC/t.trace" leaf)" 12
}

@test "a program that is replaced between two runs keeps both sets of names" {
	echo 'void first(void) {} int main(void) { first(); }' >first.c
	sed s/first/second/g first.c >second.c
	tracectl cc gcc -o first first.c
	tracectl cc gcc -o second second.c
	record sh -c 'cp first p; ./p; cat second >p; ./p; rm p'
	assert_equal "$(names t.trace)" 'first main second'
}

@test "threads and processes may far outnumber the descriptors" {
	ulimit -n 256
	record --user-fn leaf "$SUBJECT" threads 400 2
	assert_equal "$(count t.trace leaf)" 800
	record --user-fn leaf "$SUBJECT" forks 300 2
	assert_equal "$(count t.trace leaf)" 600
}

@test "past the budget the oldest threads go, and their events count as overwritten" {
	record --user-fn leaf --budget 1M "$SUBJECT" threads 2000 100
	assert_equal "$(events t.trace '.kept + .overwritten')" 400000
	assert_equal "$(events t.trace '.kept * 8 | . > 500000 and . <= 1048576')" true
}

@test "a program that scribbles over its ring costs only that ring" {
	for damage in '0 64' '8 8' '24 8' '32 32' '4096 72' '4200 60000' '0 200000'; do
		record sh -c '"$0" scribble $1 && "$0" threads 1 0' "$SUBJECT" "$damage"
		assert_equal "$(count t.trace threads)" 1
	done
}
