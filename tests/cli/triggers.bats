#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# Triggers on programs. A slow call sleeps for 300 ms, which a busy machine can only lengthen.

bats_require_minimum_version 1.5.0
load helpers
load ../subject

setup_file() {
	PUBLIC=$(mktemp -d /tmp/tracecore-test-XXXXXX)
	export PUBLIC SLOW=$PUBLIC/slow
	chmod 1777 "$PUBLIC"
	tracectl cc gcc -O2 -g -pthread -D_GNU_SOURCE -o "$SLOW" "$TOP/tests/slow.c"
	cp "$BUILD_DIR/bin/tracectl" "$PUBLIC"
	ulimit -c 0
}

teardown() {
	rm -rf "$TRACECORE_RUNTIME_DIR"
}

record() {
	run --separate-stderr tracectl record -o t.trace "$@"
}

fired() {
	tracectl info --json "$1" | jq -r ".trigger | $2"
}

# The calls in a trace that took the whole sleep and returned.
slow_calls() {
	tracectl show --json --threshold 300ms "$1" |
		jq -r 'select(.type == "call" and .end == "return" and .start == "enter") |
			.name | select(IN("handle", "lookup", "stall"))' | xargs
}

refused() {
	record "${@:3}" "$SLOW" thread
	assert_status "$1"
	assert_contains "$stderr" "$2"
	assert_equal "$output$(find . -name '*.trace')" ""
}

@test "one slow call in a million fires once, with its callees, for an ordinary user" {
	unprivileged mkdir "$PUBLIC/one"
	cd "$PUBLIC/one"
	run unprivileged ../tracectl record --trigger 'handle>200ms' -o t.trace "$SLOW" one-slow
	assert_status 0
	assert_contains "$output" "saved t.1.trace: handle took"
	assert_equal "$(echo *)" "t.1.trace t.trace"
	assert_equal "$(stat -c %a t.1.trace)" 600
	assert_equal "$(slow_calls t.1.trace)" "handle lookup stall"
	assert_equal "$(fired t.1.trace '"\(.kind) \(.name) \(.text) \(.dur_ns >= 3e8)"')" \
		"call handle handle>200ms true"
}

@test "a run without a slow call says that nothing fired, and names its one trace" {
	record --trigger 'handle>200ms' "$SLOW" all-quick
	assert_status 0
	assert_equal "$stderr" "tracectl: no trigger fired; the history at the command's end is in t.trace"
	assert_equal "$(echo *.trace)" t.trace
}

@test "a run that fired, or had no trigger, does not say that nothing fired" {
	record --trigger mark:x "$SLOW" x
	assert_contains "$stderr" "saved t.1.trace"
	[[ $stderr != *'no trigger fired'* ]]
	record "$SLOW" x
	assert_status 0
	assert_equal "$stderr" ""
}

@test "the call is saved from a ring that wraps straight after it" {
	record --threshold 0 --buffer 64K --trigger 'handle>200ms' "$SLOW" one-slow
	assert_equal "$(slow_calls t.1.trace)" "handle lookup stall"
	assert_equal "$(slow_calls t.trace)" ""
}

@test "a trigger fires from any thread, as typed, whatever --user-fn leaves out" {
	record --user-fn main --trigger ' User: han*e >= 200 ms ' "$SLOW" thread
	assert_equal "$(fired t.1.trace .tid)" "$output"
	assert_equal "$(slow_calls t.1.trace)" handle
}

@test "a span fires, the first time too" {
	record --trigger 'the batch>200ms' "$SLOW" span
	assert_equal "$(fired t.1.trace .name)" "the batch"
	assert_equal "$(count t.1.trace 'the batch')" 1
}

@test "a C++ function in a library fires" {
	cat >lib.cc <<-'END'
		#include <unistd.h>
		namespace user { template <class T> __attribute__((noinline)) void get() { usleep(300000); } }
		void entry() { user::get<int>(); }
	END
	echo 'void entry(); int main() { entry(); }' >app.cc
	tracectl cc g++ -O2 -shared -fPIC -o libget.so lib.cc
	tracectl cc g++ -O2 -o app app.cc -L. -lget -Wl,-rpath,"$PWD"
	record --trigger '*user::get<int>*>200ms' ./app
	assert_status 0
	assert_contains "$(fired t.1.trace .name)" 'user::get<int>'
}

@test "a mark fires by its text, in which brackets are plain" {
	record --trigger-interval 0 --trigger 'mark:[db] lost*' "$SLOW" 'd lost it' '[db] lost it' fine
	assert_equal "$(echo t.*.trace)" t.1.trace
	assert_equal "$(fired t.1.trace '"\(.kind) \(.name)"')" "mark [db] lost it"
}

