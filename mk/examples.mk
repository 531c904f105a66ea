# SPDX-License-Identifier: MIT
#
# The example VM, which the tests and a benchmark run.

programs: $(BUILD)/examples/vm/vm

$(BUILD)/examples/vm/vm: $(call objects,$(wildcard examples/vm/*.c)) \
		$(BUILD)/lib/libtracecore-feedback.a $(BUILD)/lib/libtracecore.a
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(link) -o $@ $^ -lm $(LDLIBS)
