# SPDX-License-Identifier: MIT
#
# Each tests/fuzz/fuzz_NAME.c is linked twice: with replay.c in the ordinary build, as a test, and
# with libFuzzer in $(BUILD)/fuzz. See docs/fuzzing.md.

FUZZ_CC ?= clang-19
FUZZ_SECONDS ?= 600
FUZZ_CORPUS ?= $(BUILD)/fuzz/corpus
FUZZ_CFLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer \
	-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ ?= $(FUZZ_NAMES)
FUZZ_MAIN := tests/fuzz/$(if $(LIBFUZZER),libfuzzer,replay).c
FUZZ_HELPERS := $(filter-out $(addprefix tests/fuzz/,fuzz_%.c libfuzzer.c replay.c), \
	$(wildcard tests/fuzz/*.c))

test-build: $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/fuzz_%)

$(BUILD)/obj/libfuzz.a: $(call objects,$(FUZZ_HELPERS) $(filter-out %/main.c,$(CLI_SOURCES))) \
		$(BUILD)/obj/sources
	$(say) AR $@
	$(Q)$(RM) $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/tests/fuzz/%: $(call objects,tests/fuzz/%.c $(FUZZ_MAIN)) $(BUILD)/obj/libfuzz.a $(CORE)
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(link) $(if $(LIBFUZZER),-fsanitize=fuzzer) -o $@ $^ $(TC_LDLIBS) $(LDLIBS)

.PHONY: fuzz fuzz-build $(FUZZ:%=fuzz-run-%)
fuzz: $(FUZZ:%=fuzz-run-%)

fuzz-build:
	$(Q)$(MAKE) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' LIBFUZZER=1 \
		$(FUZZ:%=$(BUILD)/fuzz/tests/fuzz/fuzz_%)

$(FUZZ:%=fuzz-run-%): fuzz-run-%: fuzz-build
	$(say) FUZZ $*
	$(Q)tests/fuzz/run $(BUILD)/fuzz/tests/fuzz/fuzz_$* $(FUZZ_CORPUS)/$* $(FUZZ_SECONDS) \
		$(FUZZ_FLAGS)
