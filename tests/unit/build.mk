# SPDX-License-Identifier: MIT
# Some tests run the module's own ring writer, over stand-ins for three kernel headers.
SHIMMED := kmod/writer.c tests/unit/machine.c tests/unit/test_snapshot.c
$(call objects,$(SHIMMED)) $(filter $(BUILD)/lint/tests/%,$(SHIMMED:%=$(BUILD)/lint/%.tidy)): \
	TC_CPPFLAGS += -Itests/unit/shim
$(BUILD)/tests/unit/test_check $(BUILD)/tests/unit/test_rewind $(BUILD)/tests/unit/test_snapshot: $(call objects,kmod/writer.c)
