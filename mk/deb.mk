# SPDX-License-Identifier: MIT
#
# `make deb` leaves the Debian packages in $(BUILD)/deb. dpkg-buildpackage writes into its source
# tree and beside it, so it gets a copy of the checkout.

DEB_DIR := $(BUILD)/deb
DEB_SOURCES = $(filter-out build %.ko %.trace,$(wildcard *))

.PHONY: deb test-packages
deb:
	$(say) DEB $(DEB_DIR)
	$(Q)test "$$(dpkg-parsechangelog -S Version)" = $(version) || \
		{ echo "debian/changelog needs an entry for version $(version)" >&2 && false; }
	$(Q)$(RM) -r $(DEB_DIR) && mkdir -p $(DEB_DIR)/source
	$(Q)tar -c --anchored --exclude=$(patsubst $(CURDIR)/%,%,$(abspath $(BUILD))) $(DEB_SOURCES) | \
		tar -x -C $(DEB_DIR)/source
	$(Q)cd $(DEB_DIR)/source && env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS \
		DEB_BUILD_OPTIONS="$(if $(Q),terse) $$DEB_BUILD_OPTIONS" dpkg-buildpackage --build=binary --no-sign

test-packages: deb
	$(Q)BUILD=$(BUILD) bats --timing --print-output-on-failure tests/packages
