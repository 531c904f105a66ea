# SPDX-License-Identifier: MIT

$(BUILD)/tests/programs/step_lbr: override LDLIBS += -lZydis
