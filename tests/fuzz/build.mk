# SPDX-License-Identifier: MIT

# Stored inputs hold the subject's addresses and build id.
FUZZ_SUBJECT := $(BUILD)/tests/fuzz/subject
programs: $(FUZZ_SUBJECT)
$(FUZZ_SUBJECT): tests/fuzz/subject.S
	$(say) AS $<
	@mkdir -p $(@D)
	$(Q)$(CC) -g -nostdlib -static -o $@ $< \
		-Wl,-Ttext=0x401000,--section-start=.plt=0x401800,--build-id=0x0123456789abcdef

$(BUILD)/obj/tests/fuzz/imports.o: $(FUZZ_SUBJECT)
$(BUILD)/obj/tests/fuzz/imports.o: TC_CPPFLAGS += -DFUZZ_SUBJECT='"$(FUZZ_SUBJECT)"'
$(BUILD)/lint/tests/fuzz/imports.c.tidy: TC_CPPFLAGS += -DFUZZ_SUBJECT='"$(FUZZ_SUBJECT)"'
