# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
#
# The build of tracecore.ko that runs over a model of the LBR. tests/kmod/lbr_machine.c lists its
# parameters.

SIMULATED_KO=$BATS_FILE_TMPDIR/tracecore.ko

# For setup_file. The guest caches the checkout, so it gets a copy in the shared directory.
build_simulated() {
	local kernel

	kernel=$("$TOP/scripts/guest/kernel" "$GUEST_KERNEL")
	MAKEFLAGS='' make -s -C "$TOP" -j"$(nproc)" BUILD="$BUILD_DIR" KDIR="$kernel/build" module-simulated
	cp "$BUILD_DIR/module-simulated/$(<"$kernel/release")/tracecore.ko" "$SIMULATED_KO"
}
