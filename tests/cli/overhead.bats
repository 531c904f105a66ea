#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# --max-overhead. The program runs until it finds its hot functions muted, so no test is timed.

bats_require_minimum_version 1.5.0
load helpers

teardown() {
	rm -rf "$TRACECORE_RUNTIME_DIR"
}

# build COMPILER: `app PHASES` prints how often it called slow().
build() {
	cat >app.c <<-'END'
		#include <stdio.h>
		#include <stdlib.h>
		#include <string.h>
		#include <time.h>
		#define APART __attribute__((noinline))
		static volatile int sink;
		APART void tiny(void) { sink++; }
		APART void later(void) { sink--; }
		APART void slow(void (*hot)(void))
		{
			for (int i = 0; i < 2000; i++)
				hot();
			nanosleep(&(struct timespec){ 0, 1000 }, NULL);
		}
		/* Whether its entry is a call (gcc) or an open sled (clang). */
		static inline __attribute__((always_inline)) int is_on(void (*function)(void))
		{
			const volatile unsigned char *code = (const void *)function;

			code += code[0] == 0xf3 ? 4 : 0;
			return code[0] == 0xe8 || code[0] == 0xa8;
		}
		int main(int argc, char **argv)
		{
			void (*volatile phases[])(void) = { tiny, later };
			int calls = 0;

			for (int phase = 0; phase < atoi(argv[1]); phase++) {
				for (int i = 0; i < 50000 && is_on(phases[phase]); i++, calls++)
					slow(phases[phase]);
				for (int i = 0; i < 500; i++, calls++)
					slow(phases[phase]);
			}
			printf("%d\n", calls);
		}
	END
	tracectl cc "$1" -O1 app.c -o app
}

muted() {
	tracectl info --json t.trace | jq -r '[.muted[].name] | join(" ")'
}

# The count of slow(), and how many of its calls were flagged.
slow_calls() {
	tracectl report --json t.trace |
		jq -r '.functions[] | select(.name == "slow") | "\(.count) \(.flagged)"'
}

@test "each phase's hot function is muted, and its slow caller's count stays exact" {
	for cc in gcc clang-19; do
		build $cc
		calls=$(tracectl record --max-overhead 10% --buffer 512M -o t.trace -- ./app 2)
		assert_equal "$(muted)" 'tiny later'
		assert_equal "$(slow_calls)" "$calls 0"
		run --separate-stderr tracectl report t.trace
		assert_contains "$stderr" 'muted 2 functions'
	done
}

@test "start mutes too, also with no threshold" {
	build gcc
	tracectl start --max-overhead '2.5 %' --threshold 0 --buffer 512M
	calls=$(./app 1)
	tracectl stop
	tracectl dump -o t.trace
	assert_equal "$(muted)" tiny
	assert_equal "$(slow_calls)" "$calls 0"
}

@test "a call whose exit is muted while it is open is flagged" {
	build gcc
	# tiny() is muted in a later round than nest(), by when nest()'s exits are off.
	sed -i '/^int main/,$d' app.c
	cat >>app.c <<-'END'
		APART void nest(void)
		{
			if (sink)
				return;
			sink = 1;
			for (int i = 0; i < 50000 && is_on(nest); i++)
				slow(nest);
			for (int i = 0; i < 50000 && is_on(tiny); i++)
				slow(tiny);
		}
		int main(void) { nest(); }
	END
	tracectl cc gcc -O1 app.c -o app
	tracectl record --max-overhead 10% --buffer 512M -o t.trace -- ./app
	assert_equal "$(muted)" 'nest tiny'
	assert_equal "$(tracectl show --json t.trace |
		jq -c 'select(.type == "call" and .flags != []) | [.name, .depth, .flags]')" \
		'["nest",1,["end-unknown"]]'
}

@test "--max-overhead wants a percentage above 0" {
	for value in 10 0% -5% ten% 10%%; do
		run tracectl record --max-overhead "$value" -- true
		assert_status 2
		assert_contains "$output" 'such as 10%'
	done
}
