# SPDX-License-Identifier: MIT

CORE_PROGRAMS := $(addprefix $(BUILD)/tests/programs/,list_sites list_uprobes make_oversized make_trace name_functions)
$(CORE_PROGRAMS): $(CORE)
$(CORE_PROGRAMS): private override LDLIBS += $(TC_LDLIBS)
