#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# doctor's verdicts, on a made-up machine that has everything until a test takes something away.

load helpers

put() {
	mkdir -p "root/${1%/*}"
	printf '%b\n' "$2" >"root/$1"
}

# An object file with a module's description, for the kernel release $1.
build_modules() {
	printf '.section .modinfo,"a"\n.asciz "vermagic=%s SMP mod_unload "\n' "$1" |
		cc -c -x assembler -o tracecore.ko -
	cp tracecore.ko tracecore_trampoline_v1.ko
}

setup() {
	common_setup
	export TRACECORE_KO=$PWD/tracecore.ko
	put proc/sys/kernel/osrelease 6.1.0-9-test
	put proc/self/status 'Name:\ttracectl\nCapEff:\t000001ffffffffff'
	put proc/cpuinfo 'processor\t: 0\nflags\t\t: fpu tsc constant_tsc'
	put proc/kallsyms ''
	put proc/sys/kernel/ftrace_enabled 1
	put dev/tracecore ''
	put sys/module/tracecore/refcnt 0
	put sys/module/tracecore_trampoline_v1/refcnt 0
	put sys/module/module/parameters/sig_enforce N
	put sys/kernel/security/lockdown '[none] integrity confidentiality'
	put sys/kernel/btf/vmlinux ''
	put sys/devices/system/clocksource/clocksource0/available_clocksource 'tsc hpet '
	put sys/bus/event_source/devices/cpu/caps/branches 32
}

# expect 'FAILING CHECKS' EVENTS FUNCTIONS [WORDS]...
expect() {
	local words

	assert_equal "$(tracectl doctor --root root --json | jq -r '[(.checks[] | select(.ok | not) |
		.name), .kernel_events, .kernel_functions] | map(tostring) | join(" ")')" \
		"${1:+$1 }$2 $3"
	for words in "${@:4}"; do
		assert_contains "$(tracectl doctor --root root)" "$words"
	done
}

unload() {
	rm -r root/sys/module/tracecore* root/dev/tracecore
}

@test "a machine that has everything" {
	expect '' true true 'last 32 branches'
}

@test "Yama keeps users out of running programs, and at its strictest root too" {
	put proc/sys/kernel/yama/ptrace_scope 1
	expect '' true true
	put proc/self/status 'CapEff:\t000001fffff7ffff'
	expect joining true true ptrace_scope=0
	put proc/self/status 'CapEff:\t000001ffffffffff'
	put proc/sys/kernel/yama/ptrace_scope 3
	expect joining true true 'lets nobody'
}

@test "not root" {
	put proc/self/status 'CapEff:\t000001ffffdfffff'
	expect privilege true true 'not root' 'BPF can capture'
	put proc/self/status 'CapEff:\t0000017fffdfffff'
	expect 'privilege bpf' false false 'not root' sudo CAP_PERFMON
}

@test "modules that are missing, built for another kernel, or only not loaded" {
	unload
	expect 'module trampoline' true true 'tracecore.ko is missing' linux-headers-6.1.0-9-test
	build_modules 6.1.0-8-test
	expect 'module trampoline' true true 'another kernel, 6.1.0-8-test' 'make module'
	build_modules 6.1.0-9-test
	expect module true true "insmod $PWD/tracecore.ko"
	put proc/sys/kernel/modules_disabled 1
	expect 'module trampoline' true true 'no more modules'
}

@test "a container without the device has BPF, unless the kernel is old, locked or lacks BTF" {
	rm root/dev/tracecore
	expect module true true '/dev/tracecore is missing'
	put proc/sys/kernel/osrelease 5.15.0-9-test
	expect 'module bpf' false false 'Linux 6.1 or later'
	put proc/sys/kernel/osrelease 6.12.0-9-test
	put sys/kernel/security/lockdown 'none integrity [confidentiality]'
	expect 'module lockdown bpf' false false 'keeps BPF from reading'
	put sys/kernel/security/lockdown '[none] integrity confidentiality'
	rm -r root/sys/kernel/btf
	expect 'module btf bpf' false false 'without BTF'
}

@test "lockdown and enforced signatures matter only to modules that are yet to be loaded" {
	put sys/kernel/security/lockdown 'none [integrity] confidentiality'
	put sys/module/module/parameters/sig_enforce Y
	expect '' true true
	build_modules 6.1.0-9-test
	rm -r root/sys/module/tracecore_trampoline_v1
	expect 'lockdown signature' true true 'Secure Boot' mokutil
}

# Signs both modules with a new key, whose certificate names $1.
sign_modules() {
	local module

	openssl req -x509 -nodes -newkey rsa:2048 -subj "/CN=$1" -keyout key.pem -out key.pem 2>/dev/null
	for module in *.ko; do
		"$("$TOP/scripts/guest/kernel" 6.1)/build/scripts/sign-file" sha256 key.pem key.pem "$module"
	done
}

@test "a signature does not help until the kernel knows its key" {
	local key='0a1b2c3d I------     1 perm 1f010000     0     0 asymmetri'

	unload
	put sys/module/module/parameters/sig_enforce Y
	put proc/keys "$key Vendor Secure Boot CA: 6cce: X.509.rsa 6cce []"
	build_modules 6.1.0-9-test
	sign_modules 'DKMS module signing key'
	expect 'module signature' true true "'DKMS module signing key'" 'import /var/lib/dkms/mok.pub'
	build_modules 6.1.0-9-test
	sign_modules 'Rig key'
	expect 'module signature' true true "'Rig key'" "that key's certificate"
	echo "$key Rig key: 77aa: X.509.rsa 77aa []" >>root/proc/keys
	expect module true true 'loaded or signed'
	put proc/keys ''
	expect module true true 'loaded or signed'
}

@test "hidden addresses and hooks that are off cost kernel functions" {
	put proc/sys/kernel/kptr_restrict 2
	put proc/sys/kernel/ftrace_enabled 0
	expect 'symbols ftrace' true false kptr_restrict=1 ftrace_enabled=1
}

@test "an unstable TSC, no LBR and no BTF still allow a capture" {
	put sys/devices/system/clocksource/clocksource0/available_clocksource 'tsc-early hpet '
	rm -r root/sys/bus root/sys/kernel/btf
	expect 'btf bpf tsc lbr' true true 'unstable TSC' 'no LBR' firmware
	put proc/cpuinfo 'flags\t\t: fpu hypervisor'
	expect 'btf bpf tsc lbr' true true invtsc 'the hypervisor does not offer it'
}

@test "this machine is the default, and a root without proc is an error" {
	assert_equal "$(tracectl doctor --json | jq -r .kernel)" "$(uname -r)"
	run tracectl doctor --root nowhere
	assert_status 1
	assert_contains "$output" nowhere/proc
}
