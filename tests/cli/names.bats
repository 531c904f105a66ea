#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Names and lines, against nm and the sources' own line numbers.

bats_require_minimum_version 1.5.0
load helpers

setup() {
	common_setup
	cat >app.c <<-'END'
		__attribute__((noinline)) static int scale(int a, int b) { return a * b + a / b; }
		static int folded(int a) { return a * 7; }
		int
		main(int argc, char **argv)
		{
			return scale(argc, 3) + scale(folded(*argv[0]), 3);
		}
	END
}

# offsets FILE PATTERN: those of the functions whose symbols match, in the order of their symbols.
offsets() {
	local base address
	base=$(readelf -lW "$1" | awk '$1 == "LOAD" { print $3; exit }')
	LC_ALL=C nm "$1" | awk -v pattern="^($2)\$" '$2 ~ /[tTW]/ && $3 ~ pattern { print $1 }' |
		while read -r address; do printf '%x\n' $((0x$address - base)); done
}

# describe FILE PATTERN [ARGUMENT...]: what is known of those functions, by default from FILE.
describe() {
	local file=$1 pattern=$2
	shift 2
	offsets "$file" "$pattern" | "$PROGRAMS/name_functions" list "${@:-$file}" |
		sed "s,$PWD/,/," | paste -sd ' '
}

reported() {
	tracectl report --json "$@" | jq -r '[.functions[].name] | sort | join(" ")'
}

@test "functions have their source's name, file and line, however they were built" {
	for cc in gcc clang-19; do
		for flags in -gdwarf-4 -gdwarf-5 '-g -gz -no-pie' '-g -ffunction-sections'; do
			# shellcheck disable=SC2086
			$cc -O2 $flags app.c -o app
			assert_equal "$(describe app 'main|scale.*')" 'main|call|/app.c:4 scale|call|/app.c:1'
		done
		$cc -O2 -gsplit-dwarf -g app.c -o app
		assert_equal "$(describe app main)" 'main|call|/app.c:5'
		$cc -O2 app.c -o app
		assert_equal "$(describe app main)" 'main|call|?:0'
	done
	gcc -O2 -g -flto app.c -o app
	assert_equal "$(describe app 'main|scale[.]constprop.*')" 'main|call|/app.c:4 scale|call|/app.c:1'
}

@test "C++ methods, templates and inlined functions are found by their qualified names" {
	cat >app.cc <<-'END'
		namespace ns {
		struct Cache { int get(int) const; int tiny(int a) { return a * 5; } };
		__attribute__((noinline)) int Cache::get(int a) const { return a + 1; }
		template <class T> __attribute__((noinline)) T twice(T a) { return a + a; }
		static int local(volatile int a) { return a * 9; }
		}
		int main(int n, char **) { ns::Cache c; return c.get(n) + ns::twice(c.tiny(ns::local(n))); }
	END
	for cxx in g++ clang++-19; do
		$cxx -O2 -g app.cc -o app
		assert_equal "$(describe app '_ZN.*')" \
			'ns::twice<int>|call|/app.cc:4 ns::Cache::get|call|/app.cc:3'
		assert_equal "$("$PROGRAMS/name_functions" inlined app 'ns::Cache::*')" ns::Cache::tiny
		assert_equal "$("$PROGRAMS/name_functions" inlined app 'ns::l*')" ns::local
		assert_equal "$("$PROGRAMS/name_functions" inlined app main)" none
	done
}

@test "a .part is a call only if its function does not lead to it" {
	cat >parts.c <<-'END'
		#define PIECE(name, symbol) \
			static void name(void) __asm__(symbol); \
			__attribute__((used)) static void name(void) {}
		PIECE(a, "called.part.0") PIECE(b, "headless.part.0") PIECE(c, "whole.part.0")
		PIECE(d, "whole.cold")
		void called(void) { a(); }
		void whole(void) {}
		int main(void) { b(); c(); }
	END
	gcc -O0 parts.c -o parts
	assert_equal "$(describe parts '.*[.](part.0|cold)')" \
		'called|part|?:0 headless|call|?:0 whole|part|?:0 whole|call|?:0'
}

