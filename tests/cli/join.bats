#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# `start` and `stop` on programs that are running, or that start during the capture.

load helpers
load ../subject

keeper() {
	"${AS[@]}" "$PUBLIC/tracectl" status --json | jq '.keeper_pid // empty'
}

teardown() {
	local pid

	pid=$(keeper)
	[[ -z $pid ]] || kill "$pid"
}

start() {
	tracectl start --threshold 0 "$@"
}

finish() {
	tracectl stop
	tracectl dump -o t.trace
}

@test "a running service is traced, released and traced again" {
	serve
	for calls in 3 5 7; do
		ask work 100
		assert_equal "$HOOK" off
		start
		ask work $calls
		assert_equal "$HOOK" on
		tracectl stop
		ask work 100
		tracectl dump -o t.trace
		assert_equal "$(count t.trace leaf)" $calls
	done
}

@test "a program that starts later is traced, and a dump leaves it recording" {
	start
	serve
	ask work 2
	ask rename
	tracectl dump -o t.trace
	assert_equal "$(count t.trace leaf)" 2
	assert_contains "$(tracectl show t.trace)" "renamed (pid $SERVICE"
	ask threads 2 3
	finish
	assert_equal "$(count t.trace leaf)" 8
}

@test "--pid says when it joins nothing, and only then" {
	serve
	assert_contains "$(start --pid $$ 2>&1)" "must be built with 'tracectl cc'"
	tracectl stop
	assert_equal "$(start --pid "$SERVICE" 2>&1)" ''
}

@test "--pid takes one service and its later children" {
	serve
	start --pid "$SERVICE"
	"$SUBJECT" work 100
	ask forks 2 3
	finish
	assert_equal "$(count t.trace leaf)" 6
}

@test "a child that never wrote an event is released too" {
	serve
	start --user-fn leaf
	ask detach
	assert_equal "$HOOK" on
	tracectl stop
	ask work 1
	assert_equal "$HOOK" off
}

@test "a terminated keeper releases its programs, and a killed one's are recovered" {
	serve
	for signal in KILL TERM; do
		start
		ask work 100
		pid=$(keeper)
		kill -$signal "$pid"
		while [[ -e /proc/$pid/fd/0 ]]; do sleep 0.01; done
	done
	ask work 1
	assert_equal "$HOOK" off
	start
	kill -KILL "$(keeper)"
	start
	ask work 4
	finish
	assert_equal "$(count t.trace leaf)" 4
}

@test "a program under record stays with it" {
	serve tracectl record --threshold 0 -o own.trace
	start
	ask work 3
	assert_equal "$(tracectl status --json | jq .programs)" 0
	tracectl stop
	exec {REQUESTS}>&-
	wait "$SERVICE"
	assert_equal "$(count own.trace leaf)" 3
}

@test "--last leaves out the threads that ended earlier" {
	start
	"$SUBJECT" work 5
	sleep 0.3
	"$SUBJECT" work 0
	tracectl stop
	tracectl dump --last 250ms -o t.trace
	assert_equal "$(count t.trace leaf) $(count t.trace work)" '0 1'
}

@test "a live ring gives up its oldest blocks to the budget" {
	serve
	start --user-fn leaf --buffer 1M --budget 1M
	ask work 60000
	ask threads 1 30000
	tracectl dump -o t.trace
	for _ in {1..200}; do
		[[ $(events t.trace .overwritten) == 0 ]] || break
		tracectl dump -o t.trace
	done
	assert_equal "$(events t.trace '[.kept + .overwritten, .kept <= 131072] | join(" ")')" \
		'"180000 true"'
}

@test "a user without root traces programs of their own" {
	AS=(unprivileged)
	export TRACECORE_RUNTIME_DIR=$PUBLIC/user
	unprivileged "$PUBLIC/tracectl" start --threshold 0
	unprivileged "$SUBJECT" work 3
	unprivileged "$PUBLIC/tracectl" stop
	unprivileged "$PUBLIC/tracectl" dump -o "$PUBLIC/user.trace"
	assert_equal "$(count "$PUBLIC/user.trace" leaf)" 3
}
