# SPDX-License-Identifier: MIT
#
# The CPython extension, in the directory that tracectl puts on PYTHONPATH. It is left out where
# Python's headers are missing.

PYTHON_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python-3.11 2>/dev/null))
PYTHON_DIR := $(BUILD)/lib/tracecore/python
PYTHON_OBJECTS := $(call objects,$(wildcard user/python/*.c))
PYTHON_PARTS := $(if $(PYTHON_CPPFLAGS),$(addprefix $(PYTHON_DIR)/,_tracecore.so sitecustomize.py))

all: $(PYTHON_PARTS)

# The system's interpreter has no sanitizer's runtime.
PYTHON_SANITIZE ?= -fno-sanitize=all

$(PYTHON_OBJECTS): $(BUILD)/obj/%.o: %.c
	$(say) CC $<
	@mkdir -p $(@D)
	$(Q)$(compile) $(PYTHON_CPPFLAGS) -DNDEBUG -fPIC -fvisibility=hidden -fno-plt \
		$(PYTHON_SANITIZE) -c -o $@ $<

$(BUILD)/lint/user/python/%.tidy: TIDY_FLAGS += $(PYTHON_CPPFLAGS) -DNDEBUG

# LIBDIR is not known yet, so the extension finds the runtime through a link beside it.
$(PYTHON_DIR)/_tracecore.so: $(PYTHON_OBJECTS) $(BUILD)/lib/libtracecore.so.1
	$(say) LD $@
	@mkdir -p $(@D)
	$(Q)ln -sf ../../libtracecore.so.1 $(@D)
	$(Q)$(CC) $(filter-out -fsanitize=%,$(LDFLAGS)) -shared -o $@ $^ -Wl,-z,now,-rpath,'$$ORIGIN'

$(PYTHON_DIR)/%.py: user/python/%.py
	@mkdir -p $(@D)
	$(Q)cp $< $@
