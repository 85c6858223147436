#include "record/events/names.h"

#include "libcommon/linux/kernel_abi.h"

#include <stdio.h>

#define HARDWARE(name, alias, id)                                   \
	{                                                           \
		name, alias, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
	}
#define SOFTWARE(name, alias, id)                                   \
	{                                                           \
		name, alias, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
	}

static const struct named_event plain_events[] = {
	SOFTWARE("cpu-clock", NULL, CPU_CLOCK),
	SOFTWARE("task-clock", NULL, TASK_CLOCK),
	SOFTWARE("page-faults", "faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS),
	SOFTWARE("cgroup-switches", NULL, CGROUP_SWITCHES),
	SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS),
	HARDWARE("cycles", "cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", NULL, INSTRUCTIONS),
	HARDWARE("cache-references", NULL, CACHE_REFERENCES),
	HARDWARE("cache-misses", NULL, CACHE_MISSES),
	HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", NULL, BRANCH_MISSES),
	HARDWARE("bus-cycles", NULL, BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES),
};

/* In the order of perf_hw_cache_id; then of perf_hw_cache_op_id, each as accesses and misses. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const outcomes[] = { "loads",	"load-misses", "stores",
					"store-misses", "prefetches",  "prefetch-misses" };

bool event_names_get(size_t index, struct named_event *ret)
{
	if (index < ARRAY_SIZE(plain_events)) {
		*ret = plain_events[index];
		return true;
	}
	index -= ARRAY_SIZE(plain_events);
	const size_t cache = index / ARRAY_SIZE(outcomes), outcome = index % ARRAY_SIZE(outcomes);
	if (cache >= ARRAY_SIZE(caches))
		return false;
	*ret = (struct named_event){ .type = PERF_TYPE_HW_CACHE,
				     .config = cache | outcome / 2 << 8 | outcome % 2 << 16 };
	snprintf(ret->name, sizeof(ret->name), "%s-%s", caches[cache], outcomes[outcome]);
	return true;
}
