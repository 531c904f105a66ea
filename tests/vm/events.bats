#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The module's sources and filters, against programs whose calls are known.

load guest
load calls

@test "a known program's calls are shown exactly, with kernel functions under their syscalls" {
	capture "--kernel-fn 'vfs_*' --events sched,syscall,irq" 'known_calls io'
	assert_equal "$(items --thread known "$KNOWN_SPAN | $AS_WORDS")" \
		"$(repeat 7 'write .vfs_write')$(repeat 5 'pread64 .vfs_read')fsync .vfs_fsync_range"
	assert_equal "$(items --thread known "$KNOWN_SPAN | map([.start, .end]) | unique")" \
		'[["enter","return"]]'
}

@test "a call that sleeps on one CPU and wakes on another is whole" {
	capture "--kernel-fn 'vfs_*' --events syscall" 'known_calls migrate'
	assert_equal "$(items --thread known "$KNOWN_SPAN"' |
		map([.name, .cpu, .start, .end, .dur_ns >= 50e6 and .dur_ns < 60e9])')" \
		'[["read",0,"enter","return",true],["vfs_read",0,"enter","return",true]]'
	assert_equal "$(items --thread known --name getppid 'map(select(.type == "call").cpu)')" '[0,1]'
}

@test "each first touch of a page is a fault" {
	capture '' 'known_calls faults'
	assert_equal "$(items --thread known "$KNOWN_SPAN | map([.layer, .name]) | [length, unique]")" \
		'[64,[["fault","page_fault"]]]'
}

@test "an i386 syscall, an invalid one and sigreturn each show as one call" {
	capture '--events syscall' 'known_calls odd'
	run items --thread known "$KNOWN_SPAN | $AS_WORDS"
	[[ $output =~ ^[a-z0-9_]*getpid[a-z0-9_]*\ [a-z0-9_]+\ kill\ rt_sigreturn$ ]] || fail "$output"
	assert_equal "$(items --thread known "$KNOWN_SPAN | map([.start, .end]) | unique")" \
		'[["enter","return"]]'
}

@test "timer interrupts match the kernel's count, and devices, softirqs and IPIs show" {
	local before after seen

	guest 'timers() { awk "/LOC:/ { print \$2 + \$3 }" /proc/interrupts; }
		insmod $TRACECORE_KO
		timers >outer
		tracectl start --threshold 0 --events irq
		timers >inner
		known_calls migrate
		dd if=/dev/zero of=/scratch/file bs=4k count=4 conv=fsync status=none
		timers >>inner
		tracectl stop
		timers >>outer
		tracectl dump -o t.trace'
	seen=$(items 'map(select(.name == "local_timer")) | length')
	{ read -r before && read -r after; } <inner
	((after > before && seen >= after - before - 2)) || fail "$seen, kernel: $before to $after"
	{ read -r before && read -r after; } <outer
	((seen <= after - before + 2)) || fail "$seen, kernel: $before to $after"
	run items 'map(select(.layer == "irq").name) | unique | join(" ")'
	assert_contains "$output" softirq_
	assert_contains "$output" virtio
	[[ $output =~ reschedule|call_function ]] || fail "no IPI in: $output"
}

@test "--pid follows threads and later children, and no one else" {
	guest 'insmod $TRACECORE_KO
		mkfifo /tmp/go
		(read -r </tmp/go; exec known_calls family) &
		tracectl start --threshold 0 --events syscall --pid $!
		known_calls family
		echo >/tmp/go
		wait $!
		rm /tmp/go
		tracectl dump -o t.trace'
	assert_equal "$(items --name getsid 'map(select(.type == "call")) |
		[length, (map(.tid) | unique | length), (map(.pid) | unique | length)]')" '[3,3,2]'
}

@test "--cgroup takes a subtree, from the moment that a task moves in" {
	guest 'mkdir -p /sys/fs/cgroup/chosen/below; insmod $TRACECORE_KO'
	tracecore_start --threshold 0 --events syscall --cgroup chosen
	guest 'known_calls many 10
		(echo 0 >/sys/fs/cgroup/chosen/below/cgroup.procs; exec known_calls many 3)'
	tracecore_stop
	guest 'rmdir /sys/fs/cgroup/chosen/below /sys/fs/cgroup/chosen'
	tracecore_assert 'count(getuid) == 3'
}

@test "a driver's events keep the short calls around them, and only those" {
	guest 'insmod $TRACECORE_KO
		insmod ${TRACECORE_KO%/*}/tracecore_example.ko
		tracectl start --threshold 60s --events syscall --kernel-fn "example_*"
		echo 0 >/dev/tracecore_example
		tracectl mark "from the shell"
		tracectl stop
		tracectl dump -o t.trace
		rmmod tracecore_example'
	assert_equal "$(items 'map(select(.start == "enter" and .end != "open")) | '"$AS_WORDS")" \
		'write .example_write ..example_submit ..example_wait'
	assert_equal "$(items 'map(select(.type == "mark")) | length')" 3
	assert_contains "$(items 'map(.text)')" '"example: request completed"'
	assert_contains "$(items 'map(.text)')" '"from the shell"'
}

@test "a CPU that comes online is traced, and one that goes offline keeps its history" {
	guest 'echo 0 >/sys/devices/system/cpu/cpu1/online'
	capture '--events syscall' 'for count in 4 5; do
			echo 1 >/sys/devices/system/cpu/cpu1/online
			taskset -c 1 known_calls many $count
			echo 0 >/sys/devices/system/cpu/cpu1/online
		done'
	assert_equal "$(items --thread known --name getuid 'map(select(.type == "call").cpu)')" \
		'[1,1,1,1,1,1,1,1,1]'
}
