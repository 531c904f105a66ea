# SPDX-License-Identifier: MIT
# The rewinding test runs the module's own ring writer, over stand-ins for three kernel headers.
SHIMMED := kmod/writer.c tests/unit/machine.c
$(call objects,$(SHIMMED)) $(BUILD)/lint/tests/unit/machine.c.tidy: TC_CPPFLAGS += -Itests/unit/shim
$(BUILD)/tests/unit/test_rewind: $(call objects,kmod/writer.c)
