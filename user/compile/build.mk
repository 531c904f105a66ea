# SPDX-License-Identifier: MIT
# What `tracectl cc` needs beside the runtime. gcc finds `as` through -B.
all: $(BUILD)/lib/tracecore/as $(BUILD)/lib/tracecore/exports.list $(BUILD)/lib/tracecore/runtime

$(BUILD)/lib/tracecore/runtime: | $(BUILD)/lib/libtracecore.so.1
	@mkdir -p $(@D)
	$(Q)ln -sf ../libtracecore.so.1 $@

$(BUILD)/lib/tracecore/as: | $(BUILD)/bin/tracectl
	@mkdir -p $(@D)
	$(Q)ln -sf ../../bin/tracectl $@

# An executable exports what the shared library does.
$(BUILD)/lib/tracecore/exports.list: user/runtime/libtracecore.map user/compile/build.mk
	@mkdir -p $(@D)
	$(Q){ echo '{' && grep -o 'tracecore_.*;' $< && echo '};'; } >$@
