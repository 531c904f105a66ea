#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

setup() {
	common_setup
	server_trace
}

# Python's reading of the CSV on stdin, as one object a line.
parse_csv() {
	python3 -S -c 'import csv, json, sys
for row in csv.DictReader(open(0, encoding="utf-8", newline=""), strict=True):
    print(json.dumps(row))'
}

# assert_rows_as_show TRACE [FILTER...]
assert_rows_as_show() {
	tracectl show --json "$@" | jq -cS 'select(.type == "call") | del(.type)' >calls
	[[ -s calls ]]
	diff -u calls <(tracectl export --format ndjson "$@" | jq -cS .)
	diff -u <(jq -cS '.flags |= join(" ") | .arg //= "" | map_values(tostring)' calls) \
		<(tracectl export --format csv "$@" | parse_csv | jq -cS .)
}

@test "rows are show's calls, flagged ones too" {
	lossy_trace
	assert_rows_as_show server.trace
	assert_rows_as_show lossy.trace
	run -0 tracectl export lossy.trace -f csv -o rows
	assert_contains "$output" '6 events were dropped'
}

@test "rows take show's filters" {
	assert_rows_as_show server.trace --name handle --depth 2
	assert_rows_as_show server.trace --thread 'serv*' --threshold 1us --to 2us
	run -0 --separate-stderr tracectl export server.trace -f csv --name nothing
	assert_equal "$output" name,layer,pid,tid,comm,cpu,start_ns,dur_ns,self_ns,depth,start,end,flags,arg
	assert_contains "$stderr" 'no call was exported'
}

@test "labels are columns of every row" {
	local labels=(--label rig=a7 --label 'run=1,2="3"' --label note=)
	local check='length == 9 and all(.rig == "a7" and .run == "1,2=\"3\"" and .note == "")'

	tracectl export server.trace -f ndjson "${labels[@]}" | jq -es "$check"
	tracectl export server.trace -f CSV "${labels[@]}" | parse_csv | jq -es "$check"
}

@test "a label that cannot be a column is refused" {
	while IFS='|' read -r label message; do
		run -2 tracectl export server.trace -f csv --label rig=a --label "$label"
		assert_contains "$output" "$message"
	done <<-'EOF'
		run|write KEY=VALUE
		=1|cannot name a column
		a","b=1|cannot name a column
		Name=1|has a column 'name' already
		RIG=b|given twice
	EOF
}

@test "quotes, escapes and invalid UTF-8 stay text" {
	local value=$'"\\\e[J\xff\xc2\x9b\xe2\x80\xae\xc3\xa9%n'

	hostile_trace
	tracectl export hostile.trace -f ndjson --label "rig=$value" |
		assert_hostile_json '.[0] | [.name, .comm, .rig] | unique | join("")'
	tracectl export hostile.trace -f csv --label "rig=$value" | parse_csv |
		jq -r 'select(.comm == .name and .rig == .name) | .name' | assert_tamed
	tracectl export hostile.trace -f csv --label $'rig=a\r\nb' >rows
	assert_equal "$(wc -l <rows)" 2
}

@test "no CSV cell begins a formula" {
	printf '%s\n' 'thread 1 1 @SUM(A1)' '10 enter =1+1' '20 exit =1+1' | make_trace formula.trace
	tracectl export formula.trace -f csv --label a=+1 --label b=-1 --label 'c= =1' \
		--label $'d=\t=1' --label e=1-1 | parse_csv >rows
	assert_equal "$(jq -r '[.name, .comm, .a, .b, .c, .e] | join("|")' rows)" \
		"'=1+1|'@SUM(A1)|'+1|'-1|' =1|1-1"
	jq -e '.d | startswith("\\")' rows
	tracectl export formula.trace -f ndjson | assert_json '.name == "=1+1"'
}

@test "a cell longer than a line's buffer is whole" {
	local value

	value=$(printf '%020000d' 7)
	tracectl export server.trace -f csv --label "long=$value" | parse_csv |
		jq -es --arg value "$value" 'length == 9 and all(.long == $value and .pid == "100")'
}

@test "CSV warns from the first row that a spreadsheet cannot hold" {
	awk 'BEGIN { print "thread 1 1 t\n1 enter main"
		for (i = 1; i < 2 ^ 20; i++) print i "0 enter f\n" i "5 exit f" }' | make_trace big.trace
	run -0 tracectl export big.trace -f csv -o /dev/null
	assert_contains "$output" 'a spreadsheet holds 1,048,575 of these 1,048,576 rows'
	run -0 tracectl export big.trace -f csv -o /dev/null --name f
	assert_equal "$output" ''
}

@test "-o replaces a file whole or not at all, and never the trace" {
	echo old >rows
	run -1 bash -c "trap '' XFSZ; ulimit -f 1; tracectl export server.trace -f ndjson -o rows"
	assert_contains "$output" 'cannot write rows'
	assert_equal "$(<rows) $(echo *)" 'old rows server.trace'

	tracectl export server.trace -f ndjson -o rows
	cmp rows <(tracectl export server.trace -f ndjson -o -)
	run -2 tracectl export server.trace -f csv -o ./server.trace
	assert_contains "$output" 'would replace the trace itself'
}

@test "a missing or unknown format is wrong usage" {
	run -2 tracectl export server.trace
	assert_contains "$output" 'choose a --format'
	run -2 tracectl export server.trace -f xlsx
	assert_contains "$output" ndjson
	run -2 tracectl export server.trace -f csv --time on-cpu
	assert_contains "$output" '--time is for flame graphs'
}

@test "-o never replaces an input that comes through stdin" {
	cp server.trace copy
	run -2 bash -c 'tracectl export - -f csv -o copy <copy'
	assert_contains "$output" 'would replace the trace itself'
	run -2 bash -c 'tracectl check - "count(main) > 0" -o copy <copy'
	assert_contains "$output" 'would overwrite copy'
	cmp copy server.trace

	echo 'count(main) > 0' >rules
	run -2 bash -c 'tracectl check server.trace --rules - -o rules <rules'
	assert_equal "$(<rules)" 'count(main) > 0'
}

@test "a long name that is not UTF-8 is clipped, not emptied" {
	local name

	name=$(printf '\x80%.0s' {1..900})
	printf '%s\n' 'thread 1 1 t' "10 enter $name" "20 exit $name" | make_trace odd.trace
	run -0 tracectl export odd.trace -f flamegraph
	assert_contains "$output" '\x80\x80&#8230;'
}
