#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

# refused MESSAGE ARGUMENT...
refused() {
	run --separate-stderr tracectl "${@:2}"
	assert_status 2
	assert_equal "$output" ''
	assert_contains "$stderr" "$1"
}

@test "every command has a help with an example" {
	local commands command

	commands=$(tracectl --help | awk '/^Example/ { exit } /^  / { print $1 }')
	assert_contains "$commands" report
	for command in $commands; do
		run tracectl "$command" --help
		assert_status 0
		assert_contains "$output" "Usage: tracectl $command"
		assert_contains "${output#*Example:}" "tracectl $command"
		assert_equal "$(tracectl help "$command")" "$output"
	done
}

@test "--version prints a version" {
	[[ $(tracectl --version) =~ ^tracectl\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "a missing or misspelt command is wrong usage" {
	refused 'Usage: tracectl COMMAND'
	refused "did you mean 'report'?" reprot
	refused "did you mean 'show'?" help SHOW
	refused 'options go after the command' --json show
	refused "unknown command '\\x1b[2J'" $'\e[2J'
}

@test "a wrong option or operand names the fix" {
	refused "did you mean '--threshold'?" show x --treshold=1us
	refused "unknown option '-Z'" show -Z x
	refused '--depth needs a value' show x --depth
	refused '--json takes no value' show x --json=yes
	refused "--threshold: '5' has no unit" show x --threshold 5
	refused 'the least is 1' show x --depth 0
	refused "'b' is not a whole number" show x --tid 1,b
	refused 'use auto, always or never' show x --color red
	refused 'ends before it begins' show x --to 1ms --from 2ms
	refused 'the value is empty' report x --name ''
	refused 'tracectl info FILE' info
	refused "unexpected operand 'y'" info x y
	refused 'save a trace with -o FILE' dump x.trace
	refused 'each glob needs quotes' start --kernel-fn vfs_read vfs_write
}

@test "- reads standard input, and a pipe is refused with the fix" {
	server_trace
	assert_equal "$(tracectl show - <server.trace)" "$(tracectl show server.trace)"
	run bash -c 'echo | tracectl info -'
	assert_status 1
	assert_contains "$output" 'save the trace to a regular file'
}

@test "a missing or foreign file fails, by name" {
	local command file

	echo 'these words are not a trace of anything at all' >words
	for command in show report info; do
		for file in absent words; do
			run --separate-stderr tracectl "$command" "$file"
			assert_status 1
			assert_contains "$stderr" "$file"
		done
	done
}

@test "output to a full disk fails, with one message" {
	local command

	server_trace
	for command in help show report info; do
		run bash -c "tracectl $command \$([[ $command == help ]] || echo server.trace) >/dev/full"
		assert_status 1
		assert_contains "$output" 'No space left on device'
		assert_equal "${#lines[@]}" 1
	done
}

@test "a reader that leaves early causes no message, whether or not SIGPIPE is ignored" {
	{ echo 'thread 1 1 t' && seq -f '%.0f mark tick' 20000; } | make_trace long.trace
	run bash -c 'tracectl show long.trace | head -n 1'
	assert_equal "$output" 't (pid 1, tid 1)'
	run bash -o pipefail -c 'trap "" PIPE; tracectl show long.trace | head -n 1'
	assert_status 0
	assert_equal "$output" 't (pid 1, tid 1)'
}
