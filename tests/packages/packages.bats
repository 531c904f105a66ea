#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# What `make deb` left, installed by dpkg in the guest. Each test boots the machine that the last
# one left, so they run in order. `make test-packages` runs this.
# shellcheck disable=SC2016 # the guest expands the commands

load ../common

DEBS=$BUILD_DIR/deb
KERNELS=(6.1 6.12)

# boot KERNEL 'COMMANDS' [KERNEL PARAMETERS]. The commands can use the functions of guest.bash.
boot() {
	"$TOP/scripts/vm" --no-build --kernel "$1" --cpus 1 --timeout 1h --append "${3-}" \
		--share "$BATS_FILE_TMPDIR" --share "$DEBS" -- \
		"$TOP/tests/packages/overlay" "$BATS_FILE_TMPDIR/$1.tar" \
		"$("$TOP/scripts/guest/kernel" "$1")" \
		"source ${TOP@Q}/tests/packages/guest.bash; debs=${DEBS@Q}; $2"
}

# The same on both kernels, side by side.
boot_both() {
	local kernel status=0
	local -A guests

	for kernel in "${KERNELS[@]}"; do
		boot "$kernel" "$@" >"$BATS_TEST_TMPDIR/$kernel.log" 2>&1 3>&- &
		guests[$kernel]=$!
	done
	for kernel in "${KERNELS[@]}"; do
		wait "${guests[$kernel]}" || fail "on Linux $kernel:" "$(<"$BATS_TEST_TMPDIR/$kernel.log")" ||
			status=1
	done
	return "$status"
}

setup_file() {
	local deb

	export UNPACKED=$BATS_FILE_TMPDIR/unpacked
	for deb in "$DEBS"/*.deb; do
		dpkg-deb -x "$deb" "$UNPACKED"
	done
}

setup() {
	cd "$TOP" || return
}

@test "lintian finds no error" {
	lintian --fail-on error "$DEBS"/*.changes
}

@test "no package names the directory that it was built in" {
	run grep -rlF "$DEBS" "$UNPACKED"
	assert_status 1
}

@test "the packaged tracectl builds and records programs, and records Python" {
	cd "$BATS_TEST_TMPDIR"
	PATH=$UNPACKED/usr/bin:$PATH
	echo 'void leaf(void) {} int main(void) { leaf(); leaf(); return 0; }' >app.c
	tracectl cc gcc -o app app.c
	tracectl record --threshold 0 -o app.trace -- ./app
	tracectl check app.trace 'count(leaf) == 2'
	echo '(lambda x: x.real)(1)' >script.py
	tracectl feedback record -o script.feedback -- /usr/bin/python3 script.py
	assert_contains "$(tracectl feedback report --json script.feedback)" lambda
}

@test "DKMS builds, signs and installs both modules" {
	boot_both 'dpkg -i "$debs"/tracecore-dkms_*.deb
		dkms status tracecore | has ": installed"
		for module in tracecore tracecore_trampoline_v1; do
			modinfo -F vermagic $module | has "^$(uname -r) "
			modinfo -F signer $module | has "^DKMS module signing key$"
		done'
}

@test "the tool and the libraries install, with a sound unit that is off" {
	boot_both 'dpkg -i "$debs"/{tracecore,libtracecore1,libtracecore-dev}_*.deb
		{ systemctl is-enabled tracecore || true; } | has ^disabled
		test -z "$(systemd-analyze verify --man=no tracecore.service 2>&1 || echo failed)"
		dpkg-query -Wf "\${Conffiles}" tracecore | has /etc/default/tracecore'
}

@test "the packaged tracectl does the main job with DKMS's modules" {
	boot_both 'fails tracectl start --source module | has "modprobe tracecore"
		modprobe tracecore
		tracectl start --source module --kernel-fn "vfs_*" --threshold 0
		set +x # or the shell that becomes dd writes too
		dd if=/dev/zero of=f bs=4k count=37 status=none &
		writer=$!
		set -x
		wait $writer
		tracectl stop
		tracectl dump -o run.trace
		tracectl dump | grep -c vfs_write
		for name in write vfs_write; do
			test "$(tracectl show --json run.trace |
				jq -s "map(select(.pid == $writer and .name == \"$name\")) | length")" = 37
		done
		modprobe -r tracecore
		insmod "$(modinfo -n tracecore)"'
}

@test "systemd starts the recorder with the conffile's options, and stops it cleanly" {
	boot_both 'start_systemd
		service start
		tracectl status --json | jq -e ".recording and .source == \"module\" and .threshold_ns == 20000"
		test "$(service show -P MainPID)" = "$(tracectl status --json | jq .keeper_pid)"
		tracectl mark hello
		service stop
		service show -P Result | has ^success
		tracectl status --json | jq -e ".state == \"stopped\" and .notice == null"
		tracectl dump | grep hello

		sed -n "s/^# Example: //p" /etc/default/tracecore >example
		mount --bind example /etc/default/tracecore
		service start
		tracectl status --json | jq -e ".recording and .kernel_functions > 10"
		service kill --signal=KILL
		until service show -P ActiveState | has ^failed; do sleep 3; done
		tracectl status --json | jq -e ".recording and .keeper_pid == null"
		tracectl stop

		service start
		tracectl stop
		tracectl start
		until service show -P ActiveState | has "^inactive\|^failed"; do sleep 3; done
		tracectl status --json | jq -e .recording
		tracectl stop
		modprobe -r tracecore'
}

@test "under sig_enforce, DKMS's key is rejected with the fix, and the service takes BPF" {
	boot_both 'fails modprobe tracecore | has "Key was rejected"
		finding signature | has "^false .*DKMS module signing key.*mokutil --import /var/lib/dkms/mok.pub"
		test -s /var/lib/dkms/mok.pub
		start_systemd
		service start
		tracectl status --json | jq -e ".recording and .source == \"bpf\""
		service stop
		service show -P Result | has ^success' module.sig_enforce=1
}

@test "a trampoline that lockdown or sig_enforce refuses gets the cause and the fix" {
	boot_both 'modprobe tracecore
		echo integrity >/sys/kernel/security/lockdown
		finding lockdown | has "^false .*Secure Boot.*mok.pub"
		fails tracectl start --kernel-fn vfs_read | has "lockdown (Secure Boot)\|does not trust the key"
		echo Y >/sys/module/module/parameters/sig_enforce
		fails tracectl start --kernel-fn vfs_read | has "does not trust the key.*mok.pub"

		# The kernel knows the key of its own modules.
		xz -dcf "$KERNEL_DIR"/lib/modules/*/kernel/fs/overlayfs/overlay.ko* >tracecore_trampoline_v1.ko
		TRACECORE_KO=$PWD/tracecore.ko finding signature | has ^true'
}

@test "purging leaves no module and no file" {
	boot_both 'dpkg --purge tracecore tracecore-dkms libtracecore1 libtracecore-dev
		test -z "$(find /run/layers/{modules,upper} -path "*tracecore*")"'
}
