#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `tracectl feedback record` on Python scripts whose sites are known.

load helpers

observe() {
	tracectl feedback record -o p.feedback -- "$PYTHON" "$@"
}

# matches_expected N: the profile holds all N lines of ./expected.
matches_expected() {
	tracectl feedback report --json p.feedback >report.json
	run "$PYTHON" "$TOP/tests/python/check_feedback.py" expected report.json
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
	# ASan holds freed memory back, and this needs it reused.
	ASAN_OPTIONS+=:quarantine_size_mb=0:thread_local_quarantine_size_kb=0
	planted corners 13
}

@test "empty names, names with a NUL and nested namesakes are told apart" {
	planted names 2
}

# facts_of FUNCTION: each of its sites in p.feedback, with its facts.
facts_of() {
	tracectl feedback report --json p.feedback | jq -r --arg name "$1" '[.sites[] |
		select(.function == $name) | "\(.label) \([.facts[].shape] | sort | join("|"))"] |
		unique | join("; ")'
}

@test "a callee that moves to another line stays the same callee" {
	printf '%s\n' 'def f(): pass' 'def call(x): x()' \
		'call(f), call(lambda: 0), call(lambda: 0)' >script.py
	observe script.py
	mv p.feedback before.feedback
	sed -i '1i# comment' script.py
	observe script.py
	mv p.feedback after.feedback
	tracectl feedback merge before.feedback after.feedback -o p.feedback
	assert_equal "$(facts_of call)" '() <lambda>|<lambda>#2|f'
	tracectl feedback diff before.feedback after.feedback --file script.py --fail-above 0
}

@test "./ and // in a script's path make no other unit" {
	mkdir d. && echo 'len("")' >d./.s.py
	for path in ./d./.s.py .//d.//././.s.py "/$(pwd -P)/d./.s.py"; do
		observe "$path"
		assert_equal "$(tracectl feedback report --json p.feedback |
			jq -r '[.sites[].file | select(endswith("/.s.py"))] | unique[]')" \
			"$(pwd -P)/d./.s.py"
	done
}

@test "match, with and f-strings have only the sites that the manual names" {
	cat >script.py <<-'EOF'
		def matching(x):
		    match x:
		        case 1: pass
		        case str(): pass
		def entering(x):
		    with x: pass
		def formatting(x): f"{x} {-x:3}"
		matching("s"), entering(memoryview(b"")), formatting(1)
	EOF
	observe script.py
	assert_equal "$(facts_of matching)" '== str; unpack tuple'
	assert_equal "$(facts_of entering)" '() memoryview.__exit__'
	assert_equal "$(facts_of formatting)" 'unary - int'
}

@test "an uncaught KeyboardInterrupt leaves the feedback, counted once" {
	run observe -c $'def f(): len("")\nf()\nraise KeyboardInterrupt'
	assert_status 130
	echo '["f", "call", "()", {"len": 1}]' >expected
	matches_expected 1
}

@test "_exit and exec save from a call that was specialised while nothing observed it" {
	echo '["f", "call", "()", {"len": 1}]' >expected
	for case in 'sorted;os._exit;a;"",;0,' 'divmod;os.execv;a, b;1, 1;"/bin/true", ["true"]'; do
		IFS=';' read -r warm leave names first last <<<"$case"
		rm -f p.feedback
		observe -c "if True:
			import os, sys
			def f(): len('')
			f()
			sys.settrace(None)
			for call, $names in [($warm, $first)] * 200 + [($leave, $last)]:
				call($names)"
		matches_expected 1
	done
}

@test "a class call may return a static type that was never readied" {
	cat >raw.c <<-'EOF'
		#include <Python.h>
		PyTypeObject raw = { PyVarObject_HEAD_INIT(&PyType_Type, 0) "Raw", sizeof(PyObject) };
		PyObject *get(void) { return Py_NewRef(&raw); }
		int is_ready(void) { return PyType_HasFeature(&raw, Py_TPFLAGS_READY); }
	EOF
	# shellcheck disable=SC2046
	cc -shared -fPIC $(pkg-config --cflags python-3.11) -o raw.so raw.c
	observe -c 'if True:
		import ctypes
		library = ctypes.PyDLL("./raw.so")
		library.get.restype = ctypes.py_object
		class Maker:
			def __new__(cls): return library.get()
		def make(): Maker()
		make()
		assert not library.is_ready()'
	assert_equal "$(facts_of make)" '() class Maker; class Raw'
}

@test "the observer runs none of the script's code" {
	planted touchy 1
}

@test "the script's trace function sees its usual events, and observing resumes after it" {
	planted tracers 1
}

@test "ast.unparse gives the same output, and its sites what a profile function counts" {
	local script=$TOP/tests/python/unparse.py

	"$PYTHON" "$script" >plain
	observe "$script" >observed
	cmp plain observed
	"$PYTHON" "$script" truth >expected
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
	run --separate-stderr "$PYTHON" script.py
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
	tracectl record --python-feedback --threshold 0 -o t.trace -- "$PYTHON" script.py
	tracectl show --json t.trace >events
	assert_equal "$(jq -sc '
		map(select(.feedback.text // "" | test("^double.*became megamorphic"))) as $turns
		| [$turns[].ts_ns as $at | .[] | select(.type == "call" and .start_ns <= $at and
			$at <= .start_ns + .dur_ns).name]' events)" '["<module>","turning","double"]'
}
