#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `tracectl feedback` and the typed events, on a runtime that sees what it is told to.

bats_require_minimum_version 1.5.0
load helpers

setup_file() {
	export SUBJECT=$BATS_FILE_TMPDIR/subject
	tracectl cc gcc -O1 -o "$SUBJECT" "$TOP/tests/cli/feedback_subject.c"
}

setup() {
	common_setup
	export TMPDIR=$PWD/tmp
	mkdir tmp
}

# profile FILE STEP...
profile() {
	tracectl feedback record -o "$1" -- "$SUBJECT" "${@:2}"
}

sites() {
	tracectl feedback report --json "$@" |
		jq -r '[.sites[] | "\(.function):\(.state):\(.count)"] | join(" ")'
}

changes() {
	tracectl feedback diff --json "$@" | jq -r '[.changes[] |
		"\(.function):\(.change):\(.before.offset)>\(.after.offset):\(.stale)"] | join(" ")'
}

@test "record sums every process, and exits with the command's status" {
	# shellcheck disable=SC2016
	run tracectl feedback record -o p -- sh -c '$SUBJECT A A B; cd /; $SUBJECT A name=f C; exit 7'
	assert_status 7
	assert_equal "$output" ""
	assert_equal "$(sites p)" "area:polymorphic:4 f:monomorphic:1"
	assert_equal "$(ls -A tmp)" ""
}

@test "record without feedback says so, and leaves the old file" {
	profile p A
	run tracectl feedback record -o p true
	assert_status 1
	assert_contains "$output" "nothing was recorded"
	run -127 tracectl feedback record -o p ./absent
	assert_contains "$output" "cannot run ./absent"
	assert_equal "$(sites p)$(ls -A tmp)" area:monomorphic:1
}

@test "record checks its output before it runs anything" {
	run tracectl feedback record -o absent/p touch ran
	assert_status 1
	assert_contains "$output" "cannot write absent/p"
	run tracectl feedback record touch ran
	assert_status 2
	[[ ! -e ran ]]
}

@test "record passes a signal on, and keeps what was saved before it" {
	local recorder code=0

	mkfifo ready
	tracectl feedback record -o p "$SUBJECT" A B flush hang >ready 3>&- &
	recorder=$!
	read -r _ <ready
	kill -TERM $recorder
	wait $recorder || code=$?
	assert_equal $code 143
	assert_equal "$(sites p)" area:polymorphic:2
}

@test "when the last write fails, the command that record names saves the profile" {
	run profile /dev/full A B
	assert_status 1
	assert_contains "$output" "No space left"
	eval "${output##*to save it: }"
	assert_equal "$(sites FILE)" area:polymorphic:2
}

@test "report leads with the hot unstable sites, their lines and shares" {
	printf 'def area(s):\r\n\treturn s.x\r\n' >shapes.toy
	profile p name=calm A A A A A A A name=hot A A A A A B name=wild A B C D E
	run tracectl feedback report p --top 1
	assert_equal "$output" "Sites: 1 megamorphic, 1 polymorphic, 1 monomorphic

polymorphic: hot (shapes.toy:2) load .x, 6 times
    | return s.x
     83.3%  A{x, y}
     16.7%  B{x, y}

[1 more; --top N or --all lists them, and --file GLOB selects your own]"
	assert_equal "$(sites p)" "hot:polymorphic:6 wild:megamorphic:5 calm:monomorphic:7"
	assert_equal "$(sites p --min-count 6)" "hot:polymorphic:6 calm:monomorphic:7"
	assert_equal "$(sites - -n 'w*' --kind LOAD --file '*.toy' <p)" wild:megamorphic:5
	assert_equal "$(sites p --kind call)$(sites p --file other)" ""
}

@test "report quotes no line that is evidently another" {
	quoted() { tracectl feedback report --json p | jq -r '.sites[0].source'; }
	profile p A B
	printf 'def area(s):\n  return s.x\n' >shapes.toy
	touch -d '1 hour ago' shapes.toy
	assert_equal "$(quoted)" "return s.x"
	touch -d '1 hour' shapes.toy
	assert_equal "$(quoted)" null
	for text in 'short\n' 'def area(s):\n  return 0\n'; do
		printf '%b' "$text" >shapes.toy
		touch -d '1 hour ago' shapes.toy
		assert_equal "$(quoted)" null
	done
	rm shapes.toy
	mkfifo shapes.toy
	assert_equal "$(quoted)" null
}

@test "users' text stays text" {
	printf '\ns.x \033[2J\n' >shapes.toy
	profile a A
	profile b code=v2 A $'\e[1m\xff' name=$'f\n\e]0;' label=$'\a' A B
	run tracectl feedback report b
	assert_contains "$output" 'f\n\x1b]0; (shapes.toy:2)'
	assert_contains "$output" 's.x \x1b[2J'
	output+=$(tracectl feedback diff a b 2>&1)$(tracectl feedback report --json b)
	[[ $output != *[$'\e\a']* ]]
}

@test "merge sums in any order, also into an input" {
	profile a A B C
	profile b C D E
	tracectl feedback merge a b -o ab
	tracectl feedback merge b a -o a
	cmp a ab
	assert_equal "$(sites ab)" area:megamorphic:6
}

@test "merge refuses damaged inputs by name unless told to go on" {
	profile a A B
	head -c -1 a >short
	run tracectl feedback merge short a absent -o sum
	assert_status 1
	assert_contains "$output" "cannot read short"
	assert_contains "$output" "cannot read absent: No such file"
	[[ ! -e sum ]]
	run tracectl feedback merge -k short -o sum
	assert_status 1
	assert_equal "$(tracectl feedback merge -k --json short a -o sum | jq -c .skipped)" '["short"]'
	cmp a sum
}

