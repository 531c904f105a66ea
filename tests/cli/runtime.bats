#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The recorder, on the programs in tests/runtime. Each test runs with gcc and with clang.

load helpers

COMPILERS=(gcc clang-19)

setup_file() {
	local cc name

	cd "$BATS_FILE_TMPDIR" || return
	for cc in "${COMPILERS[@]}"; do
		local build=(tracectl cc "$cc" -O2 -gdwarf-4 -D_GNU_SOURCE -pthread) from=$TOP/tests/runtime

		for name in registers control process exits; do
			"${build[@]}" -o "$name-$cc" "$from/$name.c"
		done
		"${build[@]}" -shared -fPIC -o "plugin-$cc" "$from/plugin.c"
		"${build[@]}" -shared -fPIC -DLARGE -o "plugin-$cc-large" "$from/plugin.c"
		"${build[@]}" -foptimize-sibling-calls -o "tails-$cc" "$from/tails.c" "$PWD/plugin-$cc" -Wl,-z,lazy
		"${build[@]}" -o "api-$cc" "$from/api.cc" -lstdc++
	done
	tracectl cc clang-19 -O2 -D_GNU_SOURCE -DMUSTTAIL -o musttail-clang-19 "$TOP/tests/runtime/tails.c" \
		"$PWD/plugin-clang-19" -Wl,-z,now
}

# each PROGRAM SCENARIO [RECORD OPTION...] -- CHECK...: records with each compiler, runs CHECK.
each() {
	local program=$1 scenario=$2 options=() cc

	shift 2
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	for cc in "${COMPILERS[@]}"; do
		echo "with $cc:"
		PLUGIN=$BATS_FILE_TMPDIR/plugin-$cc tracectl record --threshold 0 "${options[@]}" \
			-o t.trace -- "${UNDER[@]}" "$BATS_FILE_TMPDIR/$program-$cc" "$scenario" >out
		"${@:2}"
	done
}

# gives JQ EXPECTED, on the array of what `show` gives.
gives() {
	assert_equal "$(tracectl show --json t.trace | jq -rsc "$1")" "$2"
}

# tree 'main .callee ..its_callee:end'. An end of "return" goes without saying.
tree() {
	gives 'map(select(.type == "call")
		| ("." * .depth // "") + .name + (":" + .end | select(. != ":return") // "")) | join(" ")' "$1"
}

count_of() {
	tracectl report --json t.trace | jq --arg name "$1" '[.functions[] | select(.name == $name).count] | add // 0'
}

# counts NAME=COUNT...
counts() {
	local pair

	for pair; do
		assert_equal "${pair%=*}=$(count_of "${pair%=*}")" "$pair"
	done
}

dropped() {
	tracectl info --json t.trace | jq .events.dropped
}

@test "a function that ends in return usleep(150000) lasts 150 ms" {
	each control napping -- gives 'map(select(.name == "nap") | [.end, .dur_ns >= 149e6])' \
		'[["return",true]]'
}

@test "tail calls: direct, through a pointer, and out of traced code" {
	each tails chain -- tree 'main .chain ..first:tail ...middle:tail ....last'$(
		)' ..into_out:tail ...out:tail-out ..into_out:tail ...out:tail-out'
}

@test "a tail call through the PLT is followed once its entry is bound" {
	each tails plt -- tree 'main .through_plt ..to_library:tail-out ..plugin_entry ...plugin_inner'$(
		)' ..to_library:tail ...plugin_entry ....plugin_inner'
}

@test "musttail makes tail calls, and nothing else does" {
	COMPILERS=(clang-19)
	each musttail chain -- tree 'main .chain ..first:tail ...middle:tail ....last'$(
		)' ..into_out:tail ...out ..into_out:tail ...out'
	each musttail plt -- tree 'main .through_plt ..to_library:tail ...plugin_entry ....plugin_inner'$(
		)' ..to_library:tail ...plugin_entry ....plugin_inner'
	each musttail endless -- counts ping=100001 pong=100000
}

@test "a call that migrates and sleeps, then tail-calls a short one, is kept" {
	each tails wandering --threshold 1s -- gives \
		'map(select(.name == "wander") | [.end, .dur_ns > 2.1e9, .flags])' '[["tail",true,[]]]'
}

@test "a tail chain is judged by its whole length, and not leg by leg" {
	each tails legs --threshold 50ms -- gives \
		'map(select(.name | IN("leg_a", "leg_b")) | [.name, .dur_ns > (if .name == "leg_a" then 89e6 else 59e6 end)])' \
		'[["leg_a",true],["leg_b",true]]'
}

@test "an endless tail chain takes bounded memory and loses no call" {
	each tails endless -- counts ping=100001 pong=100000
}

@test "longjmp unwinds the frames that it leaves, and lends their time to no other call" {
	each control jumping -- tree \
		'main .jumping ..catcher ...passer:unwound ....thrower:unwound ...leaf ..leaf'
	each control jumping --threshold 90ms -- tree 'main .jumping ..catcher'
}

@test "an exception unwinds the frames that it leaves" {
	each api exceptions -- tree 'main .exceptions ..passer:unwound ...thrower:unwound ..leaf'
}

@test "three threads over many blocks, with their destructors" {
	each process threads -- counts worker=3 step=15000 farewell=3
}

@test "every typed event arrives, the last one too, and marks keep their calls" {
	each api events --threshold 1s -- gives '[
		(map(select(.type == "mark")) | length), map(select(.text == "a mark") | .text),
		(map(select(.type == "call").name) | group_by(.) | map([.[0], length]))]' \
		'[2001,["a mark"],[["events",1],["main",1],["marked",1],["typed",2000]]]'
	each api events -- gives 'map(select(.arg) | [.name, (.arg | tostring)])' '[["with_arg","1000"]]'
}

