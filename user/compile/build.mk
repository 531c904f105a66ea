# SPDX-License-Identifier: MIT
# What `tracectl cc` needs beside the runtime. gcc finds `as` through -B.
all: $(BUILD)/lib/tracecore/as $(BUILD)/lib/tracecore/exports.list

$(BUILD)/lib/tracecore/as: | $(BUILD)/bin/tracectl
	@mkdir -p $(@D)
	$(Q)ln -sf ../../bin/tracectl $@

$(BUILD)/lib/tracecore/exports.list: user/compile/exports.list
	$(Q)install -D -m 644 $< $@
