/* Paths are in Linux's stream, and those without a version were read in 6.12. */
#include "tests/unit/perf_model.h"

#define HW(name) (1U << PERF_COUNT_HW_##name)
#define USUAL (HW(CPU_CYCLES) | HW(INSTRUCTIONS) | HW(CACHE_MISSES) | HW(BRANCH_MISSES))
#define INTEL_FORMAT                          \
	{ "format/event", "config:0-7" },     \
	{                                     \
		"format/umask", "config:8-15" \
	}

/*
 * The sizes and bits are those of include/uapi/linux/perf_event.h: the last PERF_ATTR_SIZE_VER*, 64
 * less the width of __reserved_1, PERF_SAMPLE_MAX and PERF_FORMAT_MAX.
 */
const struct model_kernel model_kernels[] = {
	/* Read in 4.14 and 4.19, which agree. */
	{ "4.18", 112, 29, 20, 4 },
	/* Read in 5.4.286, whose PERF_FORMAT_LOST is a backport that early releases lack. */
	{ "5.4", 112, 32, 20, 4 },
	{ "5.4.286", 112, 32, 20, 5 },
	/* Read in 5.10.13: cgroup and text_poke. */
	{ "5.10", 120, 34, 22, 4 },
	/*
	 * Not read in 5.15 itself: the flags are those after the patch that added sigtrap, and the
	 * rest is 6.1's. Of a PMU's type in the config, only hybrid x86 takes notice.
	 */
	{ "5.15", 128, 38, 25, 4, true },
	{ "6.1", 128, 38, 25, 5, true },
	/*
	 * drivers/perf/arm_pmu.c, armpmu_alloc(): PERF_PMU_CAP_EXTENDED_HW_TYPE.
	 * kernel/events/core.c, perf_event_open(): kernel callchains and text_poke need the right
	 * to sample the kernel. perf_event_alloc(): inherit goes with PERF_SAMPLE_READ.
	 */
	{ "6.12", 136, 38, 25, 5, true, true, true, true },
	{ 0 },
};

const struct model_machine model_machines[] = {
	/*
	 * arch/x86/events/core.c, x86_pmu_max_precise(): 2 with PEBS and LBRs, and 3 with
	 * pebs_prec_dist, which intel_pmu_init() in intel/core.c sets from Ivy Bridge on. The
	 * events are its mem_st_snb and mem_st_hsw.
	 */
	{ "sandy-bridge",
	  "4.18",
	  { { "cpu", PERF_TYPE_RAW, DRIVER_X86, 0, USUAL, 2,
	      .files = { INTEL_FORMAT, { "events/mem-stores", "event=0xcd,umask=0x2" } },
	      /* intel/lbr.c: snb_lbr_sel_map lacks the call stack that hsw_lbr_sel_map has. */
	      .branches = ~(uint64_t)PERF_SAMPLE_BRANCH_CALL_STACK } } },
	{ "skylake",
	  "4.18",
	  { { "cpu", PERF_TYPE_RAW, DRIVER_X86, 0, USUAL, 3,
	      .files = { INTEL_FORMAT, { "events/mem-stores", "event=0xd0,umask=0x82" } },
	      .branches = ~UINT64_C(0) } } },
	/* It opens events as Skylake does. Its samples differ: intel/ds.c,
	   adaptive_pebs_save_regs(). */
	{ "ice-lake",
	  "5.4",
	  { { "cpu", PERF_TYPE_RAW, DRIVER_X86, 0, USUAL, 3,
	      .files = { INTEL_FORMAT, { "events/mem-stores", "event=0xd0,umask=0x82" } } } } },
	/*
	 * intel/core.c: intel_pmu_init_glc() and intel_pmu_init_grt(); mem_st_adl, with an encoding
	 * for each kind of core, and mem_ld_aux_adl, for the big one alone.
	 */
	{ "alder-lake",
	  "5.15",
	  { { "cpu_core", PERF_TYPE_RAW, DRIVER_X86, 0x3, USUAL, 3,
	      .files = { INTEL_FORMAT,
			 { "events/mem-stores", "event=0xcd,umask=0x2" },
			 { "events/mem-loads-aux", "event=0x03,umask=0x82" } } },
	    { "cpu_atom", 10, DRIVER_X86, 0xc, USUAL, 3,
	      .files = { INTEL_FORMAT, { "events/mem-stores", "event=0xd0,umask=0x6" } } } } },
	/* arch/x86/events/amd/core.c and ibs.c. */
	{ "zen",
	  "4.18",
	  { { "cpu", PERF_TYPE_RAW, DRIVER_AMD, 0, USUAL },
	    { "ibs_op", 11, DRIVER_IBS, .files = { { "format/cnt_ctl", "config:19" } } } } },
	/* drivers/perf/apple_m1_cpu_pmu.c: m1_pmu_perf_map has cycles and instructions alone. */
	{ "apple-m1",
	  "6.1",
	  { { "apple_icestorm_pmu", 8, DRIVER_APPLE, 0x3, HW(CPU_CYCLES) | HW(INSTRUCTIONS) },
	    { "apple_firestorm_pmu", 9, DRIVER_APPLE, 0xc, HW(CPU_CYCLES) | HW(INSTRUCTIONS) } } },
	/*
	 * drivers/perf/arm_pmuv3.c. arm_dsu_pmu.c has events of the same names, and
	 * dsu_pmu_event_init() refuses to sample them; not every such machine shows a DSU.
	 */
	{ "graviton",
	  "4.18",
	  { { "armv8_pmuv3_0", 8, DRIVER_ARM, 0xf, USUAL,
	      .files = { { "format/event", "config:0-15" },
			 { "events/bus_access", "event=0x0019" } } },
	    { "arm_dsu_0", 9, DRIVER_UNCORE,
	      .files = { { "cpumask", "0" },
			 { "format/event", "config:0-31" },
			 { "events/bus_access", "event=0x19" } } } } },
	/* Two kinds of core with the usual driver, for the kernels that cannot be told which. */
	{ "big-little",
	  "4.18",
	  { { "armv8_cortex_a53", 8, DRIVER_ARM, 0x3, USUAL },
	    { "armv8_cortex_a72", 9, DRIVER_ARM, 0xc, USUAL } } },
	/* A guest with counters but no PEBS: x86_pmu_max_precise() is 0. */
	{ "vm-with-counters", "4.18", { { "cpu", PERF_TYPE_RAW, DRIVER_X86, 0, USUAL, 0 } } },
	/* arch/x86/events/core.c, check_hw_exists() fails, and no PMU is registered. */
	{ "vm", "4.18" },
	{ 0 },
};
