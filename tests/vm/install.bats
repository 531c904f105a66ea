#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `make install-module`, staged on the host and loaded from there in the guest.
#
# Usual kernel: 6.1

load guest

# The guest's boot has built the modules, with the extras that must not be installed.
staged_make() {
	make -s -C "$TOP" -o module-tree BUILD="$BUILD_DIR" DESTDIR="$PWD/it's staged" \
		KDIR="$("$TOP/scripts/guest/kernel" "$GUEST_KERNEL")/build" "$@"
}

@test "install-module puts both modules where modprobe finds them, and uninstall-module removes them" {
	release=$(guest 'uname -r')
	staged_make install-module DEPMOD=false
	assert_equal "$(find ./*staged ! -type d -printf '%m %P\n' | sort)" \
		"$(printf "644 lib/modules/$release/updates/%s.ko\n" tracecore tracecore_trampoline_v1)"

	depmod -b ./*staged "$release" 2>/dev/null
	guest 'modprobe -d "$PWD"/*staged -a tracecore tracecore_trampoline_v1; test -c /dev/tracecore'

	staged_make uninstall-module KDIR=gone KRELEASE="$release"
	assert_equal "$(find ./*staged -name '*.ko')" ''
}
