#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# Programs and the kernel under them in one trace, also across users and namespaces.

# Usual kernel: 6.12

load guest

setup() {
	guest_setup
	tracectl cc gcc -O2 -pthread -D_GNU_SOURCE -o subject "$TOP/tests/subject.c"
}

# Each call of save(), as the chain of calls down to vfs_write that lie inside one another.
chains() {
	tracectl show --json "$1" | jq -rs 'map(select(.type == "call")) as $calls |
		def inside($name): . as $outer | $calls[] | select(.name == $name and
			.tid == $outer.tid and .depth == $outer.depth + 1 and
			.start_ns >= $outer.start_ns and
			.start_ns + .dur_ns <= $outer.start_ns + $outer.dur_ns);
		$calls[] | select(.name == "save") | [.layer] +
			(inside("write") | [.layer, inside("vfs_write").layer]) | join(">")' | xargs
}

saves() {
	tracectl show --json "$1" | jq -s 'map(select(.name == "save")) | length'
}

# Starts the subject under the given wrapper, in the guest.
SERVE='mkfifo /tmp/in /tmp/out; cp subject /tmp
	serve() { "$@" /tmp/subject </tmp/in >/tmp/out & exec 5>/tmp/in 6</tmp/out; ask ready; }
	ask() { echo "$*" >&5; read -r _ <&6; }
	trap "rm /tmp/in /tmp/out /tmp/subject" EXIT
'
CONTAINER='unshare --pid --fork --mount-proc --net'

@test "record nests a function, its write and vfs_write, in a container too" {
	guest 'insmod $TRACECORE_KO
		record() { tracectl record --threshold 0 --kernel-fn vfs_write -o "$@"; }
		record plain.trace ./subject save
		record boxed.trace '"$CONTAINER"' ./subject save
		rmmod tracecore'
	assert_equal "$(chains plain.trace)" 'user>syscall>kernel'
	assert_equal "$(chains boxed.trace)" 'user>syscall>kernel'
}

@test "record takes BPF for a module that is missing or busy, and says when it has neither" {
	guest 'cp subject "$(command -v tracectl)" /tmp
		tracectl record --threshold 0 -o missing.trace ./subject save 2>missing.txt
		test ! -e /sys/module/tracecore
		insmod $TRACECORE_KO
		tracectl record --events none -o outer.trace \
			tracectl record --threshold 0 -o busy.trace ./subject save 2>busy.txt
		setpriv --reuid 65534 /tmp/tracectl record --threshold 0 /tmp/subject save >user.txt 2>&1
		tracectl record --events none sh -c "kill -9 \$PPID" || true
		tracectl status --json >status.json'
	assert_equal "$(for trace in missing busy; do tracectl info --json $trace.trace; done |
		jq -sc 'map(.source)')" '["bpf","bpf"]'
	assert_contains "$(<user.txt)" 'need root'
	assert_contains "$(<user.txt)" ' save'
	assert_equal "$(saves missing.trace) $(saves busy.trace) $(jq .recording status.json)" '1 1 false'
}

@test "another user's service in a container is joined twice, and the module can still go" {
	guest "$SERVE"'insmod $TRACECORE_KO
		serve '"$CONTAINER"' setpriv --reuid 65534 --regid 65534 --clear-groups unshare --user
		for round in 1 2; do
			tracectl start --threshold 0 --events syscall --kernel-fn vfs_write
			ask save
			tracectl stop
			ask save
			tracectl dump -o $round.trace
		done
		rmmod tracecore
		tracectl dump -o unloaded.trace
		tracectl start --source none
		tracectl stop'
	assert_equal "$(chains 1.trace) $(chains 2.trace)" 'user>syscall>kernel user>syscall>kernel'
	assert_equal "$(saves 2.trace) $(saves unloaded.trace)" '1 1'
}

@test "root serves a cgroup's users, whom Yama keeps from joining by themselves" {
	guest "$SERVE"'cp "$(command -v tracectl)" /tmp
		user="setpriv --reuid 65534 --regid 65534 --clear-groups"
		mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
		mkdir -p /sys/fs/cgroup/chosen/below
		tracectl start --source none --threshold 0 --cgroup chosen
		/tmp/subject save
		(echo 0 >/sys/fs/cgroup/chosen/below/cgroup.procs; exec $user /tmp/subject save)
		TRACECORE_RUNTIME_DIR=/run/tracecore $user /tmp/tracectl stop && exit 1
		tracectl stop
		tracectl dump -o cgroup.trace
		tracectl start --source none
		tracectl stop
		rmdir /sys/fs/cgroup/chosen{/below,}

		serve $user
		for scope in 1 0; do
			echo $scope >/proc/sys/kernel/yama/ptrace_scope
			$user /tmp/tracectl start --threshold 0 2>yama-$scope.txt
			ask save
			$user /tmp/tracectl stop
		done
		$user /tmp/tracectl dump >joined.txt
		kill "$($user /tmp/tracectl status | sed -n "s/^keeper *pid //p")"'
	assert_equal "$(saves cgroup.trace)" 1
	assert_contains "$(<yama-1.txt)" ptrace_scope
	assert_equal "$(grep -c ' save$' joined.txt)" 1
}