@test "spans nest with calls, also when a constructor begins them" {
	each api spans -- tree 'main .spans ..outer ...span::span ...inner ....leaf ....span::~span ..leaf'
}

@test "argument and result registers and errno survive the slow paths" {
	each registers all --skip 'untraced_*' -- counts integers=3000 reals=3000 variadic=3000 windows=3000
}

storm_is_whole() {
	local calls handled

	read -r calls handled <out
	counts "leaf=$calls" "handler=$handled" "in_handler=$handled"
	assert_equal "$(tracectl report --json t.trace | jq '[.functions[].p50_ns | select(. == null)] | length')" 0
}

@test "every call in a signal handler is kept, wherever the signal lands" {
	each control storm --buffer 64M -- storm_is_whole
}

storm_is_accounted_for() {
	local calls handled

	read -r calls handled <out
	counts "leaf=$calls"
	assert_equal $((2 * $(count_of handler) + 2 * $(count_of in_handler) + $(dropped))) $((4 * handled))
}

@test "without rseq, a handler's calls are kept or counted as dropped" {
	UNDER=(env GLIBC_TUNABLES=glibc.pthread.rseq=0)
	each control storm --buffer 64M -- storm_is_accounted_for
}

@test "a handler on a signal stack above the frames nests, and may jump out" {
	each control signal-stack -- tree 'main .signal_stack ..interrupted ...handler ....in_handler ...leaf'$(
		)' ..interrupted:unwound ...handler:unwound ....in_handler ..leaf'
}

@test "coroutines run unharmed, and each call counts once" {
	each control coroutines -- counts coroutine=2 yield=100 resume=102 leaf=100 coroutines=1
}

too_deep_is_counted() {
	counts leaf=1 deep=1
	assert_equal $((2 * $(count_of recurse) + $(dropped))) 140000
}

@test "calls past the greatest depth are counted as dropped" {
	each control deep -- too_deep_is_counted
}

@test "each child of fork, of the bare syscall and of exec has its own calls" {
	each process forks -- gives 'map(select(.name == "step")) | group_by(.pid) | map(length) | sort' '[2,5,6]'
}

@test "children of vfork and clone that share the thread's memory do not write its ring" {
	each process sharing -- counts step=20000 in_child=0 reap=2 sharing=1
}

@test "a program that closes all descriptors is still recorded, and finds none of ours" {
	each process daemon -- counts step=15000
}

@test "a library that is loaded and unloaded many times is traced each time" {
	each process plugins -- counts plugin_entry=20 plugin_inner=20
}

@test "threads whose first event is in a key's destructor give their rings back" {
	each exits brief-threads --user-fn farewell -- counts farewell=100
}

@test "threads whose first event is after their destructors harm no later thread" {
	each exits brief-threads --user-fn free -- gives 'map(select(.name == "free").tid) | unique | length' 151
	each exits brief-threads --user-fn free --user-fn farewell -- counts farewell=100
}

@test "two runtimes in one process, by dlmopen, leave each other's threads alone" {
	each exits namespaces -- counts step=6 plugin_entry=3
}

stack_use_is_small() {
	counts step=1
	cat out
	(($(<out) < 1536))
}

@test "the first event of a process fits on a small stack" {
	each exits stack-use --user-fn step -- stack_use_is_small
}

@test "a library still runs after exit has finalised it and another has been loaded" {
	each exits late-load -- counts plugin_entry=1
}

@test "a handler that jumps out of a message to the keeper leaves no descriptor open" {
	each exits interrupted-messages -- counts interrupted_messages=1
}

@test "under valgrind" {
	UNDER=(valgrind -q --error-exitcode=9)
	each process threads -- counts worker=3 step=15000
}

@test "under gdb, single steps get through the hooks" {
	UNDER=(gdb -q -batch -nx -ex 'break *steps' -ex run -ex delete -ex 'stepi 3000' -ex continue --args)
	each process three-steps -- counts step=3
}

@test "the hooks' slow paths call nothing outside the runtime" {
	run bash -c 'nm -uj "$0"/obj/user/runtime/{api,calls,ring,site}.pic.o | grep -v "^tc_\|:$\|^$\|^_GLOBAL"' "$BUILD_DIR"
	assert_equal "$output" ''
	run bash -c 'objdump -d "$0/lib/libtracecore.a" | grep -c "%[xyz]mm"' "$BUILD_DIR"
	assert_equal "$output" 0
}
