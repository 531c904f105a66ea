# SPDX-License-Identifier: MIT

PROTOC_C ?= protoc-c

PERFETTO_MESSAGES := $(BUILD)/generated/perfetto.pb-c
PERFETTO_SOURCES := $(wildcard user/export/perfetto*.c)

CORE_SOURCES += $(PERFETTO_MESSAGES).c

$(call objects,$(PERFETTO_SOURCES)) $(PERFETTO_SOURCES:%=$(BUILD)/lint/%.tidy): $(PERFETTO_MESSAGES).h

$(PERFETTO_MESSAGES).c $(PERFETTO_MESSAGES).h &: user/export/perfetto.proto
	$(say) PROTOC $<
	@mkdir -p $(@D)
	$(Q)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<
