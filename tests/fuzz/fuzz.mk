# libFuzzer targets: tests/fuzz/NAME_fuzz.c becomes $(BUILD)/fuzz/NAME_fuzz.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))

.PHONY: fuzz fuzz-programs fuzz-replay

# Only libFuzzer needs clang. Replaying works with any compiler, through a main() of our own.
FUZZ_MAIN = $(if $(LIBFUZZER),,$(BUILD)/obj/tests/fuzz/main.o)

FUZZ_SUPPORT := $(call objects,$(addprefix tests/fuzz/,browse.c perf_script.c reopen.c replay.c scratch.c) \
	tests/unit/record/rig.c tests/unit/record/small_jvm.c)

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(FUZZ_SUPPORT) $(FUZZ_MAIN) $(LIBRARIES)
	@$(CC) $(CFLAGS) $(LDFLAGS) $(LIBFUZZER) $^ $(TEST_LIBS) -o $@

fuzz-programs: $(FUZZ_TARGETS:%=$(BUILD)/%_fuzz) $(BUILD)/tests/tools/fuzz-seeds

fuzz: | $(AFTER_SETUP) ## fuzz each parser for FUZZ_SECONDS (600); FUZZ_TARGETS picks some
	@$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		LIBFUZZER=-fsanitize=fuzzer fuzz-programs
	@tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-replay: fuzz-programs
	@tests/fuzz/run $(BUILD) 0 $(FUZZ_TARGETS)
