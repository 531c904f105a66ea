# SPDX-License-Identifier: MIT
#
# Kbuild writes beside its sources, so each kernel release gets a tree of symbolic links under
# $(BUILD)/module. TRACECORE_EXTRAS=1 adds the example driver and the tests' module.

KDIR ?= /lib/modules/$(shell uname -r)/build
KRELEASE := $(shell cut -s -d'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null)

MODULE_DIR := $(BUILD)/module/$(KRELEASE)
MODULE_STAMP := $(MODULE_DIR)/.built$(TRACECORE_EXTRAS)
MODULE_ROOTS := $(wildcard Kbuild kmod examples/driver tests/kmod)
MODULE_INPUTS := $(if $(MODULE_ROOTS),$(shell find $(MODULE_ROOTS)))

link_module_sources = mkdir -p $(1) && find $(1) -type l -delete && \
	for f in $$(find $(MODULE_ROOTS) -type f); do \
		mkdir -p $(1)/$$(dirname $$f) && ln -sf $(CURDIR)/$$f $(1)/$$f || exit; \
	done

# A module's own BTF needs pahole and the kernel's vmlinux, which header packages do not promise.
kbuild = $(MAKE) -C $(KDIR) M=$(abspath $(1)) CONFIG_DEBUG_INFO_BTF_MODULES=

# The tests' build of tracecore.ko, over a model of the LBR.
SIMULATED_DIR := $(BUILD)/module-simulated/$(KRELEASE)

.PHONY: module module-tree module-sparse module-simulated
ifeq ($(KRELEASE),)
module module-tree module-sparse module-simulated:
	@echo "No kernel headers in $(KDIR): install linux-headers-$$(uname -r), or set KDIR." >&2
	@false
else
module-tree: $(MODULE_STAMP)
module: $(MODULE_STAMP)
	$(Q)cp $(MODULE_DIR)/tracecore.ko $(MODULE_DIR)/tracecore_trampoline_*.ko .

module-sparse: $(MODULE_STAMP)
	+$(Q)$(call kbuild,$(MODULE_DIR)) -s C=2 CF=-Wsparse-error modules

module-simulated: $(SIMULATED_DIR)/.built
$(SIMULATED_DIR)/.built: $(MODULE_INPUTS) $(KDIR)/Module.symvers
	$(Q)$(call link_module_sources,$(@D))
	+$(Q)$(call kbuild,$(@D)) TRACECORE_LBR_MODEL=1 modules
	@touch $@

$(MODULE_STAMP): $(MODULE_INPUTS) $(KDIR)/Module.symvers
	$(Q)$(call link_module_sources,$(@D))
	+$(Q)$(call kbuild,$(@D)) modules
	$(Q)find $(@D) -mindepth 2 -name '*.ko' -exec cp {} $(@D) \;
	@touch $@
endif
