#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# How the extension gets into Python, and what the script must not notice.

load helpers

setup() {
	common_setup
	printf '%s\n' "#!$PYTHON" 'def mine(): pass' 'mine()' >app.py
	chmod +x app.py
}

traces_mine() {
	tracectl record --python --threshold 0 -o t.trace -- "$@"
	tracectl check t.trace 'count(mine) == 1'
}

# calls_in FUNCTION: the count of its busiest call site in app.feedback.
calls_in() {
	tracectl feedback report --json app.feedback |
		jq --arg name "$1" \
			'[.sites[] | select(.function == $name and .kind == "call").count] | max'
}

# unchanged COMMAND...: its output, messages and status are the same under both recorders.
unchanged() {
	local want

	run "$@"
	want="$status $output"
	run tracectl record --python -o t.trace -- "$@"
	assert_equal "$status $(grep -v '^tracectl: ' <<<"$output")" "$want"
	run tracectl feedback record -o app.feedback -- "$@"
	assert_equal "$status $(grep -v '^tracectl: ' <<<"$output")" "$want"
}

@test "it starts through a #! line, a wrapper script and a venv" {
	traces_mine ./app.py
	traces_mine sh -c "cd / && exec $PYTHON '$PWD/app.py'"
	"$PYTHON" -m venv --without-pip venv
	traces_mine venv/bin/python app.py
}

@test "a traceback, an exit status and sys.path are unchanged" {
	unchanged "$PYTHON" -c 'if True:
		import os, sys
		print(sys.path, sys.modules["sitecustomize"], sys.getprofile(), os._exit, flush=True)
		def endless(): endless()
		endless()'
	unchanged "$PYTHON" -c 'import os; os.execv("/nowhere", ["x"])'
	unchanged "$PYTHON" -c 'import os; print("bye", flush=True); os._exit(7)'
}

