#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016

# Usual kernel: 6.12

load guest

@test "a Python call holds its syscall, and why finds it asleep there" {
	printf '%s\n' 'import time' 'def handle(): time.sleep(0.2)' 'handle()' >app.py
	guest 'insmod $TRACECORE_KO
		tracectl record --python -o t.trace -- /usr/bin/python3.11 app.py'
	assert_equal "$(tracectl why --json t.trace handle | jq -c '[.cause, .path]')" \
		'["blocked",["handle","clock_nanosleep"]]'
}
