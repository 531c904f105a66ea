#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The bats library, through suites that use it. `subject work N` calls leaf N times.

load helpers
load ../subject

# suite [BATS OPTION]... <TESTS. bats would take "@test" in a here-document for one of ours.
suite() {
	{ echo 'bats_load_library tracecore' && sed 's/^test /@test /'; } >inner.bats
	run inner_bats SUBJECT="$SUBJECT" TRACECORE_RUNTIME_DIR="$TRACECORE_RUNTIME_DIR" -- \
		"$@" inner.bats
}

assert_verdicts() {
	[[ $(sed -En 's/^(ok|not) .*/\1/p' <<<"$output" | xargs) == "$1" ]] ||
		fail "expected: $1" "$output"
}

# Prints the number of calls of leaf in each kept trace.
kept_leaves() {
	local trace

	for trace in "${1:-failed-traces}"/*; do
		count "$trace" leaf
	done | sort -n | xargs
}

assert_idle() {
	assert_equal "$(tracectl status --json | jq .recording)" false
}

@test "tests that pass or are skipped leave no trace and no capture" {
	suite <<-'EOF'
		test "one command" {
			run tracecore_record --threshold 0 -- sh -c '"$SUBJECT" work 3; exit 7'
			((status == 7))
			tracecore_assert 'count(leaf) == 3' 'count(work) == 1'
		}
		test "the machine" {
			tracecore_start --threshold 0
			"$SUBJECT" work 4
			printf '# a comment\r\ncount(leaf) == 4\r\n' >rules
			tracecore_assert --rules rules
			tracectl info "$(tracecore_trace)"
		}
		test "skipped" { tracecore_start; skip; }
	EOF
	assert_verdicts 'ok ok ok'
	[[ ! -e failed-traces ]]
	assert_idle
}

@test "a broken, inconclusive or misspelt rule fails the test and keeps its trace" {
	suite <<-'EOF'
		setup() { cd /; }
		test "broken" {
			tracecore_record --threshold 0 -- "$SUBJECT" work 3
			tracecore_assert 'count(leaf) == 2'
		}
		test "inconclusive" {
			tracecore_record --threshold 0 --buffer 8K -- "$SUBJECT" work 50000
			tracecore_assert 'max(leaf) < 100s'
		}
		test "misspelt" {
			tracecore_record --threshold 0 -- "$SUBJECT" work 5
			tracecore_assert 'count(laef) == 0'
		}
	EOF
	assert_verdicts 'not not not'
	assert_contains "$output" 'count(leaf) == 2'
	assert_equal "$(grep -c 'inconclusive, which is not a pass' <<<"$output")" 1
	[[ $(kept_leaves) =~ ^3\ 5\ [0-9]+$ ]]
	assert_contains "$output" "kept the trace as $(echo "$PWD"/failed-traces/inner-broken.1.*.trace)"
}

@test "any failure keeps all of the test's traces, under safe names and with commands that work" {
	suite <<-EOF
		TRACECORE_KEEP_DIR="it's \\\$here"
		test '-../*/é \e[J; $(printf 'x%.0s' {1..150})' {
			tracecore_record --threshold 0 -- "\$SUBJECT" work 1
			tracecore_start --threshold 0
			"\$SUBJECT" work 2
			false
		}
	EOF
	assert_verdicts not
	assert_equal "$(kept_leaves "it's \$here")" '1 2'
	for trace in "it's \$here"/*; do
		[[ ${trace##*/} =~ ^inner-e-J-x{110}\.[12]\.[[:alnum:]]{6}\.trace$ ]] || fail "$trace"
		assert_equal "$(stat -c %a "$trace")" 600
	done
	sed -n 's/^#   tracectl/tracectl/p' <<<"$output" >advice
	assert_contains "$(bash -e advice)" leaf
	assert_idle
}

@test "a missing trace is a failure, and an older one does not stand in for it" {
	suite <<-'EOF'
		test "no capture" { tracecore_assert 'count(leaf) == 0'; }
		test "a failed capture" {
			tracecore_record --threshold 0 -- "$SUBJECT" work 3
			run tracecore_record -- true
			tracecore_assert 'count(leaf) == 3'
		}
	EOF
	assert_verdicts 'not not'
	assert_contains "$output" 'nothing was captured'
	assert_contains "$output" 'the latest capture left no trace'
}

@test "a rule that fails in teardown fails the test" {
	suite <<-'EOF'
		setup() { tracecore_start --threshold 0; }
		teardown() { tracecore_assert 'count(leaf) < 5'; tracecore_teardown; }
		test "few" { "$SUBJECT" work 4; }
		test "many" { "$SUBJECT" work 5; }
	EOF
	assert_verdicts 'ok not'
	assert_equal "$(kept_leaves)" 5
}

@test "someone else's capture is left running" {
	tracectl start
	suite <<<'test "busy" { tracecore_start; }'
	recording=$(tracectl status --json | jq .recording)
	tracectl stop
	assert_verdicts not
	assert_equal "$recording" true
}

@test "a trace that cannot be kept is reported with the fix" {
	touch failed-traces
	suite <<<'test "fails" { tracecore_record -- "$SUBJECT" work 1; false; }'
	assert_verdicts not
	assert_contains "$output" "cannot keep the trace in $PWD/failed-traces; set TRACECORE_KEEP_DIR"
}

@test "parallel tests take turns at the machine's capture, and names that clash lose nothing" {
	suite --jobs 3 --no-parallelize-across-files <<-'EOF'
		setup() { tracecore_start --threshold 0; sleep 0.2; }
		test "same!" { "$SUBJECT" work 1; false; }
		test "same?" { "$SUBJECT" work 2; false; }
		test "passes" { "$SUBJECT" work 3; tracecore_assert 'count(leaf) == 3'; }
	EOF
	assert_verdicts 'not not ok'
	assert_equal "$(kept_leaves)" '1 2'
}

@test "a target gets each command as one line for its shell, and sends the trace back" {
	suite <<-'EOF'
		TRACECORE_TARGET='env THERE=yes bash -c'
		test "remote" {
			tracecore_start --threshold 0 --user-fn 'le*'
			[[ $(tracecore_run printenv THERE) == yes ]]
			[[ $(tracecore_run echo "it's  \$HOME; *") == "it's  \$HOME; *" ]]
			tracecore_run "$SUBJECT" work 6
			tracecore_assert 'count(leaf) == 6'
		}
	EOF
	assert_verdicts ok
}
