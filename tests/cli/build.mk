# SPDX-License-Identifier: MIT

$(BUILD)/tests/programs/make_trace: $(CORE)
$(BUILD)/tests/programs/make_trace: private override LDLIBS += $(TC_LDLIBS)
