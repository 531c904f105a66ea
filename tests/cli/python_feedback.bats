#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `tracectl feedback record` on Python scripts whose sites are known.

load helpers

PYTHON=/usr/bin/python3.11

observe() {
	tracectl feedback record -o p.feedback -- $PYTHON "$@"
}

# matches_expected N: the profile holds all N lines of ./expected.
matches_expected() {
	tracectl feedback report --json p.feedback >report.json
	run $PYTHON "$TOP/tests/python/check_feedback.py" expected report.json
	assert_equal "$output" "$1 of $1"
}

# planted SCENARIO N
planted() {
	observe "$TOP/tests/python/planted_sites.py" "$1" >expected
	matches_expected "$2"
}

@test "planted sites of each kind get exactly their states and counts" {
	planted single 180
}

@test "counts are exact from the threads of threading and _thread" {
	planted threads 180
}

@test "forked and spawned children add their own counts, once" {
	planted children 1
}

@test "prefixes, generators, reused addresses, twin lambdas and changed classes keep their facts" {
	planted corners 13
}

@test "the observer runs none of the script's code" {
	planted touchy 1
}

@test "the script's trace function sees its usual events, and observing resumes after it" {
	planted tracers 1
}

@test "ast.unparse gives the same output, and its sites what a profile function counts" {
	local script=$TOP/tests/python/unparse.py

	$PYTHON "$script" >plain
	observe "$script" >observed
	cmp plain observed
	$PYTHON "$script" truth >expected
	matches_expected 7
	assert_equal "$(jq -r '[.sites[] | select(.function == "NodeVisitor.visit" and
		.kind == "call" and .state == "megamorphic").source][0]' report.json)" \
		'return visitor(node)'
}

@test "two runs give the same bytes" {
	export PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1
	echo 'import ast; ast.unparse(ast.parse("def f(x): return [lambda: x + 1]"))' >script.py
	observe -P script.py
	mv p.feedback first.feedback
	observe -P script.py
	cmp first.feedback p.feedback
}

@test "tracebacks, the moments when objects die and the exit status are unchanged" {
	cat >script.py <<-'EOF'
		import traceback
		class Loud:
		    def __del__(self): print("died")
		def unbound():
		    a = 1
		    return a, b
		    b = 2
		def undefined():
		    return len, missing
		def dying():
		    x = Loud()
		    x = None
		    print("stored")
		    Loud()
		    print("popped")
		    if Loud() is None: return
		    print("tested")
		for function in unbound, undefined, dying:
		    try: function()
		    except NameError: print(traceback.format_exc())
		raise SystemExit(7)
	EOF
	run --separate-stderr $PYTHON script.py
	local plain=$output
	run --separate-stderr observe script.py
	assert_status 7
	assert_equal "$output" "$plain"
}

@test "a trace shows a site turning megamorphic inside the call in which it did" {
	cat >script.py <<-'EOF'
		def double(x): return x + x
		def calm(): double(1), double(1.5), double("s"), double(b"b")
		def turning(): double([])
		calm(), turning(), calm()
	EOF
	tracectl record --python-feedback --threshold 0 -o t.trace -- $PYTHON script.py
	tracectl show --json t.trace >events
	assert_equal "$(jq -sc '
		map(select(.feedback.text // "" | test("^double.*became megamorphic"))) as $turns
		| [$turns[].ts_ns as $at | .[] | select(.type == "call" and .start_ns <= $at and
			$at <= .start_ns + .dur_ns).name]' events)" '["<module>","turning","double"]'
}
