/*
 * Which tasks are the target, where events on whole CPUs sample everyone. The tracker hands its
 * `selected` marks down through fork and exec. This sets the first marks, and mends them when
 * records have been lost. For the main thread.
 */
#pragma once

#include "record/tasks/tracker.h"

/* Set the first two members; the rest start as zeros. */
struct lineage {
	struct tracker *tracker;
	uint32_t awaited_pid; /* COMMAND, until it has called exec; else 0 */
	u32_vec seen;	      /* the processes that have been looked at */
	uint64_t mended_ns;
};

/* Once the target's own marks are set: also marks its running descendants, or else rules them out.
 */
void lineage_start(struct lineage *lineage, bool takes_descendants);
/* After the tracker has applied a record. */
void lineage_follow(struct lineage *lineage, const struct perf_sideband *record);
/* After the tracker has been told of a gap. taken_ns is when its records left the rings. */
void lineage_mend(struct lineage *lineage, uint64_t taken_ns);
bool lineage_holds(const struct lineage *lineage, const struct perf_origin *origin);
void lineage_deinit(struct lineage *lineage);
