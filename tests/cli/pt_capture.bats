#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
# Reading Intel PT captures: a real one's known counts, malformed bundles, and finding binaries.

load helpers

# Writes trace.json: a per-CPU bundle of one block, changed by the jq filter $1.
bundle() {
	printf '\x02\x82%.0s' {1..8} >cpu.pt
	printf '\x19\x10\0\0\0\0\0\0\x02\x23' >>cpu.pt
	: >cpu.switch
	jq "${1:-.}" >trace.json <<-'EOF'
		{"type": "intel-pt",
		 "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4},
		 "cpus": [{"id": 0, "iptTrace": "cpu.pt", "contextSwitchTrace": "cpu.switch"}],
		 "tscPerfZeroConversion": {"timeMult": 1, "timeShift": 0, "timeZero": "0"},
		 "processes": [{"pid": 7, "threads": [{"tid": 7}], "modules": []}]}
	EOF
}

counts() {
	tracectl info --json "$1" | jq -c ".pt | $2"
}

# The problems that are about binaries.
problems() {
	tracectl info --json trace.json "$@" 2>/dev/null | jq -r '.problems[] | select(test("--sysroot"))'
}

@test "the real perf.data has its known packets, executions and blocks" {
	require_data pt
	file=$SHARED_DATA/pt/perf.data.intel_pt-4.14
	assert_equal "$(counts "$file" '.packets | [.PSB, .TNT, .TIP, .MTC, .FUP, .TSC]')" \
		'[10,69516,12039,2802,149,24]'
	assert_equal "$(counts "$file" '.executions | [.total, .complete, ."only-start", ."only-end"]')" \
		'[80,72,4,4]'
	assert_equal "$(counts "$file" '[.blocks.total, .blocks.unattributed, .unreadable_bytes]')" '[10,0,0]'
	assert_equal "$(counts "$file" '[.packets.total, .split_blocks, .partly_attributed_blocks]')" \
		'[105109,6,0]'
	tracectl info "$file" | grep -Eq '^  TNT +69,516$'
}

@test "the real bundle has LLDB's executions and blocks, and none is unattributed" {
	require_data pt
	assert_equal "$(counts "$SHARED_DATA/pt" '[.executions.total, .blocks.total, .blocks.unattributed]')" \
		'[63,10,0]'
	assert_equal "$(counts "$SHARED_DATA/pt/trace.json" .packets)" \
		"$(counts "$SHARED_DATA/pt/perf.data.intel_pt-4.14" .packets)"
	assert_equal "$(tracectl threads --json --tid 3174 "$SHARED_DATA/pt" |
		jq '.threads[0].executions | length')" 14
}

@test "a bundle reads the same by its directory, with a BOM and CRLF, and with numbers as strings" {
	bundle
	expected=$(counts trace.json .)
	assert_equal "$(jq -c '[.bytes, .packets.total, .blocks.total]' <<<"$expected")" '[26,3,1]'
	assert_equal "$(counts . .)" "$expected"
	bundle '.cpuInfo.model = "0x55" | .cpus[0].id = " 0" | .kernel = null'
	sed -i '1s/^/\xef\xbb\xbf\r\n/; s/$/\r/' trace.json
	assert_equal "$(counts trace.json .)" "$expected"
}

@test "a kernel's bundle has a thread for each CPU" {
	bundle 'del(.processes) | .kernel = {file: "vmlinux"} | .cpus[0].id = 3'
	assert_equal "$(counts trace.json .blocks.attributed)" 1
	assert_contains "$(problems)" 'such as vmlinux'
}

@test "a malformed bundle's message names the field" {
	while IFS='#' read -r change message; do
		bundle "$change"
		run tracectl info trace.json
		assert_status 1
		assert_contains "$output" "$message"
	done <<-'EOF'
		del(.type)#type is missing
		.type = "etm"#type must be "intel-pt"
		.cpuInfo.model = 256#cpuInfo.model must be a whole number from 0 to 255
		.cpus = {}#cpus must be a JSON array
		.cpus += [3]#cpus[1] must be a JSON object
		.cpus[0].id = -1#cpus[0].id must be a whole number
		.cpus[0].id = 1.5#cpus[0].id must be a whole number
		.cpus += .cpus#cpus[1].id repeats
		.cpus[0].iptTrace = "gone"#cpus[0].iptTrace is unusable: cannot open gone
		.cpus[0].contextSwitchTrace = "."#cpus[0].contextSwitchTrace is unusable
		del(.tscPerfZeroConversion)#tscPerfZeroConversion is missing
		.tscPerfZeroConversion.timeMult = 0#timeMult must not be 0
		.tscPerfZeroConversion.timeShift = 64#timeShift must be a whole number from 0 to 63
		.processes[0].threads[0].iptTrace = "cpu.pt"#processes[0].threads[0].iptTrace cannot stand beside cpus
		.processes[0].modules = [{systemPath: "/a"}]#processes[0].modules[0].loadAddress is missing
		.processes[0].modules = [{systemPath: "/a", loadAddress: 0, uuid: "xy"}]#modules[0].uuid must be
		.kernel = {file: "vmlinux"}#processes cannot stand beside kernel
	EOF
	printf '{\n"type": "intel-pt"\n"cpus": []}' >trace.json
	run tracectl info trace.json
	assert_status 1
	assert_contains "$output" 'line 3: bad JSON'
}

@test "a damaged switch file is a warning" {
	bundle
	head -c 16 /dev/zero >cpu.switch
	run tracectl info trace.json
	assert_status 0
	assert_contains "$output" 'cpus[0].contextSwitchTrace is damaged or cut short at byte 0'
}

@test "a binary is found by --sysroot, --binary or its build id, and never as another build" {
	export HOME=$PWD/home
	mkdir -p root/opt/none home/.debug/.build-id/01/23456789abcdef
	echo 'int main(void) { return 0; }' >app.c
	cc -g app.c -o right -Wl,--build-id=0x0123456789abcdef
	cc app.c -o wrong -Wl,--build-id=0x0123456789abcdee
	objcopy --only-keep-debug right right.debug
	bundle '.processes[0].modules = [{systemPath: "/opt/none/app", loadAddress: 4096, uuid: "01234567-89AB-CDEF"}]'

	assert_contains "$(problems)" 'not found: 1, such as /opt/none/app'
	assert_contains "$(problems --binary wrong)" 'not found'
	assert_contains "$(problems --binary right.debug)" 'not found'
	assert_equal "$(problems --binary right)" ''
	cp wrong root/opt/none/app
	assert_contains "$(problems --sysroot root)" 'not the traced build, 0123456789abcdef'
	cp right root/opt/none/app
	assert_equal "$(problems --sysroot root)" ''
	cp right home/.debug/.build-id/01/23456789abcdef/elf
	assert_equal "$(problems)" ''

	run tracectl info trace.json --sysroot right
	assert_status 1
	assert_contains "$output" 'is not a directory'
}
