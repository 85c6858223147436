# Benchmarks. docs/performance.md has the method and the current results.

.PHONY: bench

BENCH_PROGRAMS := $(addprefix $(BUILD)/tests/,bench/tui_bench bench/repeat_samples tools/unwind-speed \
	tools/long-recording tools/moved-kernel tools/replay-rings)

$(BUILD)/tests/tools/replay-rings: $(BUILD)/obj/tests/unit/record/rig.o

$(BUILD)/tests/bench/repeat_samples: $(BUILD)/obj/tests/bench/repeat_samples.o $(BUILD)/libcommon.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(KREC_LIBS) -o $@

bench: all $(BENCH_PROGRAMS) ## time krec and krep beside perf and samply; RUNS=N, ONLY=REGEX
	@BUILD=$(abspath $(BUILD)) tests/bench/run
