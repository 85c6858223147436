# Builds build/krec and build/krep. `make help` lists the other targets, which packaging/*.mk and
# tests/tests.mk define. CC, CFLAGS, CPPFLAGS, LDFLAGS, PREFIX and DESTDIR are honoured; BUILD names
# another build folder, and WERROR=1 makes warnings errors.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
CLANG ?= clang

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wvla $(if $(WERROR),-Werror)
COMMON_PACKAGES := libelf libzstd liblzma zlib
KREC_PACKAGES := $(COMMON_PACKAGES) libseccomp libbpf
KREP_PACKAGES := $(COMMON_PACKAGES) libdw capstone ncursesw libarchive
LANGUAGE = -std=gnu17 -D_GNU_SOURCE -I. $(patsubst -I%,-isystem %,$(filter -I%, \
	$(shell $(PKG_CONFIG) --silence-errors --cflags $(KREC_PACKAGES) $(KREP_PACKAGES))))
KREC_LIBS = $(shell $(PKG_CONFIG) $(PKG_CONFIG_FLAGS) --libs $(KREC_PACKAGES)) -lZydis -pthread
KREP_LIBS = $(shell $(PKG_CONFIG) --libs $(KREP_PACKAGES)) -lZydis -liberty -ldl -lm -pthread

sources = $(sort $(shell find $(1) -name '*.c' ! -name '*.bpf.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
COMMON_SOURCES := $(call sources,libcommon format)
KREC_SOURCES := $(call sources,record)
KREP_SOURCES := $(call sources,report)
SOURCES := $(COMMON_SOURCES) $(KREC_SOURCES) $(KREP_SOURCES)

.PHONY: all clean help setup
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/krec $(BUILD)/krep ## build both programs

# `make setup GOAL` installs packages before anything is compiled.
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))

setup: ## install the Debian packages that the other goals named need
	@packaging/setup $(filter-out setup,$(MAKECMDGOALS))

# Each of these variables is kept in a file, which is written again when its value changes.
SETTINGS := CC CPPFLAGS CFLAGS LDFLAGS
settings = $(addprefix $(BUILD)/settings/,$(1))
kept = $(strip $(file <$(call settings,$(1))))
differ = $(subst x$(1),,x$(2))$(subst x$(2),,x$(1))

# sudo drops the environment, so installing takes those of the build, unless it is given others.
ifeq ($(filter-out setup install%,$(or $(MAKECMDGOALS),all)),)
$(foreach name,$(SETTINGS),$(if $(filter default file undefined,$(origin $(name))), \
	$(if $(wildcard $(call settings,$(name))),$(eval $(name) := $$(call kept,$(name))))))
endif

.PHONY: $(foreach name,$(SETTINGS), \
	$(if $(call differ,$(strip $($(name))),$(call kept,$(name))),$(call settings,$(name))))
$(call settings,$(SETTINGS)): $(BUILD)/settings/%:
	@mkdir -p $(@D)
	@printf '%s\n' '$(subst ','\'',$($*))' >$@

$(BUILD)/obj/%.o: %.c $(call settings,CC CPPFLAGS CFLAGS) | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo '  CC      $<'
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -MT '$$(BUILD)/obj/$*.o' -c $< -o $@

# These build their scripts and style sheets in.
$(call objects,report/output/svg.c report/output/page/page.c): $(wildcard report/output/assets/*)

# krec builds its BPF program in. Without clang that is empty, until clang is installed.
BPF_SOURCE := record/bpf/beside_sample.bpf.c
BPF_OBJECT := $(BUILD)/obj/record/bpf/beside_sample.bpf.o
BPF_LANGUAGE = -target bpf -ffreestanding -std=gnu17 -I. \
	-idirafter /usr/include/$(shell $(CLANG) -print-multiarch 2>/dev/null) -idirafter /usr/include
$(BPF_OBJECT): $(BPF_SOURCE) $(wildcard record/bpf/*.h) $(call settings,CPPFLAGS) \
		$(shell command -v $(CLANG)) | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo '  BPF     $<'
	@if command -v $(CLANG) >/dev/null; then \
		$(CLANG) $(BPF_LANGUAGE) $(WARNINGS) $(CPPFLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. \
			-c $< -o $@; \
	else \
		echo 'make: without $(CLANG), krec gets no Python frames and no stacks beyond 64 KB' >&2; \
		: >$@ && touch -r $< $@; \
	fi
$(call objects,record/bpf/loader.c): $(BPF_OBJECT)
$(call objects,record/bpf/loader.c): LANGUAGE += -DBPF_OBJECT='"$(BPF_OBJECT)"'

# Everything but the two main functions, for the programs and the tests to link against.
# They all take the first, and so are linked again when LDFLAGS change.
$(BUILD)/libcommon.a: $(call objects,$(COMMON_SOURCES)) $(call settings,LDFLAGS)
$(BUILD)/librecord.a: $(call objects,$(filter-out record/main.c,$(KREC_SOURCES)))
$(BUILD)/libreport.a: $(call objects,$(filter-out report/main.c,$(KREP_SOURCES)))
$(BUILD)/%.a:
	@rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/krec: $(BUILD)/obj/record/main.o $(BUILD)/librecord.a $(BUILD)/libcommon.a
	@echo '  LINK    $@'
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(KREC_LIBS) -o $@

$(BUILD)/krep: $(BUILD)/obj/report/main.o $(BUILD)/libreport.a $(BUILD)/libcommon.a
	@echo '  LINK    $@'
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(KREP_LIBS) -o $@

clean: ## remove everything built
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "%-15s %s\n", $$1, $$2 }'
	@echo
	@echo 'Variables: CC CFLAGS CPPFLAGS LDFLAGS PREFIX DESTDIR BUILD WERROR=1'

include packaging/packaging.mk
include packaging/static.mk
include tests/tests.mk

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
