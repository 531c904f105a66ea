#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
# Logs written by LLVM's XRay, of programs whose calls are known.

load helpers

LOGS=$SHARED_DATA/xray

counts() {
	tracectl report --json "$@" | jq -r '[.functions[] | "\(.name)=\(.count)"] | sort | join(" ")'
}

# query FILE FILTER: FILTER gets the array of all that `show` gives.
query() {
	tracectl show --json "$1" | jq -sc "$2"
}

@test "sound logs give their programs' counts, with nothing flagged" {
	require_data xray
	assert_equal "$(counts "$LOGS/plain.xray")" '#1=60 #2=20 #3=3540 #4=20'
	assert_equal "$(counts "$LOGS/features.xray")" '#1=50 #2=50 #3=50 #4=50 #5=50 #6=50 #7=50'
	for log in threads valid-but-account-fails; do
		assert_equal "$(counts "$LOGS/$log.xray")" '#1=1800 #2=600 #3=3'
		assert_equal "$(query "$LOGS/$log.xray" \
			'group_by(.tid) | map(map(.cpu) | unique | length > 1)')" '[true,true,true]'
	done
	for log in plain features threads valid-but-account-fails; do
		run --separate-stderr query "$LOGS/$log.xray" \
			'map(select(.type == "gap" or .start == "unknown" or .end == "open"))'
		assert_equal "$output$stderr" '[]'
	done
}

@test "durations agree with llvm-xray account" {
	require_data xray
	for log in plain threads; do
		# Function 1 calls nothing. Each call may differ by a nanosecond of rounding.
		IFS=, read -r _ count _ _ _ _ _ seconds _ < <(grep '^1,' "$LOGS/$log.account.csv")
		tracectl report --json "$LOGS/$log.xray" | jq -e ".functions[] | select(.name == \"#1\")
			| (.total_ns - $seconds * 1e9 | fabs) <= $count"
	done
}

@test "tail chains nest, and arguments and events are kept" {
	require_data xray
	log=$LOGS/features.xray
	assert_equal "$(query "$log" 'map(select(.name == ("#1", "#2", "#3"))
		| [.name, .depth, .end]) | unique')" '[["#1",3,"return"],["#2",2,"tail"],["#3",1,"tail"]]'
	assert_equal "$(query "$log" 'map(select(.name == "#4").arg) == [range(1000; 1050)]')" true
	assert_equal "$(query "$log" 'map(.text // "" | select(startswith("custom-")))
		| [length, first, last]')" '[50,"custom-00","custom-49"]'
	assert_equal "$(query "$log" 'map(select(.event_type == 7)) | length')" 50
}

@test "half an erased time record is a gap, and the calls around it are kept" {
	require_data xray
	run --separate-stderr query "$LOGS/bad-tail-rewind.xray" 'map(.cause // .end)'
	assert_contains "$stderr" 'damaged at byte 160'
	assert_equal "$output" \
		'["return","tail-out","open","open","damaged","return","return","tail-out"]'
	assert_equal "$(query "$LOGS/bad-tail-rewind.xray" 'map(.dur_ns) | max < 1.1e9')" true
}

@test "a buffer that typed events cut short gives the requests before its end" {
	require_data xray
	run --separate-stderr query "$LOGS/bad-typed-extents.xray" \
		'map(select(.name == "#7").end) | group_by(.) | map([first, length])'
	assert_contains "$stderr" 'ends inside a record'
	assert_equal "$output" '[["open",1],["return",45]]'
}

@test "a damaged buffer costs only itself" {
	require_data xray
	cat "$LOGS/plain.xray" >log
	printf '\377' | dd of=log bs=1 seek=32 conv=notrunc status=none
	run --separate-stderr query log 'map(select(.name == "#3")) | length | . > 2400 and . < 3540'
	assert_equal "$output" true
	assert_contains "$stderr" 'bytes 32 to'
}

@test "a cut log gives what came before the cut" {
	require_data xray
	for size in 50 113 1000 8000; do
		head -c "$size" "$LOGS/features.xray" >log
		run --separate-stderr tracectl report --json log
		assert_contains "$stderr" 'cut short'
	done
	assert_contains "$(counts log)" '#7=45'
}

@test "--binary names the functions of a fresh log, and exceptions unwind" {
	cat >app.cc <<-'EOF'
		#include <xray/xray_log_interface.h>
		#define TRACED [[clang::xray_always_instrument, gnu::noinline]]
		namespace app {
		TRACED void leaf(int i) { if (i == 4) throw i; }
		}
		TRACED static void outer() { try { for (int i = 0;; i++) app::leaf(i); } catch (int) {} }
		int main() {
			__xray_log_select_mode("xray-fdr");
			__xray_log_init_mode("xray-fdr", "func_duration_threshold_us=0");
			__xray_patch();
			for (int i = 0; i < 3; i++) outer();
			__xray_log_finalize();
			__xray_log_flushLog();
		}
	EOF
	[[ -e $(clang-19 --print-file-name=libclang_rt.xray-fdr-x86_64.a) ]] ||
		skip "no clang-19 with XRay's runtime"
	clang-19 --driver-mode=g++ -fxray-instrument -o app app.cc
	XRAY_OPTIONS=xray_logfile_base=log. ./app
	assert_equal "$(counts --binary app log.*)" 'app::leaf=15 outer=3'
	assert_equal "$(query log.* 'map(select(.end == "unwound")) | length')" 3

	strip -o stripped app
	run --separate-stderr tracectl report --binary stripped log.*
	assert_contains "$stderr" 'unstripped'
	run tracectl report --binary "$BUILD_DIR/bin/tracectl" log.*
	assert_status 1
	assert_contains "$output" 'has no XRay map'
	run tracectl report --binary app.cc log.*
	assert_status 1
	assert_contains "$output" 'not an ELF'
}