@test "the user's sitecustomize runs, fails or is absent as it would be" {
	local look='import sys; print(sys.path, sys.modules.get("sitecustomize"))'

	mkdir own
	echo 'print("customised")' >own/sitecustomize.py
	PYTHONPATH=own unchanged "$PYTHON" -c "$look"
	assert_contains "$output" customised
	echo 'import missing_module' >own/sitecustomize.py
	PYTHONPATH=own unchanged "$PYTHON" -c "$look"
	PYTHONPATH=own traces_mine ./app.py

	mkdir -p home/lib/python3.11
	ln -s /usr/lib/python3.11/* home/lib/python3.11
	rm home/lib/python3.11/sitecustomize.py
	PYTHONHOME=$PWD/home unchanged "$PYTHON" -c "$look"
	assert_contains "$output" '] None'
}

@test "-I, -E and -S are explained, and the script runs" {
	local options

	for options in -I -uE '-W ignore -S'; do
		# shellcheck disable=SC2086
		run tracectl record --python -o t.trace -- "$PYTHON" $options -c 'print(6 * 7)'
		assert_status 1
		assert_contains "$output" "leave -${options: -1} out"
		assert_contains "$output" 42
	done
	run traces_mine "$PYTHON" -Wignore::ImportWarning -X Iota app.py -I
	assert_status 0
	[[ $output != *unrecorded* ]]
	sed -i '1s/$/ -I/' app.py
	run tracectl record --python -o t.trace -- ./app.py
	assert_contains "$output" "without -I, -E and -S"
}

runs_unrecorded() {
	run tracectl record --python -o t.trace -- "$1" -c 'print(6 * 7); raise SystemExit(3)'
	assert_status 3
	assert_contains "$output" 'only a release build of CPython 3.11 is supported'
	assert_contains "$output" 42
}

@test "a Python that says it is another version or a debug build runs unrecorded" {
	"$PYTHON" -m venv --without-pip venv
	for claim in 'version_info = (3, 12, 0)' 'abiflags = "d"'; do
		echo "import sys; sys.$claim" >venv/lib/python3.11/site-packages/claim.pth
		runs_unrecorded venv/bin/python
	done
}

@test "each other Python on this machine runs unrecorded" {
	local other found=

	for other in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/python /usr/bin/pypy3; do
		[[ -x $other && $("$other" -V 2>&1) != 'Python 3.11.'* ]] || continue
		runs_unrecorded "$other"
		found=1
	done
	[[ $found ]] || skip "neither pyenv nor PyPy is installed"
}

@test "feedback comes from every kind of thread and child" {
	tracectl feedback record -o app.feedback -- "$PYTHON" "$TOP/tests/python/known_calls.py" threads
	assert_equal "$(calls_in work)" 60
	rm app.feedback
	tracectl feedback record -o app.feedback -- "$PYTHON" "$TOP/tests/python/known_calls.py" children
	assert_equal "$(calls_in work)" 63
}

@test "a child that SIGTERM ends, asleep or busy, leaves its feedback and dies of that signal" {
	for busy in 0 1; do
		rm -f app.feedback
		run tracectl feedback record -o app.feedback -- \
			"$PYTHON" "$TOP/tests/python/known_calls.py" terminated $busy
		assert_contains "$output" '-15 SIG_DFL'
		assert_equal "$(calls_in work)" 5
	done
}

# gives STATUS OUTPUT: what script.py gives plainly, and with both calls and feedback recorded.
gives() {
	run --separate-stderr "$PYTHON" script.py
	assert_equal "$status $output" "$1 $2"
	run --separate-stderr tracectl record --python-feedback -o t.trace -- "$PYTHON" script.py
	assert_equal "$status $output" "$1 $2"
}

@test "other users of co_extra hear only of their own code objects" {
	mkdir site
	cat >site/sitecustomize.py <<-'EOF'
		import ctypes
		freed = []
		note = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(freed.append)
		ctypes.pythonapi._PyEval_RequestCodeExtraIndex(note)
	EOF
	cat >script.py <<-'EOF'
		from sitecustomize import ctypes, freed, note
		print(ctypes.pythonapi._PyEval_RequestCodeExtraIndex(note), eval("1 + 1"), freed)
	EOF
	PYTHONPATH=$PWD/site gives 0 '1 2 []'
}

@test "code objects that reuse an address keep their own names" {
	cat >script.py <<-'EOF'
		for turn in range(3):
		    kept = {}
		    for i in range(1500):
		        exec(f"def made_{turn}_{i}(): pass\nmade_{turn}_{i}()", kept)
		    kept.clear()
	EOF
	tracectl record --python --threshold 0 --buffer 4M -o t.trace -- "$PYTHON" script.py
	assert_equal "$(tracectl show --json t.trace | jq -sc 'map(select(.type == "call").name |
		select(startswith("made_"))) | [length, (unique | length)]')" '[4500,4500]'
}

@test "the functions that save feedback keep their hashes" {
	echo 'import os; print(os.execve in os.supports_fd)' >script.py
	gives 0 True
}

@test "a script that sends itself SIGTERM goes no further, and its feedback is saved" {
	local call

	for call in 'os.kill(os.getpid(), 15)' 'signal.raise_signal(15)'; do
		echo "import os, signal; $call; os.write(1, b'survived'); os._exit(0)" >script.py
		gives 143 ''
		rm -f p.feedback
		run tracectl feedback record -o p.feedback -- "$PYTHON" script.py
		tracectl feedback report --json p.feedback |
			jq -e 'any(.sites[]; .source // "" | contains("survived"))'
	done
}

@test "Python runs on a coroutine's stack that has no room below it" {
	cat >low.c <<-'EOF'
		#include <sys/mman.h>
		#include <ucontext.h>
		void on_low_stack(void (*function)(void))
		{
			ucontext_t here, there;

			getcontext(&there);
			there.uc_link = &here;
			there.uc_stack.ss_size = 1 << 20;
			there.uc_stack.ss_sp = mmap((void *)0x100000, 1 << 20, PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
			makecontext(&there, function, 0);
			swapcontext(&here, &there);
		}
	EOF
	cc -shared -fPIC -o low.so low.c
	cat >script.py <<-'EOF'
		import ctypes
		ctypes.CDLL("./low.so").on_low_stack(ctypes.CFUNCTYPE(None)(lambda: print("ran")))
	EOF
	gives 0 ran
}

@test "a debugger may take a thread from outside while it makes an object" {
	cat >script.py <<-'EOF'
		import sys, threading
		from ctypes import PYFUNCTYPE, c_int, c_void_p, pythonapi
		pythonapi.PyThreadState_Get.restype = c_void_p
		arguments = c_void_p(pythonapi.PyThreadState_Get()), PYFUNCTYPE(c_int)(int), None
		class Taken:
		    def __init__(self):
		        thread = threading.Thread(target=pythonapi._PyEval_SetTrace, args=arguments)
		        thread.start(), thread.join()
		    def __bool__(self): return True
		taken = Taken()
		sys.settrace(None)
		if taken: print("ran")
	EOF
	gives 0 ran
}
