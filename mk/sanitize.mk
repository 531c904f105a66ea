# SPDX-License-Identifier: MIT
#
# `make test-asan` and `make test-tsan` build in $(BUILD)/asan and $(BUILD)/tsan, through a second
# make that has SANITIZER set. SUITES, as tests/run takes them, runs a part.

asan_CFLAGS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
tsan_CFLAGS := -fsanitize=thread

# gcc's shared UBSan ignores log_path when ASan is loaded too.
asan_LDFLAGS := -static-libasan -static-libubsan

asan_SUITES := cli unit
# The keeper, and whatever has threads.
tsan_SUITES := $(wildcard $(patsubst %,tests/cli/%.bats, \
	branches capture join overhead pt_* record rig snapshots stream triggers)) \
	$(patsubst %.c,$(BUILD)/tsan/%,$(wildcard $(patsubst %,tests/unit/test_%.c, \
		control feedback_recorder patch pt_* stream_tap)))

.PHONY: test-asan test-tsan build-asan build-tsan
test-asan test-tsan: test-%: build-%
	$(Q)BUILD=$(BUILD)/$* SANITIZER=$* tests/sanitize/run $(or $(SUITES),$($*_SUITES))

build-asan build-tsan: build-%:
	$(Q)$(MAKE) BUILD=$(BUILD)/$* SANITIZER=$* LDFLAGS='$(LDFLAGS) $($*_LDFLAGS)' \
		CFLAGS='-O1 -g -fno-omit-frame-pointer $($*_CFLAGS)' test-build

$(BUILD)/lint/tests/sanitize/python.c.tidy: TIDY_FLAGS += $(PYTHON_CPPFLAGS)

ifdef SANITIZER
# Tests count these programs' calls and step their instructions, so they stay as they are written.
SUBJECTS := $(addprefix tests/programs/,branch_subject probed_calls pt_subject)
$(SUBJECTS:%=$(BUILD)/%) $(SUBJECTS:%=$(BUILD)/obj/%.o): override CFLAGS := -O2 -g
endif

ifeq ($(SANITIZER),asan)
$(BUILD)/bin/tracectl: $(call objects,tests/sanitize/keeper_exit.c)
$(BUILD)/bin/tracectl: private override LDFLAGS += -Wl,--wrap=_exit

# The extension finds the sanitizers in this interpreter. Naming one of UBSan's handlers links all.
PYTHON_SANITIZE :=
programs: $(BUILD)/tests/python3.11
$(BUILD)/obj/tests/sanitize/python.o: TC_CPPFLAGS += $(PYTHON_CPPFLAGS)
$(BUILD)/tests/python3.11: $(call objects,tests/sanitize/python.c)
	$(say) LD $@
	$(Q)$(link) -rdynamic -u __ubsan_handle_add_overflow_abort -o $@ $^ \
		$$($(PKG_CONFIG) --libs python-3.11-embed)
endif

ifeq ($(SANITIZER),tsan)
# TSan does not model fences. These order a ring's writer and reader, which outside one unit test
# are in different processes.
$(call objects,user/capture/snapshot.c kmod/writer.c tests/unit/machine.c tests/unit/test_snapshot.c): TC_CFLAGS += -Wno-tsan
endif
