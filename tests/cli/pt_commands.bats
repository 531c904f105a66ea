#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# The reading commands on encoded Intel PT. `profile` is in pt_listing.bats.
#
# In step_pt's schedule an instruction takes 5 ns. The kernel takes 100 ns for a syscall, after
# each run of the program, and at either end of an execution. A run makes two syscalls.

load helpers

NOTE='are estimates'

setup_file() {
	export BUSY=$BATS_FILE_TMPDIR/busy ALONE=$BATS_FILE_TMPDIR/alone HURT=$BATS_FILE_TMPDIR/hurt
	# Thread 1000 makes one run, and thread 1001 two.
	"$PROGRAMS/step_pt" -f main -m cpu -t 2 "$BUSY" "$PROGRAMS/pt_subject" >"$BUSY.json"
	"$PROGRAMS/step_pt" -f main -m cpu -l 100000000 "$ALONE" "$PROGRAMS/pt_subject"
	"$PROGRAMS/step_pt" -f main -b 128 -d overflow "$HURT" "$PROGRAMS/pt_subject"
}

# assert_near ACTUAL EXPECTED TOLERANCE
assert_near() {
	(($1 >= $2 - $3 && $1 <= $2 + $3)) || fail "expected: $2, give or take $3" "     got: $1"
}

# calls_of PROGRAM PATTERN: the depth, name and end of the calls whose whole names match.
calls_of() {
	"$PROGRAMS/step_pt" -q -f main capture "$1" >/dev/null
	tracectl show --json capture | jq -r --arg names "^($2)\$" \
		'select(.name | test($names)) | "\(.depth) \(.name) \(.end)"' | paste -sd,
}

@test "every command that gives calls' times says that they are estimates" {
	run --separate-stderr tracectl show "$BUSY" --name chain_c
	assert_equal "$(grep -Ec ' ~[0-9.]+ [nu]s +user +chain_c$' <<<"$output")" 15
	assert_contains "$stderr" "$NOTE"
	tracectl show --json "$BUSY" | jq -se 'length > 531 and all(.estimated)'
	tracectl report --json "$BUSY" | jq -e .estimated
	tracectl check --json "$BUSY" 'max(fib) < 1s' | jq -e .estimated
	assert_contains "$(tracectl why --json "$BUSY" fib | jq .notes)" "$NOTE"
	assert_contains "$(tracectl why "$BUSY" fib)" "$NOTE"
	assert_contains "$(tracectl report "$BUSY" 2>&1)" "$NOTE"
	assert_contains "$(tracectl check "$BUSY" 'max(fib) < 1s' 2>&1)" "$NOTE"
	assert_contains "$(tracectl export "$BUSY" --format csv 2>&1 >/dev/null)" "$NOTE"
	tracectl export "$BUSY" --format html | grep -c "$NOTE"
}

@test "a recorded trace has no estimates" {
	file=$TOP/tests/formats/kernel-wrapped.trace
	tracectl show --json "$file" | jq -se 'length > 0 and all(has("estimated") | not)'
	tracectl report --json "$file" | jq -e '.estimated == false'
	for command in show report 'export --format csv'; do
		# shellcheck disable=SC2086
		run -0 tracectl $command "$file"
		[[ $output != *"$NOTE"* ]]
	done
}

@test "report's times follow the instructions that ran" {
	total() {
		tracectl report --json "$ALONE" --name "$1" | jq '.functions[0].total_ns'
	}
	fib=$(tracectl show --instructions --json "$ALONE" --name fib | wc -l)
	((fib > 1000))
	assert_near "$(total fib)" $((5 * fib)) 100
	assert_near "$(total main)" $((5 * $(wc -l <"$ALONE/1000.truth") + 200)) 100
}

@test "--threshold erases the short calls, and no others" {
	tracectl show --json "$BUSY" | jq -c 'select(.dur_ns >= 1000) | del(.self_ns)' >long
	tracectl show --json "$BUSY" --threshold 1us | jq -c 'del(.self_ns)' | diff - long
	grep -q '"fib"' long
	run ! grep -q '"visit"' long
}

@test "threads gives each thread the time that it ran" {
	for file in trace.json perf.data; do
		tracectl threads --json "$BUSY/$file" >listed
		assert_equal "$(jq '[.threads[].executions[]] | length' listed)" \
			"$(jq .executions "$BUSY.json")"
		for runs in 1 2; do
			tid=$((999 + runs))
			assert_equal "$(jq ".threads[] | select(.tid == $tid) |
				.running_ns - 200 * (.executions | length)" listed)" \
				$((5 * $(wc -l <"$BUSY/$tid.truth") + 300 * runs))
		done
	done
}

