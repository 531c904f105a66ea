# SPDX-License-Identifier: MIT
#
# `make install` and `make uninstall`. tracectl finds its parts from its own path, as it does in
# $(BUILD), so bin, include and lib/tracecore keep their places under PREFIX. Links are relative:
# an installed tree can be moved.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# bats searches /usr/lib/bats unless BATS_LIB_PATH is set.
BATSDIR ?= $(PREFIX)/lib/bats
MANDIR ?= $(PREFIX)/share/man
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
MODULEDIR ?= /lib/modules/$(KRELEASE)/updates
INSTALL ?= install
DEPMOD ?= depmod

# Everything that is installed, a line each. $(1) is "install" or "uninstall".
#   $(1)_files  DIRECTORY, FILES   each keeps its name, and stays executable if it is
#   $(1)_tree   DIRECTORY, SOURCE  all the files below SOURCE, if it exists
#   $(1)_glob   DIRECTORY, SOURCE  files whose names are not known until they are built
#   $(1)_link   PATH, TARGET
define manifest
$(call $(1)_files,$(PREFIX)/bin,$(BUILD)/bin/tracectl)
$(call $(1)_tree,$(PREFIX)/include/tracecore,user/include/tracecore)
$(call $(1)_files,$(LIBDIR),$(BUILD)/lib/libtracecore.a $(BUILD)/lib/libtracecore-feedback.a $(BUILD)/lib/libtracecore.so.1)
$(call $(1)_link,$(LIBDIR)/libtracecore.so,$(LIBDIR)/libtracecore.so.1)
$(call $(1)_pkgconfig,$(LIBDIR)/pkgconfig/tracecore.pc,user/runtime/tracecore.pc.in)
$(call $(1)_files,$(PREFIX)/lib/tracecore,$(addprefix $(BUILD)/lib/tracecore/,module.o exports.list))
$(call $(1)_link,$(PREFIX)/lib/tracecore/as,$(PREFIX)/bin/tracectl)
$(call $(1)_link,$(PREFIX)/lib/tracecore/runtime,$(LIBDIR)/libtracecore.so.1)
$(if $(PYTHON_PARTS),$(call $(1)_files,$(PREFIX)/lib/tracecore/python,$(PYTHON_PARTS)))
$(if $(PYTHON_PARTS),$(call $(1)_link,$(PREFIX)/lib/tracecore/python/libtracecore.so.1,$(LIBDIR)/libtracecore.so.1))
$(call $(1)_tree,$(BATSDIR)/tracecore,share/bats/tracecore)
$(call $(1)_tree,$(PREFIX)/share/tracecore/fleet,share/fleet)
$(call $(1)_glob,$(MANDIR)/man1,$(MAN)/man1/tracectl*.1)
$(call $(1)_glob,$(MANDIR)/man3,$(MAN)/man3/tracecore*.3)
$(call $(1)_files,$(BASHDIR),$(COMPLETION)/tracectl)
$(call $(1)_files,$(ZSHDIR),$(COMPLETION)/_tracectl)
endef

shell_quote = '$(subst ','\'',$(1))'
staged = $(call shell_quote,$(DESTDIR)$(1))
files_below = $(if $(wildcard $(1)),$(shell find $(1) -type f -printf '%P\n'))
version = $(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' user/cli/main.c)

# SOURCE, PATH
install_one = $(INSTALL) -D -m $$(test -x $(1) && echo 755 || echo 644) $(1) $(call staged,$(2))

install_files = $(Q)$(foreach file,$(2),$(call install_one,$(file),$(1)/$(notdir $(file))) &&) :
install_tree = $(Q)$(foreach file,$(call files_below,$(2)), \
	$(call install_one,$(2)/$(file),$(1)/$(file)) &&) :
install_glob = $(Q)$(INSTALL) -D -m 644 -t $(call staged,$(1)) $(2)
install_link = $(Q)ln -sfnr $(call staged,$(2)) $(call staged,$(1))
install_pkgconfig = $(Q){ printf '%s=%s\n' prefix $(call shell_quote,$(PREFIX)) \
	libdir $(call shell_quote,$(LIBDIR)) batsdir $(call shell_quote,$(BATSDIR)) \
	version $(version) && cat $(2); } | $(INSTALL) -D -m 644 /dev/stdin $(call staged,$(1))

# Of the directories, only ours go, and only if they are empty.
prune = { test ! -d $(call staged,$(1)) || find $(call staged,$(1)) -type d -empty -delete; }

uninstall_files = $(Q)$(RM) $(foreach file,$(2),$(call staged,$(1)/$(notdir $(file))))
uninstall_tree = $(Q)$(RM) $(foreach file,$(call files_below,$(2)),$(call staged,$(1)/$(file))) && \
	$(call prune,$(1))
uninstall_glob = $(Q)$(RM) $(call staged,$(1))/$(notdir $(2))
uninstall_link = $(Q)$(RM) $(call staged,$(1))
uninstall_pkgconfig = $(uninstall_link)

check_directories = $(foreach name,PREFIX LIBDIR BATSDIR MANDIR BASHDIR ZSHDIR MODULEDIR, \
	$(if $(filter /%,$(firstword $($(name))/)),, \
		$(error $(name) must be an absolute path, not '$($(name))')))

.PHONY: install uninstall install-module uninstall-module
install: all
	$(check_directories)
	$(say) INSTALL $(call staged,$(PREFIX))
	$(call manifest,install)

uninstall:
	$(check_directories)
	$(say) REMOVE $(call staged,$(PREFIX))
	$(call manifest,uninstall)
	$(Q)$(RM) -r $(call staged,$(PREFIX)/lib/tracecore/python/__pycache__)
	$(Q)$(call prune,$(PREFIX)/lib/tracecore) && $(call prune,$(PREFIX)/share/tracecore)

# A staged tree gets its index from whoever unpacks it.
depmod = $(if $(DESTDIR),,$(Q)$(DEPMOD) $(KRELEASE))

install-module: module-tree
	$(check_directories)
	$(say) INSTALL $(call staged,$(MODULEDIR))
	$(call install_glob,$(MODULEDIR),$(MODULE_DIR)/tracecore.ko $(MODULE_DIR)/tracecore_trampoline_*.ko)
	$(depmod)

uninstall-module:
	$(check_directories)
	$(if $(KRELEASE),,$(error No kernel headers in $(KDIR): set KDIR, or KRELEASE to the kernel's release))
	$(say) REMOVE $(call staged,$(MODULEDIR))
	$(call uninstall_glob,$(MODULEDIR),tracecore.ko)
	$(call uninstall_glob,$(MODULEDIR),tracecore_trampoline_*.ko)
	$(depmod)
