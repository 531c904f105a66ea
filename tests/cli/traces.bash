# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# `load traces`: small traces whose every event is known.

# make_trace FILE <SCRIPT; tests/programs/make_trace.c describes the script.
make_trace() {
	"$PROGRAMS/make_trace" >"$1"
}

server_trace() {
	make_trace server.trace <<-EOF
		thread 100 101 background-flusher
		3000 cpu 1
		3000 enter flush
		4000 enter read
		4500 exit read
		5000 enter sync
		9000 exit sync
		9000 tail flush
		thread 100 100 server
		1000 enter main
		2000 enter handle
		2000 arg 42
		2100 enter parse
		2200 mark slow one
		2300 exit parse
		2400 enter syscall:read
		2500 enter kernel:vfs_read
		1502500 exit kernel:vfs_read
		1502600 exit syscall:read
		2002000 exit handle
		3000000 enter handle
		3000500 exit handle
		3001000 typed AB
	EOF
}

# Its first event is overwritten, and it drops six.
lossy_trace() {
	make_trace lossy.trace <<-EOF
		thread 7 7 lossy
		1000 enter outer
		1000 overwrite
		2000 enter work
		2100 exit work
		3000 exit outer
		4000 enter work
		5000 drop 6
		9000 exit work
	EOF
}

hostile_trace() {
	local name=$'"\\\e[J\xff\xc2\x9b\xe2\x80\xae\xc3\xa9%n'

	printf '%s\n' "thread 1 1 $name" "10 enter $name" "20 mark $name" "30 exit $name" |
		make_trace hostile.trace
}

# Fails unless stdin holds the hostile name, escaped, and nothing that a terminal would obey.
assert_tamed() {
	local text

	text=$(cat)
	assert_contains "$text" '"\\x1b[J\xff\u009b\u202eé%n'
	assert_equal "$(LC_ALL=C tr -d '\n -~' <<<"${text//é/}")" ''
}

# Fails unless the jq filter $1 finds the hostile name in stdin.
assert_hostile_json() {
	iconv -f UTF-8 -t UTF-8 | jq -es "$1"' == "\"\\\u001b[J\ufffd\u009b\u202e\u00e9%n"'
}

# Fails unless stdin holds a document for which the jq filter $1 is true.
assert_json() {
	jq -en "input | $1"
}
