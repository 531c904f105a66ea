#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Branch snapshots in traces, and the names of their addresses, which binutils checks.

load helpers
load traces

STORED=$TOP/tests/formats/snapshots.trace

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	printf '%s\n' 'int leaf(int x)' '{' '	return x + 1;' '}' 'int main(void)' '{' \
		'	return leaf(2);' '}' >app.c
	gcc -g -fPIE -pie -Wl,--build-id -o app app.c
	gcc -g -O1 -Wl,--build-id -o other app.c
	strip -o stripped app
	objcopy --only-keep-debug app app.debug
}

symbol() {
	echo "0x$(nm "$BATS_FILE_TMPDIR/app" | awk -v name="$1" '$3 == name { print $1 }')"
}

# app_trace FILE: a branch from main+4 to leaf, with FILE mapped where app was.
app_trace() {
	local id
	id=$(readelf -n "$BATS_FILE_TMPDIR/app" | awk '/Build ID/ { print $3 }')
	make_trace app.trace <<-EOF
		thread 7 7 app
		0 map 7 501000 1000 1000 $id $1
		10 branches $(printf '%x>%x' $(($(symbol main) + 0x500004)) $(($(symbol leaf) + 0x500000)))
	EOF
}

places() {
	tracectl show app.trace --json "$@" | jq -r '.entries[0] | .from_place, .to_place |
		"\(.function)+\(.offset) \(.file):\(.line)"'
}

true_places() {
	local app=$BATS_FILE_TMPDIR/app
	echo "main+4 $(addr2line -e "$app" "$(printf %x $(($(symbol main) + 4)))")"
	echo "leaf+0 $(addr2line -e "$app" "$(symbol leaf)")"
}

@test "a stored trace shows its snapshots in place" {
	diff -u - <(tracectl show "$STORED") <<'EOF'
app (pid 7, tid 7)
         START CPU   DURATION  LAYER    CALL
   0.000000000   0    9.00 us  user     main
   0.000000100   0     200 ns  user       leaf
   0.000000200   0             branch       sample: 3 branches, newest first [simulated]
                                              main+0x9 (app.c:7) -> leaf (app.c:2), 12 cycles [mispredicted]
                                              vfs_read+0x20 -> libgone.so+0x2010, 1 cycle
                                              0x1 -> 0x2
   0.000001000   0             branch     sample: 1 branch [software]
                                            leaf+0xe (app.c:4) -> main+0xe (app.c:8)
                                            at main+0xe (app.c:8)
                                            called from libgone.so+0x2010
EOF
}

@test "JSON gives addresses as hex strings, and only what the source knew" {
	diff -u - <(tracectl show "$STORED" --json | jq -c 'select(.type == "branches") |
		[.tid, .depth, .simulated, .software, [.frames[].ip]],
		(.entries[] | [.from, .to, .mispredicted, .cycles])') <<'EOF'
[7,2,true,false,[]]
["0x501141","0x501129",true,12]
["0xffffffff81000020","0x700010",false,1]
["0x1","0x2",null,null]
[7,1,false,true,["0x501146","0x700010"]]
["0x501137","0x501146",null,null]
EOF
}

@test "a snapshot keeps its calls, and follows the filters" {
	shown() {
		tracectl show "$STORED" --json "$@" | jq -rs 'map(.name // .ts_ns) | join(" ")'
	}
	[ "$(shown --threshold 1ms)" = "main leaf 1200 2000" ]
	[ "$(shown --name leaf)" = "leaf 1200" ]
	[ "$(shown --from 500ns)" = "main 2000" ]
	[ "$(shown --depth 2)" = "main leaf 2000" ]
}

@test "info counts snapshots, and says that they are simulated" {
	[ "$(tracectl info "$STORED" --json | jq -c '[.snapshots, .simulated, .marks, .events.kept]')" = "[2,true,0,6]" ]
	tracectl info "$STORED" | grep -q '^Branches *simulated'
	app_trace absent
	[ "$(tracectl info app.trace --json | jq -c '[.snapshots, .simulated]')" = "[1,false]" ]
}

@test "the other reading commands take a trace with snapshots" {
	[ "$(tracectl report "$STORED" --json | jq -c '[.functions[].self_ns] | sort')" = "[200,8800]" ]
	[ "$(tracectl why "$STORED" main --json | jq .call.dur_ns)" = 9000 ]
	tracectl check "$STORED" 'count(leaf) == 1'
	[ "$(tracectl export "$STORED" -f ndjson | wc -l)" = 2 ]
	for format in perfetto flamegraph folded html csv; do
		tracectl export "$STORED" -f "$format" -o "out.$format"
		grep -qa leaf "out.$format"
	done
	grep -qa simulated out.perfetto
}

@test "addresses have binutils' names and lines, also once the program is gone" {
	cp "$BATS_FILE_TMPDIR/app" "my app"
	app_trace "$PWD/my app"
	rm "my app"
	diff -u <(true_places) <(places)
}

@test "a file of another build gives no names" {
	app_trace "$BATS_FILE_TMPDIR/other"
	[ "$(places | uniq)" = "null+null null:null" ]
	diff -u <(true_places) <(places --binary "$BATS_FILE_TMPDIR/app")
}

@test "--binary names a stripped program's addresses, and refuses another build" {
	app_trace "$BATS_FILE_TMPDIR/stripped"
	tracectl show app.trace | grep -q ' -> stripped+0x1'
	diff -u <(true_places) <(places --binary "$BATS_FILE_TMPDIR/app.debug")
	run tracectl show app.trace --binary "$BATS_FILE_TMPDIR/other"
	[[ $status == 1 && $output == *"is another build"* ]]
	run tracectl show app.trace --binary "$BATS_FILE_TMPDIR/stripped"
	[[ $status == 1 && $output == *"is stripped too"* ]]
}

@test "an address means what its own process had mapped at the time" {
	make_trace maps.trace <<-EOF
		thread 7 7 app
		50 map 7 1000 1000 3000 - /absent/new$(printf '\033')
		0 map 7 1000 2000 0 - /absent/old
		0 map 8 1000 2000 0 - /absent/foreign
		10 branches 1010>3000
		60 branches 1010>2010
	EOF
	diff -u - <(tracectl show maps.trace | sed -n 's/^ *\(.* -> \)/\1/p') <<'EOF'
old+0x10 -> 0x3000
new\x1b+0x3010 -> old+0x1010
EOF
}

@test "kernel addresses take the nearest symbol below them" {
	printf '%s\n' 'ffffffff81000100 t second.cold' 'ffffffff81000000 T first' \
		'ffffffff81000080 D data' $'ffffffffc0000000 t third\t[module]' >kallsyms
	KALLSYMS=kallsyms make_trace kernel.trace <<-EOF
		thread 7 7 app
		10 branches ffffffff81000000>ffffffff81000090 ffffffff81000104>ffffffffc0000001 ffffffff80000000>ffffffffd0000000
	EOF
	diff -u - <(tracectl show kernel.trace | sed -n 's/^ *\(.* -> \)/\1/p') <<'EOF'
first -> first+0x90
second+0x4 -> third+0x1
0xffffffff80000000 -> 0xffffffffd0000000
EOF
}
