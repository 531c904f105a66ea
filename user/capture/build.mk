# SPDX-License-Identifier: MIT

SYSCALL_TABLES := $(BUILD)/generated/syscalls_64.inc $(BUILD)/generated/syscalls_32.inc

# The checkout is the last place where tracectl looks for its kernel modules.
TC_CPPFLAGS += -I$(BUILD)/generated

# A package turns this off, so that it does not name the directory that it was built in.
ifneq ($(SEARCH_CHECKOUT),0)
TC_CPPFLAGS += -DTC_SOURCE_DIR='"$(CURDIR)"' -DTC_BUILD_DIR='"$(abspath $(BUILD))"'
endif

$(BUILD)/obj/user/capture/names.o $(BUILD)/lint/user/capture/names.c.tidy: $(SYSCALL_TABLES)

$(SYSCALL_TABLES): $(BUILD)/generated/syscalls_%.inc: user/capture/build.mk
	$(say) GEN $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) -E -dM -include asm/unistd_$*.h -x c /dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' >$@
	@test -s $@
