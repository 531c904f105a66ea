# SPDX-License-Identifier: MIT
#
# libtracecore, and the object that `tracectl cc` links into every module.

RUNTIME_SOURCES := $(filter-out user/runtime/module%,$(wildcard user/runtime/*.[cS]))
RUNTIME_OBJECTS := $(patsubst %,$(BUILD)/obj/%.pic.o,$(basename $(RUNTIME_SOURCES)))
RUNTIME_MODULE_OBJECTS := $(addprefix $(BUILD)/obj/user/runtime/,module.pic.o module_hooks.pic.o)
RUNTIME_HEADERS := $(patsubst user/%,$(BUILD)/%,$(wildcard user/include/tracecore/*.h))

# This code runs between a program's instructions. It may use no vector register, no sanitizer and
# no call that the compiler makes up, so these come after CFLAGS. Lazy binding would take kilobytes
# of a stack that may be small.
RUNTIME_CFLAGS := -fPIC -fvisibility=hidden -mgeneral-regs-only -fno-builtin -fno-stack-protector \
	-fno-sanitize=all -fno-lto -fno-strict-aliasing -U_FORTIFY_SOURCE -minline-all-stringops -fno-plt

# Type feedback runs only when it is called, so it is ordinary C. tracectl shares the profile code.
FEEDBACK_PROFILE_SOURCES := $(patsubst %,user/runtime/feedback/%.c,builder decode encode file format lookup)
FEEDBACK_SOURCES := $(wildcard user/runtime/feedback/*.c)
FEEDBACK_OBJECTS := $(FEEDBACK_SOURCES:%.c=$(BUILD)/obj/%.pic.o)
FEEDBACK_OBJECT := $(BUILD)/obj/user/runtime/feedback.o
CORE_SOURCES += $(FEEDBACK_PROFILE_SOURCES)
$(FEEDBACK_OBJECTS): RUNTIME_CFLAGS := -fPIC -fvisibility=hidden -fno-sanitize=all -fno-lto -fno-plt

all: $(BUILD)/lib/libtracecore-feedback.a $(BUILD)/lib/libtracecore.a $(BUILD)/lib/libtracecore.so $(BUILD)/lib/tracecore/module.o \
	$(RUNTIME_HEADERS)

$(BUILD)/obj/%.pic.o: %.c
	$(say) CC $<
	@mkdir -p $(@D)
	$(Q)$(compile) $(RUNTIME_CFLAGS) -c -o $@ $<

# Without line tables, a debugger's `step` passes over the hooks.
$(BUILD)/obj/%.pic.o: %.S
	$(say) AS $<
	@mkdir -p $(@D)
	$(Q)$(CC) -Iuser -MMD -MP -c -o $@ $<

$(BUILD)/lib/libtracecore.a: $(RUNTIME_OBJECTS)
	$(say) AR $@
	@mkdir -p $(@D)
	$(Q)$(RM) $@ && $(AR) qcs $@ $^

# Apart, because `tracectl cc` links the whole of libtracecore.a. It is one object, so that a program
# has all of it or none, and never shares the work with the copy in libtracecore.so.
$(BUILD)/lib/libtracecore-feedback.a: $(FEEDBACK_OBJECTS)
	$(say) AR $@
	@mkdir -p $(@D)
	$(Q)$(LD) -r -o $(FEEDBACK_OBJECT) $^ && $(RM) $@ && $(AR) qcs $@ $(FEEDBACK_OBJECT)

# Threads' destructors and the kernel's rseq pointers lead into it, so it is never unloaded.
$(BUILD)/lib/libtracecore.so.1: $(RUNTIME_OBJECTS) $(FEEDBACK_OBJECTS) user/runtime/libtracecore.map
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(filter-out -fsanitize=%,$(LDFLAGS)) -shared -o $@ $(filter %.o,$^) \
		-Wl,-soname,$(@F),--version-script=user/runtime/libtracecore.map,-z,now,-z,nodelete,-z,defs

$(BUILD)/lib/libtracecore.so: $(BUILD)/lib/libtracecore.so.1
	$(Q)ln -sf $(<F) $@

$(BUILD)/lib/tracecore/module.o: $(RUNTIME_MODULE_OBJECTS)
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)$(LD) -r -o $@ $^

$(BUILD)/include/%.h: user/include/%.h
	@mkdir -p $(@D)
	$(Q)cp $< $@
