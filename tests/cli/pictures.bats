#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# Folded stacks, and the flame graph and the page as Chromium draws them.

load helpers
load traces

HOSTILE=$'</script><img src=x onerror="ran=1">\'&]]>;\e[J\xff\xef\xbf\xbf'
SHOWN=$'</script><img src=x onerror="ran=1">\'&]]>;\\x1b[J\\xff\\uffff'

# Three quick requests, and one that waits 6000 ns for the flusher.
waiting_trace() {
	{
		printf '%s\n' 'thread 1 1 server' '1000 enter main'
		for start in 1100 1300 1500; do
			printf '%s\n' "$start enter handle" "$((start + 100)) exit handle"
		done
		printf '%s\n' '2000 enter handle' '2500 enter lock' '2600 mark contended' \
			'9500 exit lock' '10000 exit handle' '11000 exit main' \
			'thread 2 2 flusher' '3500 enter flush' '4000 enter syscall:fsync' \
			'8000 exit syscall:fsync' '8500 exit flush' \
			'ring 0' '100 task 2 flusher' '500 yield 1 server' '3000 sleep 2 flusher' \
			'8400 wake 1' '9000 sleep 1 server' '12000 sleep 2 flusher'
	} | "$PROGRAMS/make_trace" sched >waiting.trace
}

