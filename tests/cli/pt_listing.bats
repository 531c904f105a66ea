#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `show --instructions` and `profile` on encoded Intel PT, against the single-stepped run.

load helpers

setup_file() {
	export SUBJECT=$PROGRAMS/pt_subject WHOLE=$BATS_FILE_TMPDIR/whole HURT=$BATS_FILE_TMPDIR/hurt
	"$PROGRAMS/step_pt" -f main -m cpu -t 2 "$WHOLE" "$SUBJECT"
	"$PROGRAMS/step_pt" -f main -b 128 -d overflow "$HURT" "$SUBJECT"
}

truth() {
	python3 "$BATS_TEST_DIRNAME/pt_listing.py" "$1" "${2:-$WHOLE}" "$SUBJECT"
}

listing() {
	tracectl show --instructions "$WHOLE/trace.json" "$@"
}

# As BOLT's lines, with one kind of range.
flow() {
	tracectl profile "$1" --binary "$SUBJECT" --format bolt |
		awk '{ sum[toupper($1) " " $2 " " $3] += $4 } END { for (k in sum) print k, sum[k] }' | sort
}

@test "instructions have objdump's functions and offsets, and addr2line's lines" {
	listing --json | jq -c \
		'select(.binary // "" | endswith("/pt_subject")) | select(.function // ".plt" | test("[.@]plt") | not)' >own
	diff <(jq -rs 'group_by(.tid)[][] | "\(.function)+\(.offset)"' own) <(truth names)
	start=$(nm "$SUBJECT" | awk '$3 == "visit" { print $1 }')
	assert_equal "$(jq -r 'select(.function == "visit" and .offset == 0) | .line' own | sort -u)" \
		"$(addr2line -e "$SUBJECT" "$start" | sed 's/.*://; s/ .*//')"
	assert_equal "$(jq -r 'select(.function == "visit") | .text' own | tail -1)" ret
}

@test "the text gives each instruction a line, with its CPU and an estimated time" {
	listing --tid 1000 >text
	assert_contains "$(head -1 text)" 'tid 1000)'
	diff <(awk '/^ *~/ { sub(/^0x/, "", $3); print $3 }' text) \
		<(awk '{ sub(/^0x/, "", $1); print $1 }' "$WHOLE/1000.truth")
	assert_equal "$(awk '/^ *~/ { print $2 }' text | sort -u | paste -sd,)" 0,1
	grep -Eq ' ret +visit\+0x[0-9a-f]+ \(pt_subject\.c:[0-9]+\)$' text
}

@test "the name and time filters choose among the instructions" {
	listing --json --tid 1001 >all
	diff <(listing --json --tid 1001 --name 'chain_*') <(grep '"function":"chain_' all)
	read -r from to < <(jq -rs 'map(.ts_ns) | "\(.[length / 3 | floor]) \(.[length / 2 | floor])"' all)
	diff <(listing --json --tid 1001 --from "@${from}ns" --to "@${to}ns" | jq -r '.ip // empty') \
		<(jq -r "select(.ts_ns >= $from and .ts_ns <= $to) | .ip" all)
	assert_contains "$(listing --name nothing 2>&1)" 'no instruction matches'
}

@test "a gap stands among the instructions with its cause" {
	assert_contains "$(tracectl show --instructions "$HURT/trace.json")" '-- gap: overflow --'
	assert_equal "$(tracectl show --instructions --json "$HURT/trace.json" |
		jq -r '.cause // .type' | uniq | paste -sd,)" instruction,overflow,instruction
}

@test "--instructions refuses a file without any, and options for calls" {
	run tracectl show --instructions "$SUBJECT"
	assert_status 1
	assert_contains "$output" 'holds no instructions'
	run listing --threshold 1us
	assert_status 2
}

@test "a profile counts each branch and range as often as it ran" {
	truth bolt | sort >expected
	diff <(flow "$WHOLE/trace.json") expected
	diff <(flow "$WHOLE/perf.data") expected
	tracectl profile "$WHOLE/trace.json" --binary "$SUBJECT" --format counts >ranges
	diff <(grep -E '^[0-9a-f]{1,8}->?[0-9a-f]+:' ranges | sort) <(truth counts | sort)
}

@test "a profile invents nothing at a gap" {
	flow "$HURT/trace.json" >counted 2>messages
	assert_contains "$(<messages)" 'gaps, where nothing is counted: 1'
	run ! grep bogus messages
	[[ -s counted ]]
	truth bolt "$HURT" >expected
	awk 'NR == FNR { ran[$1, $2, $3] = $4; next } $4 > ran[$1, $2, $3] { exit 1 }' expected counted
}

# The threads make the run once and twice.
@test "contexts have the callers that the program is known to have" {
	tracectl profile "$WHOLE/trace.json" --binary "$SUBJECT" --format context >contexts
	entries() { sed -En "s/:[0-9.]+ @ /,/g; s/^\[(.*\b$1)\]:[0-9]+:([1-9][0-9]*)$/\1 \2/p" contexts; }
	assert_equal "$(entries visit)" 'main,one_round,each,visit 24'
	assert_equal "$(entries landed)" 'main,one_round,attempt,landed 9'
	assert_equal "$(grep '^\[' contexts | grep -v '^\[main' | cut -d: -f1)" '[compare]'
}

@test "bytes that are no instruction are a gap, and the listing goes on" {
	printf '.globl _start\n_start: nop; .byte 6; syscall; cld; syscall\n' >code.s
	cc -nostdlib -static -Wl,-N,-Ttext=0x1000,--build-id=none,--no-warn-rwx-segments -o code code.s
	# PSB, MODE.Exec, PSBEND, then a TIP.PGE and a TIP.PGD for each of 0x1000 and 0x1004.
	python3 -c 'open("packets", "wb").write(bytes.fromhex(
		"0282" * 8 + "9901 0223 5100100000 01 5104100000 01"))'
	jq -n '{type: "intel-pt", cpuInfo: {vendor: "GenuineIntel", family: 6, model: 85, stepping: 4},
		processes: [{pid: 1, threads: [{tid: 1, iptTrace: "packets"}],
			modules: [{systemPath: "code", loadAddress: 4096}]}]}' >trace.json
	tracectl show --instructions --json trace.json >out 2>warnings
	assert_equal "$(jq -r '.text // .cause' out | xargs)" 'nop damaged cld syscall'
	grep -q 'code has no instruction at offset' warnings
}
