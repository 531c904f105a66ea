#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# `threads` against the scheduler's own accounts.

# Usual kernel: 6.12

load guest

# Two spinners and a sleeper share CPU 0. Each is born within the capture and stops itself before
# its end, so the trace and /proc describe the same whole life.
WORKLOAD='mkfifo /tmp/never; exec 7<>/tmp/never; rm /tmp/never
	spin() { for ((i = 0; i < $1; i++)); do :; done; }
	doze() { for _ in {1..40}; do read -rt 0.02 -u 7 || true; done; }
	tracectl start --source $source --events sched
	for job in "spin 900" "spin 600" doze; do
		(taskset -pc 0 $BASHPID >/dev/null; $job; kill -STOP $BASHPID) &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		until grep -q "^State:.T" /proc/$pid/status; do read -rt 0.5 -u 7 || true; done
	done
	tracectl stop
	for pid in "${pids[@]}"; do
		echo $pid $(</proc/$pid/schedstat) $(sed -n "s/.*ctxt_switches://p" /proc/$pid/status)
	done >kernel.txt
	kill -9 "${pids[@]}"
	tracectl dump -o sched.trace'

# The counts must be exact. The times cannot be: the scheduler reads its clock some way before a
# switch is recorded, and after a wake-up is. That is microseconds each time, but the host can
# suspend the emulator in between, so a tenth and 100 ms are allowed.
check_accounts() {
	local tid ran waited runs voluntary involuntary

	guest "source=$1; $WORKLOAD"
	assert_equal "$(wc -l <kernel.txt)" 3
	while read -r tid ran waited runs voluntary involuntary; do
		echo "kernel: $tid $ran $waited $runs $voluntary $involuntary"
		tracectl threads --json --tid "$tid" sched.trace | jq '.threads[]' >thread.json
		jq -c 'del(.executions)' thread.json
		assert_equal "$(jq -r '[(.executions | length), .voluntary_switches,
			.involuntary_switches, (.executions | map(.kind) | unique[])] | join(" ")' \
			thread.json)" "$runs $voluntary $involuntary complete"
		jq -e --argjson ran "$ran" --argjson waited "$waited" '
			def near($truth): . - $truth | fabs < $truth / 10 + 100e6;
			(.running_ns | near($ran)) and (.runnable_ns | near($waited))' thread.json
	done <kernel.txt
	# The sleeper was last.
	jq -e '.voluntary_switches >= 30 and .blocked_ns > 30 * 15e6' thread.json
}

@test "threads agrees with the kernel's run times and switch counts, through the module" {
	guest 'insmod $TRACECORE_KO'
	check_accounts module
}

@test "threads agrees with the kernel's run times and switch counts, through BPF" {
	check_accounts bpf
}
