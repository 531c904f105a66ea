# SPDX-License-Identifier: MIT

$(BUILD)/tests/programs/step_lbr: override LDLIBS += -lZydis
$(BUILD)/tests/programs/step_ahead: $(call objects,$(wildcard user/capture/branches/ahead*.c))
$(BUILD)/tests/programs/step_ahead: LDLIBS += -lZydis
