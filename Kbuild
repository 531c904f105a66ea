# SPDX-License-Identifier: GPL-2.0 OR MIT

obj-m += tracecore.o tracecore_trampoline_v1.o

tracecore-y := $(addprefix kmod/,main.o device.o capture.o rings.o record.o writer.o filter.o \
	probes.o sites.o hooks.o stack.o source_function.o source_irq.o source_mark.o \
	source_sched.o source_syscall.o watch.o lbr/counters.o lbr/detect.o lbr/read.o lbr/source.o)
tracecore_trampoline_v1-y := kmod/trampoline/main.o kmod/trampoline/entry.o

# The tracer has no hooks of its own, so no glob can select it.
ccflags-remove-y += $(CC_FLAGS_FTRACE)
ccflags-y += -include $(src)/kmod/compat.h
asflags-y += -include $(src)/kmod/compat.h

# What compat.h needs to know. Distributions backport, so ask the headers and not the version.
tc-has = $(shell grep -qw $(1) $(srctree)/$(2) && echo -DTC_HAVE_$(3))
ccflags-y += $(call tc-has,register_ftrace_direct_multi,include/linux/ftrace.h,DIRECT_MULTI)
ccflags-y += $(call tc-has,vm_flags_mod,include/linux/mm.h,VM_FLAGS_MOD)

# Only for `make module-simulated`, which the tests use.
ifeq ($(TRACECORE_LBR_MODEL),1)
obj-m := tracecore.o
tracecore-y += tests/kmod/lbr_machine.o tests/kmod/lbr_model.o
ccflags-y += -DTC_LBR_MODEL
else ifeq ($(TRACECORE_EXTRAS),1)
obj-m += examples/driver/ tests/kmod/
endif
