/* The PMUs that sysfs describes: their terms, their named events and their CPUs. */
#pragma once

#include "record/events/spec.h"

/* Sets the spec's type and CPUs. False if there is no such PMU. */
bool pmu_select(const char *pmu_dir, const char *pmu, struct event_spec *spec);
/* Applies one `term`, `term=value` or event name of that PMU. */
MUST_USE struct error *pmu_apply_term(const char *pmu_dir, const char *pmu, const char *term,
				      const char *value, struct event_spec *spec);
/* The first PMU that has an event of this name, or NULL. The caller frees it. */
char *pmu_find_event(const char *pmu_dir, const char *event);

/* On a CPU with several kinds of core, each has a PMU of its own. All zeros means one kind. */
struct core_pmus {
	u32_vec type_by_cpu;
};

void core_pmus_init(struct core_pmus *cores, const char *pmu_dir);
void core_pmus_deinit(struct core_pmus *cores);
/* Points a generic or raw hardware event at the PMU of that CPU. Returns whether it changed. */
bool core_pmus_adapt(const struct core_pmus *cores, uint32_t cpu, struct perf_event_attr *attr);
