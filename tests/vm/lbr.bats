#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# Branches fed to a model of the LBR's registers travel through the driver and the ring to `show`.

load guest
load calls
load lbr

setup_file() {
	build_simulated
}

# simulate 'MODULE PARAMETERS' 'START OPTIONS' 'COMMANDS', which may use `feed` and $parameters.
simulate() {
	guest "insmod $SIMULATED_KO $1
		parameters=/sys/module/tracecore/parameters
		feed() { echo \"\$*\" >\$parameters/feed; }
		tracectl start --events none --buffer 256K $2
		$3
		tracectl stop
		tracectl dump -o t.trace
		rmmod tracecore"
}

SNAPSHOTS='map(select(.type == "branches"))'
PAIRS='(.entries | map("\(.from)>\(.to)") | join(" "))'

# Forty user branches wrap any stack. CPU 1 then comes back wiped, and takes one in the kernel.
check_family() {
	local part=$1 depth=$2 cycles=$3 wanted=() i

	simulate "part=$part" '--lbr marks' '
		for i in {10..49}; do feed "40${i}0" "50${i}0" 2; done
		taskset -c 0 tracectl mark wrapped
		echo 0 >/sys/devices/system/cpu/cpu1/online
		echo 1 >/sys/devices/system/cpu/cpu1/online
		until (($(<$parameters/opened) == 3)); do sleep 0.05; done
		feed ffffffff81000010 ffffffff81000020 1 77
		taskset -c 1 tracectl mark back'
	for ((i = 49; i > 49 - depth; i--)); do
		wanted+=("0x40${i}0>0x50${i}0")
	done
	assert_equal "$(items "$SNAPSHOTS | sort_by(.ts_ns)[] | \"\(.cpu) \(.simulated) \" + $PAIRS")" \
		"0 true ${wanted[*]}"$'\n'"1 true 0xffffffff81000010>0xffffffff81000020"
	assert_equal "$(items "$SNAPSHOTS | max_by(.ts_ns).entries[0] | [.mispredicted, .cycles // 0]")" \
		"[true,$cycles]"
}

@test "Intel's legacy LBR reaches show, across hotplug" {
	check_family goldmont 32 77
}

@test "Intel's architectural LBR reaches show, across hotplug" {
	check_family arch 32 77
}

@test "AMD's LbrExtV2 reaches show, across hotplug" {
	check_family zen4 16 0
}

@test "exits, triggers, samples and requests each take snapshots, through the filter" {
	load_test_module
	simulate part=skylake '--lbr exit:known_tail_b,triggers,100Hz --lbr-filter kernel,call-stack \
		--threshold 1s --trigger mark:fire -o fired.trace' '
		feed ffffffff81000010 ffffffff81000020 2 0 1
		feed ffffffff81000030 ffffffff81000040 2 0 1
		feed ffffffff81000050 ffffffff81000060 2 0 0
		feed ffffffff81000070 ffffffff81000035 2 0 2
		feed 401000 402000 2 0 1
		echo tail >/dev/tracecore_test
		echo 1 >$parameters/request
		tracectl mark fire'
	assert_equal "$(items "$SNAPSHOTS | map(select(.occasion != \"sample\" or .entries != [])) |
		group_by(.occasion) | map(max_by(.ts_ns))[] | \"\(.occasion) \(.call_stack) \" + $PAIRS")" \
		"$(printf '%s true 0xffffffff81000010>0xffffffff81000020\n' exit request sample trigger)"
	# The snapshot keeps its call, far below the threshold.
	assert_equal "$(items 'map(select(.type == "call").name)')" '["known_tail_b"]'
}

@test "slow calls' triggers and a driver's marks and events take snapshots" {
	guest "insmod $SIMULATED_KO part=arch"'
		insmod ${TRACECORE_KO%/*}/tracecore_example.ko
		for slow in clock_nanosleep kernel:hrtimer_nanosleep; do
			tracectl start --events syscall --threshold 50ms --buffer 256K --lbr marks,triggers \
				--trigger "$slow>90ms" -o "fired-${slow#*:}.trace"
			echo 401000 402000 >/sys/module/tracecore/parameters/feed
			echo 0 >/dev/tracecore_example
			sleep 0.1
			tracectl stop
			tracectl dump -o "${slow#*:}.trace"
		done'
	for slow in clock_nanosleep hrtimer_nanosleep; do
		cp $slow.trace t.trace
		assert_equal "$(items "$SNAPSHOTS | sort_by(.ts_ns)[:3][] | \"\(.occasion) \" + $PAIRS")" \
			"$(printf '%s 0x401000>0x402000\n' mark mark trigger)"
	done
}

@test "an LBR that cannot be had is refused, and the rest still records" {
	run guest "for machine in 'part=arch hypervisor=1' 'part=skylake hypervisor=2' part=zen4; do
			insmod $SIMULATED_KO \$machine
			tracectl start --lbr marks --lbr-filter user,call-stack || echo refused \$?
			[[ \$machine == part=zen4 ]] || rmmod tracecore
		done
		echo 1 >/sys/module/tracecore/parameters/busy
		tracectl start --lbr marks || echo refused \$?
		tracectl start --events none
		tracectl mark plain
		tracectl dump -o t.trace"
	assert_equal "$status $(grep -c '^refused 1$' <<<"$output")" "0 4"
	assert_equal "$(items 'map(select(.type != "call").type)')" '["mark"]'
}
