#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# Intel PT captures that lack packets or binaries, or whose binary is not the one that ran.

load helpers

# build OPTION...: a program that calls handle 20 times, and then libc.
build() {
	cat >app.c <<-'EOF'
		#include <stdio.h>
		volatile int sum;
		__attribute__((noinline)) void slow(int n) { while (n--) sum++; }
		__attribute__((noinline)) void handle(int i) { slow(i == 7 ? 1000 : 10); sum++; }
		int main(void) { for (int i = 0; i < 20; i++) handle(i); return puts("") < 0; }
	EOF
	cc "$@" app.c -o app
}

# encode OPTION...: two threads, which call handle 60 times in all.
encode() {
	"$PROGRAMS/step_pt" -f main -m cpu -t 2 "$@" capture ./app >/dev/null
}

@test "a missing library is no damage, and costs no call in code that is there" {
	build -O1
	mkdir -p "root$PWD"
	cp app "root$PWD"
	for seed in 1 2 3 4; do
		encode -s "$seed" -l 300
		tracectl show --instructions capture --sysroot root >listing
		assert_equal "$(grep -o 'gap: [a-z-]*' listing | sort -u)" 'gap: missing-binary'
		assert_equal "$(tracectl report --json capture --sysroot root --name handle |
			jq '.functions[0].count')" 60
	done
}

@test "wherever a CPU's packets are cut, each thread that lost instructions has a gap" {
	build -O1
	encode
	tracectl check capture 'count(handle) == 60'
	mv capture/1.pt whole
	size=$(wc -c <whole)
	for kept in 0 10 $((size / 3)) $((size / 2)) $((size - 40)) $((size - 20)); do
		head -c "$kept" whole >capture/1.pt
		run -3 tracectl check capture 'count(handle) < 61'
		assert_contains "$output" 'the packets of CPU 1 do not cover'
		for tid in 1000 1001; do
			tracectl show --instructions capture --tid "$tid" >listing
			grep -q 'gap: dropped' listing ||
				assert_equal "$(grep -c '^ *~' listing)" "$(wc -l <"capture/$tid.truth")"
		done
	done
	tail -c $((size / 2)) whole >capture/1.pt
	run -3 tracectl check capture 'count(handle) < 61'
}

@test "a thread's packets that end while tracing is on are cut" {
	build -O1
	encode -m thread -l 100000000
	tracectl check capture 'count(handle) == 60'
	truncate -s 150 capture/1000.pt
	run -3 tracectl check capture 'count(handle) < 60'
	assert_contains "$output" 'the packets of thread 1000 do not cover'
}

@test "a whole capture has no gap, whatever its last blocks hold" {
	build -O1
	for seed in $(seq "${PT_SEEDS:-4}"); do
		encode -q -s "$seed" -l 300
		tracectl check capture 'count(handle) == 60'
	done
}

@test "a rebuilt binary gets no firm verdict" {
	build -O2
	encode
	build -O1
	run -3 tracectl check capture 'count(*) >= 1' 'count(*) == 0' 'max(*) < 1ns'
	assert_contains "$output" '0 passed, 0 failed, 3 inconclusive'
}

@test "threads and why agree on how long a thread was blocked" {
	build -O1
	encode
	blocked=$(tracectl why --json --tid 1000 capture main | jq .time.blocked_ns)
	((blocked > 0))
	end=$(tracectl threads --json capture | jq '[.threads[].executions[].end_ns] | max')
	assert_equal "$(tracectl threads --json --tid 1000 capture | jq -c --argjson last "$end" \
		'.threads[0] | [.blocked_ns - ($last - .executions[-1].end_ns), .unknown_ns]')" \
		"[$blocked,0]"
}

@test "a bundle places a program that lld linked" {
	build -O1 -fuse-ld=lld
	encode
	tracectl check capture 'count(handle) == 60'
}
