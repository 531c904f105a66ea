#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# DEVICE_SEED and DEVICE_STEPS vary and lengthen the run; raise GUEST_TIMEOUT with the steps.

load guest

@test "after random requests from several threads, the module still captures and unloads" {
	guest 'test -d /sys/module/tracecore_trampoline_v1 ||
			insmod ${TRACECORE_KO%/*}/tracecore_trampoline_v1.ko
		insmod $TRACECORE_KO
		device_random '"${DEVICE_SEED:-1} ${DEVICE_STEPS:-150}"' $(
			grep -E -m 6 " (vfs_read|mutex_lock|kvfree|vm_insert_page|fput|do_mmap)$" /proc/kallsyms |
				cut -c -16)
		tracectl start --source module --events syscall --threshold 0
		tracectl mark afterwards
		tracectl stop
		tracectl dump -o t.trace
		rmmod tracecore'
	tracectl show --json t.trace >events
	assert_equal "$(jq -r 'select(.type == "mark").text' events)" afterwards
	assert_contains "$(jq -r 'select(.layer == "syscall").name' events | sort -u)" execve
}