@test "merge reports changed code as stale, but not namesakes" {
	profile a A name=lambda A code=other A
	profile b name=lambda A name=area code=v2 B
	run tracectl feedback merge a b -o sum
	assert_status 0
	assert_contains "$output" "area (shapes.toy) is stale"
	[[ $output != *lambda* ]]
	assert_equal "$(sites sum -n area)" "area:monomorphic:1 area:monomorphic:1"
}

@test "diff sorts sites by what became of them, and gives a verdict" {
	profile a name=w A name=b A B name=g A B name=s A B name=calm A
	profile b name=w A A B name=b A name=n A B name=s A C name=calm B
	assert_equal "$(changes a b)" "w:worse:4>4:false n:new:null>4:false b:better:4>4:false \
g:gone:4>null:false s:same:4>4:false"
	run tracectl feedback diff a b
	assert_status 0
	assert_contains "$output" "worse, monomorphic -> polymorphic: w (shapes.toy:2) load .x, 3 times"
	run -1 tracectl feedback diff a b --fail-above 2
	run -0 tracectl feedback diff a b --fail-above 3
	profile c name=other A B
	run -3 tracectl feedback diff a c --fail-above 0
}

@test "diff follows a site through changed code by its label, not its offset" {
	profile a A B C D E offset=8 label=.y A B
	profile b code=v2 label=.y A B offset=8 label=.x A
	assert_equal "$(changes a b)" "area:better:4>8:true area:same:8>4:true"
	run -0 tracectl feedback diff a b --fail-above 0
	assert_contains "$output" "area (shapes.toy) is stale"
}

@test "a file of the other kind names the right command" {
	profile p A
	tracectl record -o t "$SUBJECT" A
	run -1 tracectl report p
	assert_contains "$output" "'tracectl feedback report'"
	run -1 tracectl profile p --binary "$SUBJECT" -o out
	assert_contains "$output" "'tracectl feedback report'"
	run -1 tracectl feedback report t
	assert_contains "$output" "t is a trace"
}

@test "each command has a help, and a misspelt one a hint" {
	for command in record merge report diff; do
		run -0 tracectl feedback $command --help
		assert_contains "$output" "Usage: tracectl feedback $command"
	done
	run -2 tracectl feedback reprot
	assert_contains "$output" "did you mean 'feedback report'?"
	run -2 tracectl feedback
}

@test "a trace shows a site turning megamorphic inside its call, which no threshold erases" {
	local words='area (shapes.toy:2) load .x became megamorphic: Hexagon{x, y}'

	tracectl record --threshold 10s -o t "$SUBJECT" A A B A C D D Hexagon A
	# Of the nine calls, those that met a new shape are kept, and each holds its own event.
	assert_equal "$(tracectl show --json t | jq -sr '
		map(select(.feedback)) as $marks
		| map(select(.name == "interpret") | . as $call | $marks[]
			| select(.ts_ns >= $call.start_ns and .ts_ns <= $call.start_ns + $call.dur_ns)
			| .feedback | "\(.shape[:1]):\(.state[:4]):\(.changed)") | join(" ")')" \
		"A:mono:true B:poly:true C:poly:false D:poly:false H:mega:true"
	assert_equal "$(tracectl show t | grep -cw interpret)" 5
	assert_contains "$(tracectl show t | grep -B1 -F "$words" | head -1)" interpret
	assert_contains "$(tracectl why t main)" "$words"
	for format in perfetto html; do
		tracectl export t --name main --format $format -o out
		grep -qaF "$words" out
	done
}

@test "why lists the turns in its call alone, and keeps the megamorphic among many" {
	local steps=() turns=0

	for n in {1..9}; do steps+=("offset=$n" A B); done
	tracectl record --threshold 0 -o t "$SUBJECT" "${steps[@]}" C D E
	assert_equal "$(tracectl why --json t main |
		jq -c '[.feedback_total, (.feedback | length, last.state)]')" '[10,8,"megamorphic"]'
	for n in {1..21}; do
		turns=$((turns + $(tracectl why --json t interpret --nth "$n" | jq .feedback_total)))
	done
	assert_equal $turns 10
}

@test "a cut or ill-formed event is shown as bytes" {
	tracectl record -o t "$SUBJECT" forge
	run tracectl show t
	assert_equal "$(grep -c 'event 4276992705' <<<"$output")" 29
	assert_contains "$output" 'f (u:7) operands + became polymorphic: int, \x1b'
}

@test "-o replaces a profile or an empty file, and nothing else" {
	echo 'print(1)' >app.py
	run profile app.py A
	assert_status 1
	[[ $output == *"app.py exists and is not a profile"* ]]
	: >p
	profile p A
	profile p A B
	run tracectl feedback merge p -o app.py
	assert_status 1
	assert_equal "$(<app.py)" 'print(1)'
	assert_equal "$(sites p)" "area:polymorphic:2"
}

@test "record blames the signal that ended a command before it saved" {
	# shellcheck disable=SC2016
	run tracectl feedback record -o p -- sh -c 'kill -KILL $$'
	assert_status 137
	[[ $output == *"a signal ended sh before its first save"* ]]
}

@test "--file takes a path as a shell completes it" {
	profile p A
	file=$(tracectl feedback report --json p | jq -r '.sites[0].file')
	assert_equal "$(sites p --file "./${file##*/}")" "area:monomorphic:1"
}
