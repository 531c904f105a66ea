# SPDX-License-Identifier: MIT

STEPPERS := $(addprefix $(BUILD)/tests/programs/,step_ahead step_lbr step_pt)
$(STEPPERS): $(call objects,tests/programs/stepper/stepper.c)
$(STEPPERS): private override LDLIBS += $(TC_LDLIBS)
$(BUILD)/tests/programs/step_ahead: $(call objects,$(wildcard user/capture/branches/ahead*.c))
$(BUILD)/tests/programs/step_pt: $(call objects,$(wildcard tests/programs/pt/*.c) user/base/array.c)

# Its tail calls must be jumps, and its calls of libc must keep their names.
$(BUILD)/obj/tests/programs/pt_subject.o: override CFLAGS += -O2 -g -U_FORTIFY_SOURCE
