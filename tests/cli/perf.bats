#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
# perf's files: real recordings against perf itself, and files whose contents are known.

load helpers

perf_data() {
	python3 "$BATS_TEST_DIRNAME/perf_data.py" "$@"
}

# Each of these two prints a line a sample: its tid, its time and its branches.
ours() {
	tracectl show --json "$1" | jq -r 'select(.type == "branches") | "\(.tid) \(.ts_ns) " + (.entries |
		map("\(.from)/\(.to)/\(if .mispredicted then "M" else "P" end)/\(.cycles // 0)") | join(" "))'
}

perfs() {
	perf script -f --ns -F tid,time,brstack -i "$1" |
		sed -E 's,/([MP])/./.(/[0-9]+)[^ ]*,/\1\2,g; s/\.([0-9]+):/\1/; s/ +/ /g; s/^ | $//g'
}

@test "real recordings give the branches that perf prints, and so does its text" {
	require_data lbr
	for file in "$SHARED_DATA"/lbr/perf.data.*; do
		perfs "$file" | sort >expected
		[ -s expected ]
		ours "$file" 2>warnings | sort | diff expected -
		perf script -f --ns --show-mmap-events -F +brstack -i "$file" >default.txt
		ours default.txt 2>>warnings | cut -d' ' -f2- | sort | diff <(cut -d' ' -f2- expected | sort) -
		assert_equal "$(cat warnings)" ''
	done
}

@test "any choice of fields gives the samples in time order, from a file, a pipe or zstd" {
	for seed in 1 2; do
		for form in file pipe zstd zstd2; do
			perf_data random "$seed" "$form" made.data >expected
			ours made.data 2>warnings | diff expected -
			grep -q 'lost while recording: 17$' warnings
			[ "$form" != file ] || perfs made.data | diff expected -
		done
	done
}

@test "a cut or damaged perf.data gives what is sound" {
	for form in file pipe zstd; do
		perf_data random 5 "$form" "$form.data" >expected
		perf_data damage "$form.data"
	done
}

@test "a child inherits its parent's mappings, with their build ids" {
	echo 'int main(void) { for (volatile int i = 0; i < 999; i++); }' >loop.c
	cc -g -O1 -pie -fPIE -Wl,--build-id -o loop loop.c
	"$PROGRAMS/step_lbr" -n 3000 -- ./loop >loop.txt
	tracectl profile --binary loop loop.txt >expected
	grep -q '^main:[1-9]' expected
	for how in mmap header; do
		perf_data forked loop.txt "$(readelf -n loop | sed -n 's/.*Build ID: //p')" "$how" a.data
		tracectl profile --binary loop a.data | diff expected -
		perf_data forked loop.txt 0123456789abcdef "$how" a.data
		run ! tracectl profile --binary loop a.data
		[[ $output == *0123456789abcdef* ]]
	done
	sed 's/^  *[0-9a-f]* *0x/3\n&/' loop.txt >counted.txt
	diff <(tracectl profile --binary loop counted.txt) \
		<(tracectl profile --binary loop loop.txt loop.txt loop.txt)
}

@test "text reads the same however it was saved" {
	printf '\t4005d0\n\t400700\n 0x4005C0/0x4005d0/M/-/-/7/COND  0xffffffff81000000/0x1\n' >clean.txt
	assert_equal "$(ours clean.txt)" '0 0 0x4005c0/0x4005d0/M/7 0xffffffff81000000/0x1/P/0'
	tracectl show --json clean.txt >expected
	assert_equal "$(jq -c '[.frames[].ip]' expected)" '["0x4005d0","0x400700"]'
	for edit in 's/$/\r/' '1s/^/\xef\xbb\xbf/' '1s/^/\n# note\n/' 's/$/ \t/' '3s/.*/\n\U&\n/'; do
		sed "$edit" clean.txt >saved.txt
		tracectl show --json saved.txt 2>&1 | diff expected -
	done
	tr '\n' '\r' <clean.txt >saved.txt
	tracectl show --json saved.txt 2>&1 | diff expected -
}

@test "a snapshot's side is where its newest branch went" {
	printf ' 10 %s\n' '0x10/0xffffffff81000000 0x1/0x2' '0xffffffff81000000/0x10' >sides.txt
	assert_equal "$(tracectl show --json sides.txt | jq -r .side)" $'kernel\nuser'
}

@test "broken lines are counted, and cost only what they must" {
	printf '%s\n' ' 10 0x1/0x2 0x3/zz 0x5/0x6' ' nope 0x7/0x8' ' 10' ' 10 0x9/0x12345678123456789' >flat.txt
	printf ' 10 0xa/0xb/P/-/-/1 0xc/0xd' >>flat.txt
	run --separate-stderr ours flat.txt
	assert_equal "$output" $'0 0 0x1/0x2/P/0\n0 0 0xa/0xb/P/1'
	[[ $stderr == *'4 broken lines; the first is line 1'* ]]
	printf '\t10\njunk\n\t20\n 0x1/0x2\n' >hybrid.txt
	assert_equal "$(tracectl show --json hybrid.txt 2>warnings | jq -c '[.frames[].ip]')" '["0x20"]'
	printf '\t30\n' >>hybrid.txt
	run ! tracectl show hybrid.txt
	[[ $output == *'its last stack has no line of branches'* ]]
}

@test "a NUL breaks its line" {
	printf '%64s 0x1/0x2\nab\0cd\n 10 0x3/0x4\0 0x5/0x6\n' 10 >nul.txt
	run timeout 20 tracectl show nul.txt
	[[ $output == *'2 broken lines; the first is line 2'* ]]
}

@test "a recording without branch stacks is refused, with the way to record them" {
	perf_data random 1 file plain.data >expected
	for attr in 120 264; do
		printf '\0' | dd of=plain.data bs=1 seek=$((attr + 25)) conv=notrunc status=none
	done
	run ! tracectl show plain.data
	[[ $output == *'perf record -b'* ]]
}
