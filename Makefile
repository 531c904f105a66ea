# SPDX-License-Identifier: MIT
#
#   make                 tracectl, in $(BUILD)/bin
#   make module          the kernel modules, for KDIR (default: the running kernel)
#   make install         tracectl and its parts, under PREFIX; `make uninstall` removes them
#   make install-module  the kernel modules, for those without DKMS; also `uninstall-module`
#   make deb             Debian packages, in $(BUILD)/deb; `make test-packages` tests them
#   make test            unit, command-line and guest tests
#   make test-asan       the host's tests under ASan and UBSan; test-tsan, under TSan
#   make lint, format    static checks; rewrite the sources in the project's style
#   make bench, soak     measurements (BENCH=name picks one); the long load/unload run
#   make fuzz            the fuzzers (FUZZ=name picks one), for FUZZ_SECONDS each
#
# Honours CC, CPPFLAGS, CFLAGS, LDFLAGS, LDLIBS, BUILD, KDIR, PREFIX, LIBDIR, DESTDIR and V=1.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
WERROR ?= -Werror

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

ifeq ($(V),1)
Q :=
say := @:
else
Q := @
say := @printf '  %-7s %s\n'
endif

# Expanded on first use, so that `make module` needs none of the libraries.
PACKAGES := libkmod libelf libdw libzstd zlib libxxhash json-c libbpf libprotobuf-c
pkg_cflags = $(eval pkg_cflags := \
	$$(patsubst -I%,-isystem %,$$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))$(pkg_cflags)
pkg_libs = $(eval pkg_libs := $$(shell $(PKG_CONFIG) --libs $(PACKAGES)))$(pkg_libs)

TC_CPPFLAGS = -Iuser -Ikmod -Iuser/include -D_GNU_SOURCE $(pkg_cflags)
TC_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wmissing-prototypes $(WERROR)
TC_LDLIBS = -Wl,--as-needed $(pkg_libs) -liberty -lZydis -lipt -lm

compile = $(CC) $(TC_CPPFLAGS) $(CPPFLAGS) $(TC_CFLAGS) $(CFLAGS) -MMD -MP
link = $(CC) -pthread $(CFLAGS) $(LDFLAGS)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

CORE_DIRS := base symbols compile trace decode import import/pt capture capture/programs capture/uprobes capture/branches analysis profile feedback export
CORE_SOURCES := $(wildcard $(CORE_DIRS:%=user/%/*.c))
CLI_SOURCES := $(wildcard user/cli/*.c)
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
HELPER_SOURCES := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))

CORE := $(BUILD)/obj/libcore.a
HELPERS := $(BUILD)/obj/libhelpers.a
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

.PHONY: all programs test-build test bench soak clean FORCE
all: $(CORE) $(if $(CLI_SOURCES),$(BUILD)/bin/tracectl)

# A fragment may add to `all`, `programs` and CORE_SOURCES, and set flags for its own objects.
-include $(wildcard mk/*.mk user/*/build.mk bpf/build.mk tests/*/build.mk)

$(BUILD)/obj/%.o: %.c
	$(say) CC $<
	@mkdir -p $(@D)
	$(Q)$(compile) -c -o $@ $<

# Changes when a source file comes or goes, so that no archive keeps a deleted file's code.
SOURCES := $(CORE_SOURCES) $(CLI_SOURCES) $(HELPER_SOURCES)
$(BUILD)/obj/sources: FORCE
	@mkdir -p $(@D)
	@echo $(SOURCES) | cmp -s - $@ || echo $(SOURCES) >$@

$(CORE): $(call objects,$(CORE_SOURCES))
$(HELPERS): $(call objects,$(HELPER_SOURCES))
$(CORE) $(HELPERS): $(BUILD)/obj/sources
	$(say) AR $@
	$(Q)$(RM) $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/bin/tracectl: $(call objects,$(CLI_SOURCES)) $(CORE)
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(link) -o $@ $^ $(TC_LDLIBS) $(LDLIBS)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(HELPERS) $(CORE)
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(link) -o $@ $^ $(TC_LDLIBS) -lcmocka $(LDLIBS)

$(BUILD)/tests/programs/%: $(BUILD)/obj/tests/programs/%.o
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(link) -o $@ $^ $(LDLIBS)

programs: $(PROGRAMS)
test-build: all programs $(UNIT_TESTS)

test: test-build
	$(Q)BUILD=$(BUILD) tests/run

bench: all programs
	$(Q)BUILD=$(BUILD) tests/bench/run $(BENCH)

soak: all programs
	$(Q)BUILD=$(BUILD) tests/vm/soak

clean:
	$(RM) -r $(BUILD) tracecore.ko tracecore_trampoline_*.ko

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
