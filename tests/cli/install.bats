#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `make install`, staged and then moved, so that nothing can lean on where it was built or put.

load helpers

# staged_make TARGET DESTDIR [VARIABLE=VALUE]...
staged_make() {
	make -s -C "$TOP" -o all BUILD="$BUILD_DIR" PREFIX=/opt/tc LIBDIR=/opt/tc/lib64/x86 \
		DESTDIR="$2" "$1" "${@:3}"
}

setup_file() {
	export ROOT="$BATS_FILE_TMPDIR/moved root"
	(umask 077 && staged_make install "$BATS_FILE_TMPDIR/it's staged")
	mv "$BATS_FILE_TMPDIR/it's staged" "$ROOT"
	printf '%s\n' '#include <tracecore/tracecore.h>' \
		'void part(void) { tracecore_mark("installed"); }' >"$BATS_FILE_TMPDIR/part.c"
	echo 'void part(void); int main(void) { part(); }' >"$BATS_FILE_TMPDIR/main.c"
}

setup() {
	common_setup
	PATH=$ROOT/opt/tc/bin:${PATH//"$BUILD_DIR/bin:"/}
	cp "$BATS_FILE_TMPDIR"/*.c .
}

@test "an installed tracectl builds and traces a program with no file of the checkout" {
	{
		tracectl cc gcc -v -H -Wl,--trace -shared -fPIC -o libpart.so part.c
		tracectl cc gcc -v -Wl,--trace -o main main.c ./libpart.so
		ldd libpart.so
		find "$ROOT" -type l -exec realpath -e {} +
	} &>log
	assert_contains "$(<log)" "=> $ROOT/opt/tc/lib64/x86/libtracecore.so.1"
	run ! grep -F -e "$TOP/" -e "$BUILD_DIR/" log

	tracectl record --threshold 0 -o t.trace -- ./main
	assert_equal "$(tracectl show --json t.trace | jq -sc 'map(.name // .text)')" \
		'["main","part","installed"]'
}

@test "an installed tracectl traces Python with its own runtime" {
	PYTHONDONTWRITEBYTECODE=1 tracectl record --python --threshold 0 -o t.trace -- "$PYTHON" -c \
		'(lambda: print(open("/proc/self/maps").read()))()' >maps
	assert_contains "$(<maps)" "$ROOT/opt/tc/lib64/x86/libtracecore.so.1"
	tracectl check t.trace 'count(<lambda>) == 1'
}

@test "without Python's headers the rest is built, and --python says what is missing" {
	staged_make install "$PWD/root" PYTHON_CPPFLAGS=
	run root/opt/tc/bin/tracectl record --python -- true
	assert_status 1
	assert_contains "$output" 'install libpython3.11-dev'
}

@test "pkg-config gives the version, the flags and the bats library" {
	ln -s "$ROOT" root
	export PKG_CONFIG_LIBDIR=root/opt/tc/lib64/x86/pkgconfig
	assert_equal "tracectl $(pkg-config --modversion tracecore)" "$(tracectl --version)"
	read -ra flags < <(PKG_CONFIG_SYSROOT_DIR=$PWD/root pkg-config --cflags --libs tracecore)
	gcc -o main main.c part.c "${flags[@]}"
	LD_LIBRARY_PATH=root/opt/tc/lib64/x86 ./main
	BATS_LIB_PATH=$ROOT$(pkg-config --variable batsdir tracecore) bats_load_library tracecore
	declare -F tracecore_assert
}

@test "pkg-config --static links type feedback, from C++ too, with no shared library" {
	ln -s "$ROOT" root
	export PKG_CONFIG_LIBDIR=root/opt/tc/lib64/x86/pkgconfig PKG_CONFIG_SYSROOT_DIR=$PWD/root
	read -ra flags < <(pkg-config --static --cflags --libs tracecore)
	echo '#include <tracecore/feedback.h>
		int main(void)
		{
			uint32_t function = tracecore_feedback_function("unit", "area", 1, "", 0);

			tracecore_feedback_call(tracecore_feedback_site(function, 0, TRACECORE_FEEDBACK_CALL, 1, 0), 0);
			return tracecore_feedback_save("saved");
		}' >static.cc
	g++ -static -Wall -Werror -o static static.cc "${flags[@]}"
	./static
	assert_equal "$(tracectl feedback report --json saved | jq -c '.sites | map(.function, .count)')" '["area",1]'
}

@test "the library exports only versioned symbols of its own, and needs only libc" {
	local library=$ROOT/opt/tc/lib64/x86/libtracecore.so

	nm -Dj --defined-only "$library" >symbols
	grep -qx tracecore_mark@@TRACECORE_1 symbols
	run ! grep -vxE '(tracecore_\w+@@)?TRACECORE_[0-9]+' symbols
	assert_equal "$(objdump -p "$library" | awk '/SONAME|NEEDED|PATH/ && !/ld-linux/ { print $2 }' | xargs)" \
		'libc.so.6 libtracecore.so.1'
}

@test "every user can read what is installed, whatever the umask" {
	assert_equal "$(find "$ROOT/opt" ! -perm -o=r)" ''
}

@test "uninstall removes all that was installed, and nothing else" {
	cp -a "$ROOT" root
	touch root/opt/tc/lib/tracecore/other
	"$PYTHON" -m compileall -q root/opt/tc/lib/tracecore/python
	staged_make uninstall "$PWD/root"
	assert_equal "$(find root ! -type d)" root/opt/tc/lib/tracecore/other
	assert_equal "$(find root -name 'tracecore*')" root/opt/tc/lib/tracecore
}

@test "a relative directory is refused before anything is installed" {
	run staged_make install "$PWD/root/" LIBDIR=lib64
	assert_status 2
	assert_contains "$output" "LIBDIR must be an absolute path"
	[[ ! -e root ]]
}
