#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The trampoline, against tests/kmod. A scenario's write fails if tracing changed its result.

load guest
load calls

KNOWN="--events none --kernel-fn 'known_*'"
CALLS='map(select(.type == "call"))'

setup() {
	guest_setup
	load_test_module
}

@test "a tail chain lasts until it returns, with each callee as a child" {
	capture "$KNOWN" 'echo tail >/dev/tracecore_test'
	assert_equal "$(items "$CALLS | map([.name, .depth, .end])")" \
		'[["known_tail_a",0,"tail"],["known_tail_b",1,"tail"],["known_leaf",2,"return"]]'
}

@test "stack arguments and a two-word result survive, also at the top of the IRQ stack" {
	capture "$KNOWN" 'echo args >/dev/tracecore_test; echo irq >/dev/tracecore_test'
	assert_equal "$(items "$CALLS | map(.name) | sort")" \
		'["known_args","known_args","known_irq_work"]'
}

@test "a stack trace goes through a traced function" {
	guest 'insmod $TRACECORE_KO'
	tracecore_start --threshold 0 --events none --kernel-fn 'known_*' --kernel-fn vfs_write
	guest 'echo unwind >/dev/tracecore_test'
	tracecore_assert 'count(known_unwind) == 1' 'count(known_unwind in vfs_write) == 1'
}

@test "calls that would take too much stack run untraced, and are counted" {
	local shown

	capture "$KNOWN" 'echo deep >/dev/tracecore_test'
	shown=$(items "$CALLS | length")
	((shown > 10 && shown < 300)) || fail "$shown calls"
	assert_equal "$(tracectl info --json t.trace | jq .events.dropped)" $((2 * (300 - shown)))
}

@test "each call in an NMI is either recorded or counted as dropped" {
	local shown

	# CPU 1 spends much of its time inside writes, which the threshold then rewinds.
	capture "--events syscall --threshold 100us --kernel-fn known_nmi" \
		'taskset -c 1 known_calls many 2000000000 &
		until grep -qs known$ /proc/$!/comm; do sleep 0.05; done
		taskset -c 0 sh -c "echo nmi >/dev/tracecore_test"
		kill $!'
	shown=$(items --name known_nmi "$CALLS | length")
	((shown > 0))
	assert_equal $((2 * shown + $(tracectl info --json t.trace | jq .events.dropped))) 200
}

@test "a call that interrupts a write is dropped and counted, and the write is whole" {
	capture "$KNOWN" 'echo nested >/dev/tracecore_test'
	assert_equal "$(items 'map(.cause // .type)')" '["mark","dropped"]'
	assert_equal "$(tracectl info --json t.trace | jq .events.dropped)" 2
}

@test "a function that never returns is shown open, and does not hold the module" {
	capture "$KNOWN --kernel-fn do_exit" 'echo no-return >/dev/tracecore_test'
	assert_equal "$(items --name known_no_return "$CALLS | map([.name, .end])")" \
		'[["known_no_return","open"],["do_exit","open"]]'
}

@test "rmmod is refused while recording, and after stop a sleeper wakes unharmed" {
	guest 'insmod $TRACECORE_KO
		tracectl start '"$KNOWN"' --threshold 0
		sleepers=()
		for i in 1 2; do
			echo sleep >/dev/tracecore_test &
			sleepers+=($!)
			until grep -qs known_sleep /proc/$!/stack; do sleep 0.05; done
		done
		if rmmod tracecore 2>/dev/null; then exit 1; fi
		tracectl stop
		rmmod tracecore

		echo wake >/dev/tracecore_test
		wait ${sleepers[0]}

		insmod $TRACECORE_KO
		tracectl start '"$KNOWN"' --threshold 0
		echo wake >/dev/tracecore_test
		wait ${sleepers[1]}
		tracectl dump -o t.trace'
	# The second one returned into a later load, whose capture never saw it enter.
	assert_equal "$(items "$CALLS | length")" 0
}

@test "a sleeper from an earlier capture leaves nothing in one that traces no functions" {
	guest 'insmod $TRACECORE_KO
		tracectl start '"$KNOWN"' --threshold 0
		echo sleep >/dev/tracecore_test &
		until grep -qs known_sleep /proc/$!/stack; do sleep 0.05; done
		tracectl stop
		tracectl start --events none --threshold 0
		echo wake >/dev/tracecore_test
		wait $!
		tracectl dump -o t.trace'
	assert_equal "$(items "$CALLS | map(.name)")" '[]'
}

@test "a traced module is held until the capture stops" {
	capture "$KNOWN" 'if rmmod tracecore_test 2>refusal; then exit 1; fi'
	assert_contains "$(<refusal)" 'in use'
	guest 'rmmod tracecore_test'
}

@test "with ftrace switched off, start says so" {
	run guest 'insmod $TRACECORE_KO
		trap "echo 1 >/proc/sys/kernel/ftrace_enabled" EXIT
		echo 0 >/proc/sys/kernel/ftrace_enabled
		tracectl start '"$KNOWN"
	assert_status 1
	assert_contains "$output" kernel.ftrace_enabled=1
}

@test "function_graph and tracecore can trace the same function" {
	capture "$KNOWN" 'cd /sys/kernel/tracing
		echo known_args >set_ftrace_filter
		echo function_graph >current_tracer
		echo args >/dev/tracecore_test
		cp trace $OLDPWD/graph
		echo nop >current_tracer
		echo >set_ftrace_filter
		cd $OLDPWD'
	assert_equal "$(items "$CALLS | map(.name)")" '["known_args"]'
	assert_equal "$(grep -c known_args graph)" 1
}

@test "the way into functions that IBT needs gives the same calls" {
	# The trampoline cannot be unloaded, so this takes a fresh guest, and leaves none.
	guest_shutdown
	load_test_module
	guest 'insmod ${TRACECORE_KO%/*}/tracecore_trampoline_v1.ko enter_by_return=1'
	capture "$KNOWN" 'for name in tail args unwind; do echo $name >/dev/tracecore_test; done'
	guest_shutdown
	assert_equal "$(items "$CALLS | $AS_WORDS")" \
		'known_tail_a .known_tail_b ..known_leaf known_args known_unwind'
}
