# SPDX-License-Identifier: MIT
#
# Each bpf/NAME.bpf.c becomes the skeleton NAME.skel.h, which holds the object and `struct NAME_bpf`.

BPF_CLANG ?= $(firstword $(shell command -v clang-19) clang)
BPFTOOL ?= $(firstword $(shell PATH=$$PATH:/usr/sbin command -v bpftool) bpftool)

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BPF_SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/skeletons/%.skel.h)
BPF_KEEPER_SOURCES := $(wildcard user/capture/bpf/*.c)
BPF_TIDY := $(BPF_SOURCES:%=$(BUILD)/lint/%.tidy)

# <asm/types.h> is in the host's multiarch directory.
BPF_CPPFLAGS = -std=gnu11 -Ikmod -D__TARGET_ARCH_x86 $(pkg_cflags) \
	-idirafter /usr/include/x86_64-linux-gnu
BPF_CFLAGS = --target=bpf -mcpu=v3 -O2 -g -ffile-prefix-map=$(CURDIR)=. -Wall -Wextra $(WERROR)

CORE_SOURCES += $(BPF_KEEPER_SOURCES)
TC_CPPFLAGS += -iquote . -isystem $(BUILD)/skeletons

$(BUILD)/obj/bpf/%.o: bpf/%.bpf.c
	$(say) BPF $<
	@mkdir -p $(@D)
	$(Q)$(BPF_CLANG) $(BPF_CPPFLAGS) $(BPF_CFLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/skeletons/%.skel.h: $(BUILD)/obj/bpf/%.o
	$(say) GEN $@
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf >$@

BPF_LOADERS := $(BPF_KEEPER_SOURCES) user/capture/uprobes/attach.c
$(call objects,$(BPF_LOADERS)) $(BPF_LOADERS:%=$(BUILD)/lint/%.tidy): $(BPF_SKELETONS)

lint-tidy: $(BPF_TIDY)
$(BPF_TIDY): $(BUILD)/lint/%.tidy: % $(wildcard bpf/*.h) .clang-tidy
	$(say) TIDY $<
	$(Q)$(CLANG_TIDY) --quiet $< -- $(BPF_CPPFLAGS) --target=bpf -O2 -g -fno-caret-diagnostics
	$(stamp)