@test "tracecore_trigger() and a crash fire under a plain record, and SIGTERM does not" {
	record "$SLOW" terminate
	assert_equal "$(echo *.trace)" t.trace
	record "$SLOW" request crash
	assert_status 139
	assert_equal "$(fired t.1.trace '"\(.kind) \(.name)"')" "request queue full"
	assert_equal "$(fired t.2.trace '"\(.kind) \(.name)"')" "signal SIGSEGV"
	run tracectl record "$SLOW" request
	assert_contains "$output" "tracecore_trigger() needs -o"
}

@test "why explains the call that was open at a mark, a request or a death" {
	record --trigger-interval 0 --trigger mark:late "$SLOW" slow late request crash
	for n in 1 2 3; do
		tracectl why --json "t.$n.trace" >"$n.json"
		assert_equal "$(jq -r .call.name "$n.json")" carry_out
	done
	assert_equal "$(jq -s 'map(.call.start_ns) | . == unique' {1,2,3}.json)" true
	assert_contains "$(jq -r '.notes[]' 1.json)" 'open at the mark "late"'
	assert_contains "$(jq -r '.notes[]' 2.json)" 'open at the request "queue full"'
	assert_contains "$(jq -r '.notes[]' 3.json)" 'when SIGSEGV killed'
	assert_contains "$(jq -r .summary 3.json)" 'carry_out was entered, and'
}

@test "firings past the rate or the cap are counted" {
	record --trigger-interval 10min "$SLOW" request request request request
	assert_equal "$(echo t.*.trace)" t.1.trace
	assert_contains "$stderr" "3 firings held back"
	record --trigger-interval 0 --max-firings 3 "$SLOW" request request request request request
	assert_equal "$(echo t.*.trace)" "t.1.trace t.2.trace t.3.trace"
	assert_contains "$stderr" "2 firings held back"
}

@test "an earlier run's files are moved aside" {
	echo first >t.2.trace
	record --trigger 'mark:x' "$SLOW" x
	assert_contains "$stderr" "moved 1 earlier file aside"
	record --trigger 'mark:x' "$SLOW" y
	assert_equal "$(echo t.*)" "t.1.trace.~2~ t.2.trace.~1~ t.trace"
	assert_equal "$(cat t.2.trace.~1~)" first
}

@test "start saves while it records, and status and stop count" {
	run -0 tracectl start --trigger 'handle>200ms' --trigger mark:late --trigger 'absent>1s' \
		--trigger-interval 10min -o s.trace
	assert_contains "$output" "unless its program starts later"
	"$SLOW" slow slow
	timeout 60 sh -c 'until [ -e s.1.trace ]; do sleep 0.05; done'
	tracectl mark late
	assert_equal "$(tracectl status --json | jq -c '[.recording, .firings.fired, .firings.held_back]')" \
		"[true,1,2]"
	run tracectl stop
	assert_contains "$output" "saved $PWD/s.1.trace"
	assert_contains "$output" "2 firings held back"
	assert_contains "$output" "trigger 'absent>1s' matches no traced function"
	assert_equal "$(slow_calls s.1.trace)" "handle lookup stall"
}

@test "a trigger on a stripped program does not blame the spelling" {
	strip -o stripped "$SLOW"
	record --trigger 'handle>2ms' ./stripped
	assert_status 1
	assert_contains "$stderr" "run the unstripped build"
}

@test "a trigger that cannot fire is refused before the command runs" {
	refused 1 "did you mean 'handle'?" --trigger 'hanlde>2ms'
	refused 1 "inlined folded" --trigger 'folded>2ms'
	refused 1 "needs the kernel" --trigger 'fsync>2ms'
	refused 1 "needs the kernel" --trigger 'kernel:vfs_read>2ms'
	refused 1 "did you mean 'fsync'?" --trigger 'syscall:fsyncc>2ms'
	refused 1 "lower --threshold" --threshold 5ms --trigger 'handle>2ms'
	refused 1 "--skip 'h*' leaves it out" --skip 'h*' --trigger 'handle>2ms'
	refused 2 "has no duration" --trigger handle
	refused 2 "names no function" --trigger '>2ms'
	refused 2 "unit" --trigger 'handle>2'
	refused 2 "needs a text" --trigger mark:
	run tracectl record --trigger 'handle>2ms' "$SLOW"
	assert_status 2
	assert_contains "$output" "need -o STEM.trace"
	run tracectl start --trigger 'handle>2ms' -o missing/t.trace
	assert_status 1
	assert_contains "$output" missing
}

@test "a trigger on a function that leaves by a tail call warns" {
	tracectl cc gcc -O2 -foptimize-sibling-calls -pthread -D_GNU_SOURCE -o tails "$TOP/tests/slow.c"
	record --trigger 'stall>200ms' ./tails x
	assert_contains "$stderr" "-fno-optimize-sibling-calls"
}
