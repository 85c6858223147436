/* The PMUs that sysfs describes: their terms, their named events and their CPUs. */
#pragma once

#include "record/events/spec.h"
#include "record/host/folder.h"

/* The names of the PMUs whose folder has this file, such as "events/mem-loads". */
struct folder pmu_list_having(const char *pmu_dir, const char *file);
/* Those of the processor's cores, if it has several kinds. Else none. */
struct folder pmu_list_core_kinds(const char *pmu_dir);

/* Sets the variant's PMU and type. False if there is no such PMU. */
bool pmu_select(const char *pmu_dir, const char *name, struct event_variant *variant);
/* Borrowed from the variant, which has a PMU. */
const char *pmu_name(const struct event_variant *variant);
/* Applies one `term`, `term=value` or event name of the variant's PMU. */
MUST_USE struct error *pmu_apply_term(struct event_variant *variant, const char *term,
				      const char *value);
/* Whether the variant belongs on that CPU. Asks sysfs each time: x86 lists only online CPUs. */
bool pmu_serves(const struct event_variant *variant, uint32_t cpu);