setup_file() {
	local name

	cd "$BATS_FILE_TMPDIR" || return
	waiting_trace
	printf '%s\n' "thread 1 1 <img src=x>'\"" '1 drop 6' "10 enter $HOSTILE" "20 mark $HOSTILE" \
		"30 exit $HOSTILE" | make_trace $'<img src=x>\n.trace'
	for name in waiting:waiting hostile:$'<img src=x>\n'; do
		tracectl export "${name#*:}.trace" -f html -o "${name%%:*}.html"
		tracectl export "${name#*:}.trace" -f flamegraph -o "${name%%:*}.svg"
	done
	python3 "$BATS_TEST_DIRNAME/browser.py" "$BATS_TEST_DIRNAME/pictures.js" ./*.html ./*.svg
}

# seen FILE FILTER [JQ_OPTION...]: the filter holds for what the browser saw, in both windows.
seen() {
	jq -e "${@:3}" 'def near($x): (. - $x | fabs) < 0.004;
		def named($name): first(.[] | select(.name == $name));
		[.wide, .narrow | '"$2"'] == [true, true]' "$BATS_FILE_TMPDIR/$1.json" ||
		fail "$(jq -c .wide "$BATS_FILE_TMPDIR/$1.json")"
}

folded() {
	tracectl export "$BATS_FILE_TMPDIR/waiting.trace" -f folded "$@" | sort | paste -sd '|'
}

@test "folded stacks hold each stack's own time, on and off the CPU" {
	assert_equal "$(folded --thread server)" \
		'server;main 1700|server;main;handle 1300|server;main;handle;lock 7000'
	assert_equal "$(folded --tid 2 --time on-cpu)" 'flusher;flush 1000|flusher;flush;fsync_[k] 4000'
	assert_equal "$(folded --time off-cpu)" 'server;main;handle;lock 6000'
}

@test "filters choose the roots, the depth and the window" {
	assert_equal "$(folded --name handle)" 'server;handle 1300|server;handle;lock 7000'
	assert_equal "$(folded --depth 1)" 'flusher;flush 5000|server;main 10000'
	assert_equal "$(folded --tid 1 --threshold 1us)" \
		'server;main 2000|server;main;handle 1000|server;main;handle;lock 7000'
	assert_equal "$(folded --tid 1 --from @2400ns --to @3200ns --time on-cpu)" \
		'server;main;handle 100|server;main;handle;lock 500'
}

@test "random calls and switches give the sums of a step-by-step model" {
	awk 'function charge(file, stack) { if (stack ~ /;/) sums[file SUBSEP stack] += step }
	function leave(t, name) {
		name = stack[t]; sub(/.*;/, "", name); sub(/;[^;]*$/, "", stack[t])
		print now, "exit", name >("ring" t)
	}
	BEGIN {
		srand(5); now = 10; on = 1
		for (t = 1; t <= 2; t++) print "thread", t, t, stack[t] = "t" t >("ring" t)
		print "ring 0\n1 task 1 t1\n2 yield 2 t2\n3 yield 1 t1" >"ring0"
		for (i = 0; i < 3000; i++) {
			now += step = 1 + int(rand() * 50)
			charge("on-cpu", stack[on]); charge("off-cpu", stack[3 - on])
			charge("wall", stack[1]); charge("wall", stack[2])
			if (rand() < 0.2) {
				on = 3 - on; print now, "yield", on, "t" on >"ring0"
			} else if (rand() < 0.55 && stack[on] ~ /;/) {
				leave(on)
			} else {
				name = "f" int(rand() * 3); stack[on] = stack[on] ";" name
				print now, "enter", name >("ring" on)
			}
		}
		for (t = 1; t <= 2; t++) while (stack[t] ~ /;/) leave(t)
		print now + 1, "yield", 3 - on, "t" (3 - on) >"ring0"
		for (key in sums) { split(key, part, SUBSEP); print part[2], sums[key] >part[1] }
	}'
	cat ring1 ring2 ring0 | "$PROGRAMS/make_trace" sched >t.trace
	for time in wall on-cpu off-cpu; do
		tracectl export t.trace -f folded --time $time | sort | diff - <(sort $time)
	done
}

@test "time whose state is not known is refused, or left out with a warning" {
	server_trace
	for format in folded flamegraph html; do
		run tracectl export server.trace -f $format --time off-cpu -o out
		assert_status 1
		assert_contains "$output" 'holds no scheduling'
		[[ ! -e out ]]
	done
	printf '%s\n' 'thread 1 1 a' '100 enter f' '900 exit f' | "$PROGRAMS/make_trace" sched >t.trace
	run --separate-stderr tracectl export t.trace -f folded --time on-cpu
	assert_equal "$output" ''
	assert_contains "$stderr" '800 ns in calls is left out'
}

@test "a name cannot add a frame or a count to a folded line" {
	printf '%s\n' $'thread 1 1 a;\rb' '0 enter x;y 1 2' '5 exit x;y 1 2' | make_trace t.trace
	assert_equal "$(tracectl export t.trace -f folded)" 'a\x3b\rb;x\x3by 1\x202 5'
	hostile_trace
	tracectl export hostile.trace -f folded | assert_tamed
}

@test "frames are as wide as report's totals, and lie within their callers" {
	tracectl report --json "$BATS_FILE_TMPDIR/waiting.trace" >report.json
	for file in waiting.svg waiting.html; do
		seen $file '.frames as $frames | ($report[0].functions | length == 5 and
			all(. as $row | $frames | named($row.name).width | near($row.total_ns / 15000))) and
			($frames | named("fsync").left | near(10000 / 15000)) and
			($frames | named("lock").title) ==
				"lock [user]: 7.00 us, 46.7%, self 7.00 us, 1 call"' \
			--slurpfile report report.json
	done
}

@test "a click zooms, the button goes back, and a search counts nested matches once" {
	for file in waiting.svg waiting.html; do
		seen $file '(.zoomed | map(.name) | sort) == ["all", "handle", "lock", "main", "server"] and
			(.zoomed | named("handle").width | near(1)) and
			(.zoomed | named("lock").width | near(7000 / 8300)) and .restored == .frames and
			(.found | sort) == ["all", "flush", "flusher", "handle", "lock"] and
			.status == "5 found, 100.0% of the time"'
	done
}

@test "the page explains the slow call first, and draws both threads" {
	seen waiting.html '.calls[0] | .why == ($why | split("\n")[0]) and
		(.split[] | select(.title == "blocked 5.40 us").width | near(5400 / 8000)) and
		(.lanes[0][] | select(.title == "lock: 7.00 us from +500 ns") |
			(.left | near(500 / 8000)) and (.width | near(7000 / 8000))) and
		(.lanes[0] | map(.title) | contains(["contended", "blocked: 5.40 us from +1.00 us"])) and
		(.lanes[1] | any(.title == "fsync: 4.00 us from +2.00 us"))' \
		--arg why "$(tracectl why "$BATS_FILE_TMPDIR/waiting.trace" handle)"
	seen waiting.html '[.calls[].why | split(" ")[0]] == ["handle", "flush", "handle", "handle"]'
}

@test "a histogram holds every call, and one slow call shows" {
	seen waiting.html '.functions[0] | .name == "handle" and
		.figures == ["4", "8.30 us", "100 ns", "8.00 us", "8.00 us"] and (.bins | length == 2) and
		(.bins[0] | startswith("3 from 100 ns")) and (.bins[1] | test("^1 from .* to 8.00 us$"))'
}

@test "each picture loads nothing, has no errors, fits its window and follows the theme" {
	for file in {waiting,hostile}.{svg,html}; do
		seen "$file" '.errors == [] and .requests == 1 and (.overflows | not)'
		assert_json '.wide.background != .narrow.background' <"$BATS_FILE_TMPDIR/$file.json"
	done
}

@test "hostile names stay text, and losses are on the page" {
	for file in hostile.svg hostile.html; do
		seen $file '.intruders == 0 and (.ran | not) and .frames[2].name == $name' --arg name "$SHOWN"
	done
	seen hostile.html '.functions[0].name == $name and (.calls[0].why | startswith($name)) and
		.calls[0].lanes[0][-1].title == $name and (.losses[0] | test("dropped.*: 6"))' \
		--arg name "$SHOWN"
}

@test "a trace too wide and too deep to draw is cut down, with warnings" {
	awk 'BEGIN {
		print "thread 1 1 a"
		for (i = 0; i < 600; i++) print ++now, "enter deep"
		for (i = 0; i < 600; i++) print ++now, "exit deep"
		for (i = 0; i < 110; i++) {
			print ++now, "enter f" i
			for (j = 0; j < 110; j++) print ++now, "enter g" j "\n" ++now, "exit g" j
			print ++now, "exit f" i
		}
	}' | make_trace t.trace
	run tracectl export t.trace -f flamegraph -o t.svg
	assert_contains "$output" 'the widest 10,000 of 12,724 frames'
	assert_contains "$output" 'more than 512 deep'
	assert_equal "$(grep -c "class='frame" t.svg)" 10000
	run tracectl export t.trace -f html -o t.html
	assert_contains "$output" 'the widest 4,000 of'
	assert_contains "$output" 'some timelines have no room'
	(($(stat -c %s t.html) < 2000000))
	assert_equal "$(tracectl export t.trace -f folded --name deep | awk '{ n += $2 } END { print n }')" 1199
}

@test "an empty selection gives a whole page that says so" {
	server_trace
	run --separate-stderr tracectl export server.trace -f html --name nothing
	assert_status 0
	assert_contains "$output" 'No call was selected'
	assert_contains "$output" '</html>'
	assert_contains "$stderr" 'no call was exported'
}
