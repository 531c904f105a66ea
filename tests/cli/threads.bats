#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

sched_trace() {
	"$PROGRAMS/make_trace" sched >sched.trace
}

# "reader" sleeps on CPU 0, and "writer" wakes it on CPU 1. "hermit" has CPU 2 to itself.
three_cpus() {
	sched_trace <<-EOF
		ring 0
		1000 task 0 swapper/0
		1000 yield 10 reader
		3000 sleep 0 swapper/0
		ring 1
		1000 task 20 writer
		6000 wake 10
		6500 yield 10 reader
		8000 sleep 20 writer
		9000 wake 30
		ring 2
		1000 task 40 hermit
		2000 enter syscall:getpid
		2100 exit syscall:getpid
	EOF
}

executions() {
	tracectl threads --json sched.trace "$@" |
		jq -r '.threads[].executions[] | "\(.cpu):\(.start_ns)-\(.end_ns):\(.kind)"' | xargs
}

totals() {
	tracectl threads --json sched.trace "$@" | jq -r '.threads[] | .running_ns, .runnable_ns,
		.blocked_ns, .unknown_ns, .voluntary_switches, .involuntary_switches, .migrations' |
		xargs
}

@test "threads follows each thread across CPUs" {
	three_cpus
	assert_equal "$(executions --thread reader)" '0:1000-3000:complete 1:6500-8000:complete'
	assert_equal "$(executions --tid 20)" '1:1000-6500:only-end 1:8000-9000:only-start'
	assert_equal "$(executions --tid 0)" '0:1000-1000:only-end 0:3000-9000:only-start'
	assert_equal "$(executions --pid 40)" '2:1000-9000:hinted-start'
	assert_equal "$(totals --tid 10)" '3500 500 4000 0 2 0 1'
	assert_equal "$(totals --tid 20)" '6500 1500 0 0 0 1 0'
	assert_equal "$(totals --tid 10 --from 1us --to @7000ns)" '1500 500 3000 0 1 0 1'
}

@test "threads prints the busiest first, and lists who woke whom" {
	three_cpus
	assert_equal "$(tracectl threads sched.trace | awk '{ print $NF }' | xargs)" \
		'THREAD hermit writer reader [unnamed] swapper/0'
	assert_contains "$(tracectl threads sched.trace --list --tid 10)" \
		'0.000002000        3.00 us  blocked, woken by writer (pid 20, tid 20)'
	run tracectl threads sched.trace --thread nobody
	assert_status 0
	assert_contains "$output" 'no thread matches'
}

@test "threads takes no wait for known while a CPU's past is overwritten" {
	sched_trace <<-EOF
		ring 0
		1000 task 0 swapper/0
		1000 yield 10 reader
		2000 yield 0 swapper/0
		6000 yield 10 reader
		7000 yield 0 swapper/0
		8000 yield 10 reader
		ring 1
		1000 task 20 writer
		3000 yield 10 reader
		3000 overwrite
		5000 task 20 writer
		5000 wake 20
		5500 sleep 0 swapper/1
	EOF
	assert_equal "$(totals --tid 10)" '2000 1000 0 4000 0 2 0'
	assert_equal "$(executions --tid 20)" '1:5000-5500:only-end'
}

@test "threads keeps a million executions in order, in bounded memory" {
	skip_if_sanitized 'shadow memory does not fit under ulimit -d'
	awk 'BEGIN { print "ring 0\n1 task 2 b"
		for (i = 1; i <= 500000; i++) print i "0 yield 1 a\n" i "5 yield 2 b" }' | sched_trace
	# They would take 48 MB.
	(ulimit -d 24000 && tracectl threads --json --tid 1 sched.trace) | tr '{' '\n' |
		awk -F '[:,]' '/start_ns/ && $4 != ++n * 10 { exit 1 } END { exit n != 500000 }'
}

@test "threads keeps names as text" {
	printf '%s\n' 'ring 0' $'1 task 1 "\\\e[J\xff\xc2\x9b\xe2\x80\xae\xc3\xa9%n' '1 wake 2' \
		'2 sleep 2 b' '3 sleep 0 idle' | sched_trace
	tracectl threads sched.trace | assert_tamed
	tracectl threads sched.trace --list | assert_tamed
	tracectl threads sched.trace --json | assert_hostile_json '.[0].threads[1].comm'
}

@test "threads names the option that captures scheduling" {
	server_trace
	run tracectl threads server.trace
	assert_status 1
	assert_contains "$output" '--events sched'
}
