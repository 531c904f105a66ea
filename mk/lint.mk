# SPDX-License-Identifier: MIT
#
# Each check of each file leaves a stamp under $(BUILD)/lint, so a rerun looks only at what changed.
# One file alone: make build/lint/user/cli/main.c.tidy

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

LINT := $(BUILD)/lint
LINT_FILES := $(shell find $(wildcard .ci bpf examples kmod scripts share tests user) -type f)
C_FILES := $(filter %.c %.h %.cc,$(LINT_FILES))
KERNEL_FILES := $(filter kmod/% examples/driver/% tests/kmod/%,$(C_FILES))
TIDY_FILES := $(filter %.c,$(filter-out bpf/%,$(C_FILES)))
PYTHON_FILES := $(filter-out tests/%,$(filter %.py,$(LINT_FILES)))
SHELL_FILES := $(sort $(filter %.sh %.bash %.bats,$(LINT_FILES)) \
	$(shell awk '/^#!.*[\/ ](ba)?sh$$/ { print FILENAME } { nextfile }' $(LINT_FILES)))

LINT_CHECKS := lint-format lint-tidy lint-shell lint-sparse lint-python lint-layers
.PHONY: lint format $(LINT_CHECKS)

lint:
	$(Q)$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) -k -Otarget $(LINT_CHECKS)

format:
	$(Q)$(CLANG_FORMAT) -i $(C_FILES)

lint-format: $(C_FILES:%=$(LINT)/%.format)
lint-tidy: $(TIDY_FILES:%=$(LINT)/%.tidy)
lint-shell: $(SHELL_FILES:%=$(LINT)/%.shell)
lint-sparse: $(LINT)/sparse

lint-python:
	$(if $(PYTHON_FILES),$(Q)mypy --strict --cache-dir $(LINT)/mypy $(PYTHON_FILES))

lint-layers:
	$(Q)scripts/check-layers $(filter bpf/% kmod/% user/%,$(C_FILES))

stamp = @mkdir -p $(@D) && touch $@

$(LINT)/%.format: % .clang-format
	$(Q)$(CLANG_FORMAT) --dry-run --Werror --ferror-limit=3 $<
	$(stamp)

# bats's `run` sets variables that shellcheck cannot see, and each test is a subshell by design.
$(LINT)/%.shell: % .shellcheckrc $(filter %.bash,$(SHELL_FILES))
	$(say) SHELL $<
	$(Q)shellcheck $(if $(filter %.bats,$<),-e SC2030 -e SC2031 -e SC2154) $<
	$(stamp)

# Kernel code is read against the guest's 6.1 headers, which suit Debian 12's clang, and with the
# features that Kbuild detected when it built for sparse. The kernel's paravirt macros assign
# registers to themselves, which one check takes for garbage.
TIDY_FLAGS = $(TC_CPPFLAGS) -std=gnu11
$(KERNEL_FILES:%=$(LINT)/%.tidy): TIDY_FLAGS = $(call kernel_flags,$(shell scripts/guest/kernel 6.1))
$(KERNEL_FILES:%=$(LINT)/%.tidy): TIDY_OPTIONS = --checks=-clang-analyzer-core.uninitialized.Assign
$(KERNEL_FILES:%=$(LINT)/%.tidy): | $(LINT)/sparse
$(LINT)/tests/kmod/lbr_%.tidy: KERNEL_DEFINES = -DTC_LBR_MODEL
kernel_flags = $(KERNEL_DEFINES) -std=gnu11 -nostdinc -O2 -w -Ikmod -D__KERNEL__ -DMODULE -DCC_USING_FENTRY \
	-DKBUILD_MODNAME='"lint"' -DKBUILD_BASENAME='"lint"' -D__KBUILD_MODNAME=kmod_lint \
	$(foreach dir,arch/x86/include include arch/x86/include/uapi include/uapi, \
		-isystem $(wildcard $(1)/usr/src/*-common)/$(dir) \
		-isystem $(1)/build/$(subst include,include/generated,$(dir))) \
	-isystem $(1)/build/include -include linux/kconfig.h -include linux/compiler_types.h \
	-include kmod/compat.h \
	$(shell grep -o -e '-DTC_HAVE_[A-Z0-9_]*' $(BUILD)/module/$(file <$(1)/release)/kmod/.main.o.cmd)

# The bound on the analyser's search keeps a file to about a second.
$(LINT)/%.tidy: % .clang-tidy
	$(say) TIDY $<
	@mkdir -p $(@D)
	$(Q)$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	$(Q)$(CLANG_TIDY) --quiet $(TIDY_OPTIONS) $< -- $(TIDY_FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=10000
	$(stamp)

$(LINT)/sparse: $(KERNEL_FILES) Kbuild
	$(say) SPARSE kmod
	$(Q)$(MAKE) -s module-sparse KDIR=$$(scripts/guest/kernel 6.1)/build TRACECORE_EXTRAS=1
	$(stamp)

-include $(wildcard $(TIDY_FILES:%=$(LINT)/%.tidy.d))
