#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# --lbr without the module, and the judge of tests/hardware.

load helpers

HARDWARE=$BATS_TEST_DIRNAME/../hardware

@test "without the module, --lbr is refused before the command runs, and points to --branches" {
	local when

	for when in marks ' MARKS, 1 kHz,' 'exit: vfs_read 0.5KHZ' $'Exit:ext4:ext4_*\r' 20kHz,20000Hz; do
		run tracectl record --lbr "$when" --lbr-filter 'User, call-stack' -o t.trace -- touch ran
		assert_status 1
		assert_contains "$output" "needs the module to read the LBR, and the source is 'none'"
		assert_contains "$output" --branches
	done
	run tracectl start --lbr marks
	assert_status 1
	assert_contains "$output" --branches
	[[ ! -e ran && ! -e t.trace ]]
}

@test "a wrong --lbr is wrong usage, and says what is right" {
	local options expected

	while IFS='|' read -r options expected; do
		# shellcheck disable=SC2086
		run tracectl record $options -- true
		assert_status 2
		assert_contains "$output" "$expected"
	done <<-'END'
		--lbr ,|is empty
		--lbr always|choose from marks, triggers, exit:NAME
		--lbr exit:|needs a kernel function
		--lbr 1000|has no unit
		--lbr 1ms|Hz or kHz
		--lbr 0Hz|from 1Hz to 20kHz
		--lbr 65537Hz|from 1Hz to 20kHz
		--lbr 1kHz --lbr 2kHz|second rate
		--lbr triggers|needs a --trigger
		--lbr-filter user|needs --lbr
		--lbr marks --lbr-filter calls|user, kernel and call-stack
	END
}

@test "the hardware test does not pass without hardware" {
	run "$HARDWARE/run"
	assert_status 3
	assert_contains "$output" 'NOT TESTED'
}

# Turns perf's lines into ours, through a jq filter on each snapshot's entries.
as_ours() {
	jq -cR "{type: \"branches\", entries: ([scan(\"(0x\\\\w+)/(0x\\\\w+)\") | {from: .[0], to: .[1]}] | $1)}" \
		perf.txt >ours.json
}

@test "the hardware test's judge accepts a single-stepped run, and no spoilt one" {
	local spoil expected

	cc -O1 -no-pie -o known "$HARDWARE/known_branches.c"
	./known >cycle
	"$PROGRAMS/step_lbr" -n 4000 -- ./known 1000 >perf.txt
	as_ours .
	run "$HARDWARE/compare.py" cycle ours.json perf.txt
	assert_status 0
	assert_contains "$output" 'follow the cycle, 16 deep'
	while IFS=';' read -r spoil expected; do
		as_ours "$spoil"
		run "$HARDWARE/compare.py" cycle ours.json perf.txt
		assert_status 1
		assert_contains "$output" "$expected"
	done <<-'END'
		reverse;out of order
		.[5:] + .[:5];out of order
		del(.[3]);out of order
		map({from: .to, to: .from});never taken
		.[:8];8 deep, and perf's 16
		[];in only 0 of
	END
}