@test "why splits a call's time at its thread's switches" {
	away=$(tracectl threads --json --tid 1000 "$BUSY" | jq '.threads[0] |
		.executions[-1].end_ns - .executions[0].start_ns - .running_ns')
	((away > 0))
	tracectl why --json --tid 1000 "$BUSY" main >answer
	assert_equal "$(jq -c '[.time.blocked_ns, .time.unknown_ns, .path[:2]]' answer)" \
		"[$away,0,[\"main\",\"one_round\"]]"
	jq -e '.time.kernel_ns > 0 and (.time | add) == .call.dur_ns' answer
	assert_equal "$(tracectl why --json "$ALONE" one_round | jq -c '[.cause, .path[1]]')" \
		'["user","fib"]'
}

@test "check passes what the program does, and fails what it does not" {
	tracectl check "$BUSY" 'count(fib) == 531' 'count(compare in search) == 18' \
		'count(landed in dive) == 0' 'count(syscall:* in ask_kernel) == 6' 'min(chain_c) < 1us'
	run -1 tracectl check "$BUSY" 'count(chain_c in chain_a) == 0'
	assert_contains "$output" '(15 calls)'
	run -1 tracectl check "$ALONE" 'max(fib) < 1us'
}

@test "check neither passes nor fails a true count that a gap may hide" {
	for rule in 'count(fib) == 177' 'count(main) == 1'; do
		run -3 tracectl check "$HURT" "$rule"
	done
}

@test "rows and folded stacks hold the program's calls" {
	diff <(tracectl export "$BUSY" --format ndjson | jq -cS .) \
		<(tracectl show --json "$BUSY" | jq -cS 'del(.type, .estimated)')
	assert_equal "$(tracectl export "$BUSY" --format csv | grep -c '^"fib",user,1000,1001,')" 354
	tracectl export "$ALONE" --format folded >stacks
	grep -q ';main;one_round;chain_a;chain_b;chain_c [1-9]' stacks
	grep -q ';main;one_round;attempt;landed [1-9]' stacks
	assert_equal "$(awk '{ sum += $NF } END { print sum }' stacks)" \
		"$(tracectl show --json "$ALONE" | jq 'select(.name == "main").dur_ns')"
	for format in flamegraph html; do
		tracectl export "$BUSY" --format "$format" -o picture
		grep -q chain_c picture
	done
}

@test "Perfetto reads the same calls as show prints" {
	processor=$SHARED_DATA/../tools/perfetto-sql
	[[ -x $processor ]] || skip "no $processor"
	python3 "$BATS_TEST_DIRNAME/perfetto_compare.py" "$processor" "$BUSY/perf.data"
}

@test "a run from entry point to exit is one tree, through code without sizes or unwind tables" {
	"$PROGRAMS/step_pt" -q capture "$PROGRAMS/pt_subject"
	tracectl show --json capture >calls
	assert_equal "$(jq -r 'select(.depth == 0) | "\(.name) \(.start)"' calls)" '_start enter'
	assert_equal "$(jq -r 'select(.name | test("^(frame_dummy|register_tm_clones)$")) |
		"\(.depth) \(.end)"' calls | paste -sd,)" '2 tail,3 return'
	tracectl check capture 'count(_start) == 1' 'count(main in _start) == 1' \
		'count(deregister_tm_clones in __do_global_dtors_aux) == 1'

	strip -o stripped "$PROGRAMS/pt_subject"
	"$PROGRAMS/step_pt" -q bare ./stripped
	diff <(tracectl show --json bare | jq 'select(.layer == "syscall").depth') \
		<(jq 'select(.layer == "syscall").depth' calls)
}

@test "an exception runs each destructor in its own frame of a recursion" {
	cat >throw.cc <<-'EOF'
		extern "C" {
		void tidy() {}
		void caught() {}
		struct guard { __attribute__((always_inline)) ~guard() { tidy(); } };
		void descend(int n) { guard g; if (!n) throw 1; descend(n - 1); }
		}
		int main() { try { descend(1); } catch (int) { caught(); } }
	EOF
	clang++-19 throw.cc -o throw
	assert_equal "$(calls_of ./throw 'main|descend|tidy|caught')" \
		'0 main return,1 descend unwound,2 descend unwound,3 tidy return,2 tidy return,1 caught return'
}

@test "a coroutine's calls nest in the swapcontext that resumed it" {
	cat >swap.c <<-'EOF'
		#include <ucontext.h>
		static ucontext_t home, away;
		static char stack[65536];
		void leaf(void) {}
		void body(void) { for (;;) { leaf(); swapcontext(&away, &home); } }
		void resume(void) { swapcontext(&home, &away); }
		int main(void)
		{
			getcontext(&away);
			away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
			makecontext(&away, body, 0);
			resume();
			resume();
		}
	EOF
	cc swap.c -o swap
	turn='1 resume return,3 body unwound,4 leaf return'
	assert_equal "$(calls_of ./swap 'main|resume|body|leaf')" "0 main return,$turn,$turn"
}

@test "the vDSO is a gap without its image, and a call with it" {
	cat >clock.c <<-'EOF'
		#include <time.h>
		void leaf(void) {}
		int main(void) { struct timespec now; clock_gettime(CLOCK_MONOTONIC, &now); leaf(); }
	EOF
	cc clock.c -o clock
	"$PROGRAMS/step_pt" -q -f main capture ./clock
	python3 - <<-'EOF'
		span = next(line for line in open("/proc/self/maps") if "[vdso]" in line).split()[0]
		start, end = (int(bound, 16) for bound in span.split("-"))
		with open("/proc/self/mem", "rb", 0) as memory, open("capture/vdso.so", "wb") as image:
		    memory.seek(start)
		    image.write(memory.read(end - start))
	EOF
	run -3 --separate-stderr tracectl check capture 'count(main) == 1'
	[[ $stderr =~ at\ (0x[0-9a-f]+): ]]
	base=$((BASH_REMATCH[1] - 0x$(nm -D capture/vdso.so | awk '/ __vdso_clock_gettime@/ { print $1 }')))
	jq --arg base "$base" '.processes[0].modules += [{systemPath: "[vdso]", file: "vdso.so",
		loadAddress: $base}]' capture/trace.json >capture/whole.json
	tracectl check capture/whole.json 'count(main) == 1' 'count(leaf in main) == 1' \
		'count(*clock_gettime in clock_gettime) == 1'
}
