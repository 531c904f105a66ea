# SPDX-License-Identifier: MIT
#
# Man pages and shell completion. What they say of commands and options comes from tracectl's help.

SCDOC ?= scdoc

MAN := $(BUILD)/share/man
COMPLETION := $(BUILD)/share/completion
MANUAL := $(BUILD)/obj/manual
LIBRARY_PAGES := $(patsubst share/man/%.scd,$(MAN)/man3/%,$(wildcard share/man/*.3.scd))

.PHONY: manual
all: manual
manual: $(MAN)/man1/tracectl.1 $(LIBRARY_PAGES) $(COMPLETION)/tracectl $(COMPLETION)/_tracectl

$(MANUAL)/commands.tsv: scripts/manual/describe scripts/manual/help.awk $(BUILD)/bin/tracectl
	$(say) GEN $@
	@mkdir -p $(@D)
	$(Q)$< $(BUILD)/bin/tracectl >$@

# Each command's page is made along with this one.
$(MAN)/man1/tracectl.1: scripts/manual/man.awk $(MANUAL)/commands.tsv share/man/tracectl.1.scd
	$(say) SCDOC $@
	$(Q)$(RM) $(MANUAL)/*.scd $(@D)/*.1 && mkdir -p $(@D)
	$(Q)awk -v directory=$(MANUAL) -f $^
	$(Q)for page in $(MANUAL)/*.scd; do \
		$(SCDOC) <$$page >$(@D)/$$(basename $$page .scd) || { $(RM) $@; exit 1; }; \
	done

# Each function in the synopsis gets a page that leads to this one.
$(MAN)/man3/%.3: share/man/%.3.scd
	$(say) SCDOC $@
	@mkdir -p $(@D)
	$(Q)$(SCDOC) <$< >$@
	$(Q)for name in $$(sed -n '/^# SYNOPSIS/,/^# DESC/s/.*\(tracecore_[a-z_]*\)(.*/\1/p' $<); do \
		echo .so man3/$(@F) >$(@D)/$$name.3; \
	done

$(COMPLETION)/tracectl: share/completion/tracectl.bash
$(COMPLETION)/_tracectl: share/completion/tracectl.zsh
$(COMPLETION)/tracectl $(COMPLETION)/_tracectl: scripts/manual/completion.awk $(MANUAL)/commands.tsv
	$(say) GEN $@
	@mkdir -p $(@D)
	$(Q)awk -f $(filter %.awk,$^) $(filter %.tsv,$^) $(filter share/%,$^) >$@