@test "a stripped program is named through its debuglink, unless the CRC differs" {
	gcc -O2 -g app.c -o app
	objcopy --only-keep-debug app app.debug
	objcopy --strip-all --add-gnu-debuglink=app.debug app stripped
	assert_equal "$(describe app main stripped)" 'main|call|/app.c:4'
	mkdir .debug
	mv app.debug .debug
	assert_equal "$(describe app main "$PWD/stripped")" 'main|call|/app.c:4'
	echo >>.debug/app.debug
	assert_equal "$(describe app main stripped)" '?|call|?:0'
}

@test "a stripped program is named through its build id, below its own root" {
	local debug=root/usr/lib/debug/.build-id/01/23456789abcdef.debug

	mkdir -p "${debug%/*}"
	clang-19 -O2 -g -Wl,--build-id=0x0123456789abcdef app.c -o app
	strip app -o root/app
	objcopy --only-keep-debug app "$debug"
	assert_equal "$(describe app main /app root)" 'main|call|/app.c:4'
	clang-19 -O2 -g -Wl,--build-id=0x0123456789abcdee app.c -o "$debug"
	assert_equal "$(describe app main /app root)" '?|call|?:0'
}

@test "--binary names a stripped program's trace, and refuses any other build" {
	gcc -O2 -g -Wl,--build-id=0xaabbccdd app.c -o app
	gcc -O2 -g -Wl,--build-id=0x11223344 app.c -o other
	objcopy --only-keep-debug app app.debug
	strip app -o prog
	offsets app 'main|scale.*' | "$PROGRAMS/name_functions" trace prog >t.trace

	run --separate-stderr tracectl report t.trace
	assert_contains "$output" "prog+0x$(offsets app main)"
	assert_contains "$stderr" '--binary'
	assert_equal "$(reported --binary app t.trace 2>&1 | tail -1)" 'main scale'
	assert_equal "$(tracectl report --json --binary app.debug t.trace |
		jq -r '.functions[] | select(.name == "main") | "\(.file):\(.line)"')" "$PWD/app.c:4"

	run tracectl report --binary other t.trace
	assert_status 1
	assert_contains "$output" 'its build id is 11223344, but the traced prog had aabbccdd'
	run tracectl report --binary prog t.trace
	assert_status 1
	assert_contains "$output" 'stripped too'
	run tracectl report --binary app.c t.trace
	assert_status 1
	assert_contains "$output" 'not an ELF'
}

@test "a recorded program reads the same without its file, and a stripped one with --binary" {
	for cc in gcc clang-19; do
		tracectl cc $cc -O2 -g app.c -o app
		strip app -o prog
		run tracectl record --threshold 0 -o stripped.trace -- ./prog
		run tracectl record --threshold 0 -o named.trace -- ./app
		mv app moved
		assert_equal "$(reported named.trace)" 'main scale'
		[[ $(reported stripped.trace) =~ ^prog\+0x[0-9a-f]+\ prog\+0x[0-9a-f]+$ ]]
		assert_equal "$(reported --binary moved stripped.trace)" 'main scale'
	done
}

@test "--binary does not guess at a program that had no build id" {
	gcc -O2 -Wl,--build-id=none app.c -o app
	offsets app main | "$PROGRAMS/name_functions" trace app >t.trace
	run tracectl report --binary app t.trace
	assert_status 1
	assert_contains "$output" 'had no build id'
}

@test "info lists muted functions, and report mentions them" {
	gcc -O2 -Wl,--build-id app.c -o app
	offsets app 'main|scale.*' | "$PROGRAMS/name_functions" trace app >t.trace
	assert_equal "$(tracectl info --json --binary app t.trace | jq -c .muted)" \
		'[{"name":"main","image":1,"from_ns":6000}]'
	[[ $(tracectl info --binary app t.trace | tail -1) =~ ^\ +1(\.0*)?\ ?us\ +main$ ]]
	run --separate-stderr tracectl report t.trace
	assert_contains "$stderr" 'muted 1 function,'
}

@test "of a function's aliases, the global and short one names it" {
	cat >alias.c <<-'END'
		long parse(long a) { return a * 7; }
		#define ALIAS(name, ...) long name(long) __attribute__((alias("parse"), __VA_ARGS__));
		ALIAS(a_longer_parse, used) ALIAS(_p, used) ALIAS(p, weak)
		int main(void) { return 0; }
	END
	gcc alias.c -o alias
	assert_equal "$(describe alias parse | cut -d'|' -f1)" parse
}
