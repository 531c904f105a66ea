#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# --uprobe on a program without instrumentation, beside each kernel source.

# Usual kernel: 6.12

load guest

# calls FILE: the hooked calls and getppid, with a dot for each level and any unusual end.
calls() {
	tracectl show --json "$1" | jq -rs 'map(select(.type == "call" and
			(.layer == "user" or .name == "getppid" and .depth > 0)) |
		("." * .depth // "") + (.name | ltrimstr("probed_")) +
		(if .start == "enter" and .end == "return" then "" else "/" + .end end)) | join(" ")'
}

count() {
	tracectl show --json "$1" | jq -s "map(select($2)) | length"
}

KNOWN='outer .move .leaf ..getppid .move .recurse ..recurse ...recurse'
KNOWN+=' .catch ..jump/unwound ..leaf ...getppid .tail/tail ..leaf ...getppid'

@test "hooked calls nest with their syscalls, beside the module and beside BPF" {
	guest 'cp "$(command -v probed_calls)" /tmp/app
		trap "rm /tmp/app" EXIT
		record() { tracectl record --events sched,syscall --uprobe "/tmp/app:probed_*" "$@"; }
		record --source bpf --threshold 0 -o bpf.trace /tmp/app known
		insmod $TRACECORE_KO
		record --source module --threshold 0 -o module.trace /tmp/app known'
	assert_equal "$(calls bpf.trace)" "$KNOWN"
	assert_equal "$(calls module.trace)" "$KNOWN"
	for file in bpf.trace module.trace; do
		assert_equal "$(count $file '.type == "call" and
			(.name | test("uretprobe|syscall_335|syscall_invalid"))')" 0
	done
}

@test "hooks follow --pid into children, fire triggers, stream, and outlive the module" {
	guest 'cp "$(command -v probed_calls)" "$(command -v tracectl)" /tmp
		trap "rm /tmp/probed_calls /tmp/tracectl /tmp/go" EXIT
		mkfifo /tmp/go
		(read -r _ </tmp/go; for mode in child deep slow; do /tmp/probed_calls $mode; done) &
		insmod $TRACECORE_KO
		tracectl start --threshold 0 --events none --pid $! --uprobe "/tmp/probed_calls:probed_[lrs]*" \
			--trigger "probed_sleep>200ms" -o slow.trace --stream all.trace
		/tmp/probed_calls known
		echo >/tmp/go
		wait $!
		tracectl dump -o live.trace
		tracectl stop
		rmmod tracecore
		tracectl dump -o late.trace
		! setpriv --reuid 65534 /tmp/tracectl record --uprobe /tmp/probed_calls:main true 2>user.txt'
	for file in live.trace late.trace all.trace; do
		assert_equal "$(count "$file" '.name == "probed_leaf"')" 1
		assert_equal "$(count "$file" '.name == "probed_recurse" and .end == "return"')" $((64 + 20))
		assert_equal "$(tracectl info --json "$file" | jq .events.dropped)" $((2 * (70 - 64)))
	done
	assert_equal "$(tracectl info --json slow.1.trace | jq -r .trigger.name)" probed_sleep
	assert_equal "$(count slow.1.trace '.name == "probed_sleep" and .end == "return"')" 1
	assert_contains "$(cat user.txt)" '--uprobe needs root'
}
