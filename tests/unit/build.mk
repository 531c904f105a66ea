# SPDX-License-Identifier: MIT
# Some tests run the module's own ring writer, over stand-ins for three kernel headers.
SHIMMED := kmod/writer.c tests/unit/machine.c tests/unit/test_snapshot.c
$(call objects,$(SHIMMED)) $(filter $(BUILD)/lint/tests/%,$(SHIMMED:%=$(BUILD)/lint/%.tidy)): \
	TC_CPPFLAGS += -Itests/unit/shim
$(BUILD)/tests/unit/test_check $(BUILD)/tests/unit/test_rewind $(BUILD)/tests/unit/test_snapshot: $(call objects,kmod/writer.c)

# The module's LBR driver, over the model of its registers.
LBR_MODELLED := kmod/lbr/detect.c kmod/lbr/read.c tests/kmod/lbr_model.c
$(call objects,$(LBR_MODELLED) tests/unit/test_lbr.c) $(BUILD)/lint/tests/unit/test_lbr.c.tidy: \
	TC_CPPFLAGS += -Itests/unit/shim -DTC_LBR_MODEL
$(BUILD)/tests/unit/test_lbr: $(call objects,$(LBR_MODELLED))

# Type feedback's recorder, without the rest of the runtime.
$(BUILD)/tests/unit/test_feedback_recorder: \
	$(call objects,tests/unit/test_feedback_recorder.c $(FEEDBACK_SOURCES))
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(link) -o $@ $^ -lcmocka $(LDLIBS)
