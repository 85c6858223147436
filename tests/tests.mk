# Tests and checks. docs/testing.md explains them.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources,tests/unit)))
# Helpers that unit tests share: every other C file under tests/unit.
UNIT_SUPPORT := $(filter-out %_test.c,$(call sources,tests/unit))
E2E_TESTS := $(sort $(wildcard tests/e2e/*_test.sh))
GUEST_TESTS := $(sort $(wildcard tests/guest/*_test.sh))
FULL_TESTS := $(sort $(wildcard tests/full/*_test.sh))
LIBRARIES := $(BUILD)/libreport.a $(BUILD)/librecord.a $(BUILD)/libcommon.a
TEST_LIBS = $(KREP_LIBS) $(KREC_LIBS)
SANITIZE := -O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
RUN_TESTS = @BUILD=$(abspath $(BUILD)) tests/run

.PHONY: test test-unit test-e2e test-guest test-full test-sanitize lint format

$(BUILD)/obj/tests/%.o: WARNINGS := -Wall

$(BUILD)/libtests.a: $(call objects,$(UNIT_SUPPORT))

$(BUILD)/tests/unit/%_test: $(BUILD)/obj/tests/unit/%_test.o $(BUILD)/libtests.a $(LIBRARIES)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TEST_LIBS) $(shell $(PKG_CONFIG) --libs check) -o $@

# Programs that the shell tests call: tests/tools/NAME.c becomes $(BUILD)/tests/tools/NAME.
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

$(BUILD)/tests/tools/%: $(BUILD)/obj/tests/tools/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(LIBRARIES) $(TEST_LIBS) -o $@

$(BUILD)/tests/tools/fuzz-seeds: $(BUILD)/obj/tests/unit/record/small_jvm.o

# Guests run these too, so they take no more libraries than krec does.
GUEST_TOOLS := tests/tools/step-through tests/tools/hostile-worker
$(GUEST_TOOLS:%=$(BUILD)/%): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/librecord.a $(BUILD)/libcommon.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(KREC_LIBS) -o $@

$(BUILD)/tests/bench/tui_bench: $(call objects,tests/bench/tui_bench.c) $(BUILD)/libtests.a $(LIBRARIES)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TEST_LIBS) $(shell $(PKG_CONFIG) --libs check) -o $@

# Guests of the other architecture run its static krec, and the packaging tests look at both.
test test-e2e test-guest test-full: static
test test-e2e test-guest test-full: STATIC_PROGRAMS += $(GUEST_TOOLS)

test: all $(UNIT_TESTS) $(TEST_TOOLS) ## unit, end-to-end and guest tests
	$(RUN_TESTS) $(UNIT_TESTS) $(E2E_TESTS) $(GUEST_TESTS)

test-unit: $(UNIT_TESTS) ## unit tests alone
	$(RUN_TESTS) $(UNIT_TESTS)

test-e2e: all $(TEST_TOOLS) ## end-to-end tests alone
	$(RUN_TESTS) $(E2E_TESTS)

test-guest: all $(TEST_TOOLS) ## tests on real kernels under QEMU alone
	$(RUN_TESTS) $(GUEST_TESTS)

test-full: all $(TEST_TOOLS) ## tests that need heavy extras: a JVM, Go, Rust, Chromium
	$(RUN_TESTS) $(FULL_TESTS)

test-sanitize: | $(AFTER_SETUP) ## unit tests and the fuzzers' seeds under ASan, LSan and UBSan
	@$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' test-unit fuzz-replay

C_FILES = $(sort $(shell find libcommon format record report tests -name '*.[ch]' -o -name '*.cc'))
SHELL_FILES = $(sort $(shell grep -rlE '^(#!.*(/|env )(ba)?sh$$|# shellcheck shell)' \
	.ci packaging tests testdata 2>/dev/null))
# A tenth of the default, which would take ten minutes on two cores.
ANALYZER_LIMIT := -Xclang -analyzer-config -Xclang max-nodes=20000
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: % .clang-tidy | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LANGUAGE) $(ANALYZER_LIMIT) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

$(BUILD)/tidy/%.bpf.c.ok: LANGUAGE = $(BPF_LANGUAGE)

# Targets of their own, so that they run side by side.
LINTS := lint-shell lint-js lint-gcc lint-clang lint-layout
.PHONY: $(LINTS)
$(LINTS): | $(AFTER_SETUP)

lint: $(LINTS) $(TIDY_STAMPS) ## formatting, clang-tidy, shellcheck, eslint, layering and warnings as errors

lint-shell:
	@shellcheck -x $(SHELL_FILES)

# A node that is not Debian's does not look for Debian's modules.
lint-js:
	@NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix report tests

lint-gcc lint-clang: lint-%:
	@$* $(LANGUAGE) $(WARNINGS) -Werror -fsyntax-only $(SOURCES)

lint-layout:
	@clang-format --dry-run --Werror $(C_FILES)
	@tests/check-layers

format: ## rewrite the C files as clang-format wants them
	@clang-format -i $(C_FILES)

-include tests/fuzz/fuzz.mk tests/bench/bench.mk
