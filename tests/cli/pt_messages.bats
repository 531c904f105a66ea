#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
# What the commands say of Intel PT captures and options that fall short, and the listing's names.

load helpers

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	export APP=$PWD/app CPUS=$PWD/cpus THREAD=$PWD/thread
	cat >app.c <<-'EOF'
		#include <unistd.h>
		volatile int total;
		__attribute__((noinline)) void add(int n) { total += n; }
		int main(void) { for (int i = 0; i < 40; i++) add(getpid()); return 0; }
	EOF
	cc -O1 app.c -o app -Wl,-z,now
	"$PROGRAMS/step_pt" -f main -m cpu -t 2 "$CPUS" "$APP"
	"$PROGRAMS/step_pt" -f main "$THREAD" "$APP"
}

# Copies the per-CPU bundle to ./b, changed by the jq filter $1. `app` is the program's module.
edit() {
	mkdir -p b
	cp "$CPUS"/* b
	jq "def app: .processes[0].modules[] | select(.systemPath | endswith(\"/app\")); $1" \
		"$CPUS/trace.json" >b/trace.json
}

# says STATUS TEXT ARGUMENT...
says() {
	run tracectl "${@:3}"
	assert_status "$1"
	assert_contains "$output" "$2"
}

@test "a --binary that is absent, unfit, unmatched or replaced is never passed over in silence" {
	edit '(app).systemPath = "/opt/none/app"'
	cp "$APP" app
	cp app moved
	echo text >text
	says 1 'cannot use --binary none' report b --binary none
	says 1 '--binary text is not an ELF file' report b --binary text
	says 0 '--binary moved was not used' report b --binary moved
	says 1 '--binary moved was not used' report "$CPUS" --binary moved
	says 0 'moved is ignored' report b --binary moved --binary app
	assert_equal "$(grep -c 'not used\|not found' <<<"$output")" 0
	says 0 'first is ignored' report b --sysroot first --sysroot /
}

@test "info lists every missing binary, and a listed module is not called unlisted" {
	edit '(app) += {systemPath: "/opt/none/app", uuid: "0123456789abcdef"} |
		.processes[0].modules += [{systemPath: "/opt/none/lib", loadAddress: 4096}]'
	assert_equal "$(tracectl info --json b | jq -c '.pt.missing_binaries | map([.path, .build_id])')" \
		'[["/opt/none/app","0123456789abcdef"],["/opt/none/lib",""]]'
	says 0 'binaries not found: 2' info b
	grep -Eq '^0123456789abcdef +/opt/none/app$' <<<"$output"
	assert_equal "$(grep -c 'names no file' <<<"$output")" 0
	run tracectl check b 'count(xyzzy)==0'
	assert_contains "$output" 'missing binaries'
	edit 'del(app)'
	says 0 'names no file' report b
}

@test "a file that is there but of no use is named with its fault" {
	edit '(app) += {systemPath: "/opt/none/app", file: "copy"}'
	echo text >b/copy
	says 0 'b/copy was not used: it is not an ELF file' report b
	objcopy --only-keep-debug "$APP" b/copy
	says 0 'b/copy was not used: it holds no code' report b
	cp "$APP" b/copy
	printf '\xb7' | dd of=b/copy bs=1 seek=18 conv=notrunc status=none
	says 0 'b/copy was not used: it is not for x86' report b
}

@test "a gap in the listing names the missing file" {
	mkdir root
	cp --parents "$APP" root
	tracectl show --instructions "$THREAD/perf.data" --sysroot root >text
	grep -Eq 'gap: missing-binary at 0x[0-9a-f]+ in /.*/libc\.so\.6 --$' text
	assert_equal "$(tracectl show --instructions --json "$THREAD/perf.data" --sysroot root |
		jq -r '.recorded_path // empty | sub(".*/"; "")' | sort -u)" libc.so.6
}

@test "a bundle without packets, for another CPU or with a wrong clock names the field" {
	edit 'del(.cpus)'
	says 1 'cpus is missing, and no thread has an iptTrace' report b
	edit '.cpus = []'
	says 1 'cpus is empty' report b
	edit '.processes[0].triple = "aarch64-linux"'
	says 1 'processes[0].triple must be an x86 one' report b
	edit '.tscPerfZeroConversion.timeZero = 0'
	says 0 tscPerfZeroConversion report b
	rm b/trace.json
	says 1 'without a trace.json' info b
}

@test "the advice for a capture without switches is for perf" {
	says 1 'perf record -a' threads "$THREAD"
	says 1 'perf record -a' export "$THREAD" --format folded --time off-cpu -o out
}

@test "an empty listing blames the filter that emptied it" {
	says 0 'no thread matches' show --instructions "$CPUS" --tid 5
	says 0 'matches --name' show --instructions "$CPUS" --name nope
	says 0 'matches --from' show --instructions "$CPUS" --from 1s
	says 0 'matches --from' show --instructions "$CPUS" --from 1s --name add
}

@test "a thread without a name is called the same by every command" {
	for command in info show threads 'show --instructions' 'export --format folded -o -'; do
		# shellcheck disable=SC2086
		says 0 '[unnamed]' $command "$CPUS"
	done
	says 0 '[unnamed]' why "$CPUS" add
}

@test "the stub of an indirect function has that function's name" {
	cat >pick.c <<-'EOF'
		static int zero(void) { return 0; }
		static void *resolve(void) { return zero; }
		int picked(void) __attribute__((ifunc("resolve")));
		int main(void) { return picked(); }
	EOF
	cc pick.c -o pick
	"$PROGRAMS/step_pt" -f main b ./pick
	says 0 '<picked@plt>' show --instructions b --name main
}

@test "the listing names targets and stubs as objdump does, for each kind of PLT" {
	for flags in -Wl,-z,now '-fcf-protection -Wl,-z,ibtplt,-z,now' '-no-pie -Wl,-z,now' -fno-plt; do
		# shellcheck disable=SC2086
		cc -O1 $flags "$APP.c" -o app
		rm -rf b
		"$PROGRAMS/step_pt" -f main b ./app
		tracectl show --instructions b --name main --name add --name '*@plt' >text
		diff <(grep -E ' main(\+| *$)' text | grep -o '<.*>' | sort -u) \
			<(objdump -d --disassemble=main app | grep -E '\s(call|j[a-z]+) ' | grep -o '<.*>' |
				sed 's/@GLIBC[^>]*/@got/' | sort -u)
		[[ $flags == -fno-plt ]] || grep -Eq 'jmp.*\(%rip\) <getpid@got> +getpid@plt' text
		grep -Eq '\(%rip\).* add(\+|$)' text
	done
	assert_equal "$(tracectl show --instructions --json "$THREAD" --name main |
		jq -r 'select(.target_offset == 0).target' | sort -u | paste -sd,)" add,getpid@plt
}
