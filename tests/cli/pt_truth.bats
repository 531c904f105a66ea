#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# Intel PT against what a single-stepped program really ran, and against LLDB.
# PT_SEEDS=50 tries more schedules and more damage.

load helpers

MODES=(thread psb cpu)

# encode OPTION...: three threads, which run the program 1, 2 and 3 times, on three CPUs.
encode() {
	echo "step_pt $*"
	rm -rf capture
	"$PROGRAMS/step_pt" -t 3 -c 3 -l 400 -b 256 "$@" capture "$PROGRAMS/pt_subject" >totals
}

# decodes_to_truth FILE [FAULT]
decodes_to_truth() {
	tracectl show --instructions --json "capture/$1" >listing
	python3 "$BATS_TEST_DIRNAME/pt_truth.py" capture ${2:+"$2" "$(jq .hit totals)"} <listing
}

# counts FILE OPTION...: of the functions in pt_subject.c, and lfind, which it calls through the PLT.
counts() {
	tracectl report --json "capture/$1" "${@:2}" | jq -r '.functions[] |
		select((.file // "" | endswith("pt_subject.c")) or .name == "lfind") |
		"\(.name) \(.count)"' | sort
}

# known_counts ROUNDS
known_counts() {
	printf '%s %s\n' main 1 one_round 1 fib 177 chain_a 5 chain_b 5 chain_c 5 parse 4 each 1 \
		visit 8 search 1 lfind 1 compare 6 attempt 3 dive 15 landed 3 ask_kernel 2 |
		awk -v rounds="$1" '{ print $1, $2 * rounds }' | sort
}

# damage_stays_in_its_block FAULT
damage_stays_in_its_block() {
	local files=(trace.json perf.data) mode seed turn=0

	for mode in "${MODES[@]}"; do
		for seed in $(seq "${PT_SEEDS:-2}"); do
			encode -f main -m "$mode" -d "$1" -s $((++turn))
			decodes_to_truth "${files[seed % 2]}" "$1"
		done
	done
}

@test "each thread gets exactly the instructions that it ran, from entry point to exit" {
	for mode in "${MODES[@]}"; do
		encode -m "$mode"
		decodes_to_truth trace.json
		decodes_to_truth perf.data
	done
	assert_equal "$(jq -s 'map([.tid, .cpu]) | unique | length' listing)" 9
	tracectl info --json capture/perf.data | jq -e --slurpfile made totals '.pt |
		.blocks.total == $made[0].blocks and .executions.total == $made[0].executions and
		.split_blocks > 10'
}

@test "so it does with many switches in a block, tiny blocks, or uncompressed returns" {
	for seed in $(seq "${PT_SEEDS:-1}"); do
		for shape in '-l 10 -b 4096' '-l 30 -b 1' '-R -c 1'; do
			# shellcheck disable=SC2086
			encode -f main -m cpu -s "$seed" $shape
			decodes_to_truth perf.data
		done
	done
}

@test "call counts are the program's, through recursion, tail calls, the PLT and longjmp" {
	for mode in "${MODES[@]}"; do
		encode -f main -m "$mode"
		assert_equal "$(counts trace.json)" "$(known_counts 6)"
		assert_equal "$(counts perf.data --tid 1001)" "$(known_counts 2)"
	done
}

@test "calls nest as in the program, and say how they ended" {
	encode -f main -m cpu
	tracectl show --json capture/trace.json --tid 1000 >calls
	shapes() {
		jq -r --arg name "$1" 'select(.name == $name) | "\(.depth) \(.end)"' calls |
			sort -u | paste -sd,
	}
	assert_equal "$(shapes one_round)" '1 return'
	assert_equal "$(shapes chain_a) $(shapes chain_b) $(shapes chain_c)" '2 tail 3 tail 4 return'
	assert_equal "$(shapes dive)" '3 unwound,4 unwound,5 unwound,6 unwound,7 unwound'
	assert_equal "$(shapes landed)" '3 return'
	assert_equal "$(shapes compare)" '4 return'
	assert_equal "$(shapes ask_kernel)" '2 return'
}

@test "a bad packet costs only its block" {
	damage_stays_in_its_block packet
}

@test "random bytes cost only their block" {
	damage_stays_in_its_block noise
}

@test "an overflow costs only what the CPU dropped" {
	damage_stays_in_its_block overflow
}

# LLDB needs a PSB after each switch. And where a PSB closely follows a pause in tracing, it prints
# the instruction before the pause twice. No instruction of this program runs twice in a row.
@test "the instructions are those that lldb-22 decodes" {
	command -v lldb-22 >/dev/null || skip "lldb-22 is not installed"
	for mode in thread psb; do
		encode -m "$mode"
		dumps=()
		for i in 1 2 3; do
			dumps+=(-o "thread trace dump instructions $i --forwards --all --raw")
		done
		lldb-22 -x -b -o 'trace load capture/trace.json' "${dumps[@]}" |
			awk '/^thread #/ { tid = $NF } sub(/^ *[0-9]+: 0x0*/, "0x") { print tid, $1 }' |
			uniq >theirs
		assert_equal "$(wc -l <theirs)" "$(jq .instructions totals)"
		tracectl show --instructions --json capture/trace.json | jq -r '"\(.tid) \(.ip)"' |
			sort -snk1,1 | cmp - theirs
	done
}
