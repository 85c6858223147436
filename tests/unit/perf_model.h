/*
 * Machines that are not at hand, as their kernels answer perf_event_open and describe themselves in
 * sysfs. A test that calls these gets the model's record/host/perf_api.h in place of the real one.
 * perf_model_tables.c says where in Linux's stream each fact comes from.
 */
#pragma once

#include "libcommon/base/vec.h"

#include <linux/perf_event.h>

enum model_driver {
	DRIVER_X86,
	DRIVER_AMD, /* x86, with precise events passed on to IBS */
	DRIVER_IBS,
	DRIVER_ARM,
	DRIVER_APPLE, /* arm, but it cannot count in guests */
	DRIVER_UNCORE,
};

struct model_pmu {
	const char *name;
	uint32_t type;
	enum model_driver driver;
	uint32_t cpus;	      /* a bit for each, or 0 for all and no file "cpus" */
	uint32_t generic;     /* a bit for each PERF_COUNT_HW_* that it maps */
	uint32_t max_precise; /* x86 */
	const char *files[4][2];
	uint64_t branches; /* the PERF_SAMPLE_BRANCH_* that it can record */
};

/* Every machine has four CPUs, and kprobes. */
enum {
	MODEL_CPUS = 4,
	MODEL_COUNTERS = 4, /* on each PMU */
};

struct model_machine {
	const char *name;
	const char *oldest_kernel; /* that drives its PMU */
	struct model_pmu pmus[3];
};

struct model_kernel {
	const char *name;
	uint32_t attr_size;
	/* How many bits it knows of the flags, of sample_type and of read_format. */
	uint32_t flag_bits;
	uint32_t sample_bits;
	uint32_t format_bits;
	bool x86_takes_pmu_in_config;
	bool arm_takes_pmu_in_config;
	bool guards_kernel_chains;
	bool inherits_reads;
};

/* Both end with one that has no name. Kernels come oldest first. */
extern const struct model_machine model_machines[];
extern const struct model_kernel model_kernels[];

struct model_options {
	const char *machine;
	const char *kernel;
	bool unprivileged; /* under kernel.perf_event_paranoid 2 */
	uint32_t offline;  /* a bit for each CPU */
};

/* An event that was opened and given a ring. */
struct model_event {
	struct perf_event_attr attr;
	int pid;
	int cpu;
	const char *pmu;       /* the one that took it, or "software" */
	uint32_t members;      /* of the group that it leads, without itself */
	uint32_t counters;     /* that its group takes */
	const char *group_pmu; /* whose those are */
	char filter[512];
};

typedef VEC(struct model_event) model_event_vec;

void model_start(const struct model_options *options);
void model_stop(void);
void model_bring_online(uint32_t cpu);
/* Both are borrowed until model_stop(). */
const char *model_pmu_dir(void);
const model_event_vec *model_events(void);
