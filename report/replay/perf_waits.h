/*
 * The waits of `perf record --off-cpu`. perf adds them up by thread and stack, and writes each sum
 * after the run, under a time that only serves to sort it last. Newer versions also write long
 * waits as they end, and put both kinds into a sample's raw data.
 */
#pragma once

#include "libcommon/linux/tasks.h"
#include "report/replay/builder.h"

/* From here on, times are not real. */
#define PERF_WAITS_SUM_TIME (UINT64_MAX << 32)

/* All zeros is an empty one. */
struct perf_waits {
	uint64_t first_ns; /* of all records so far; 0 without any */
	uint64_t last_ns;
	bool has_any;
	bool has_sums;
};

/* It must see the time of every record. */
static inline void perf_waits_see_time(struct perf_waits *waits, uint64_t time_ns)
{
	if (time_ns > waits->last_ns && time_ns < PERF_WAITS_SUM_TIME) {
		waits->first_ns = waits->first_ns ?: time_ns;
		waits->last_ns = time_ns;
	}
}

/* Rewrites a sample whose raw data holds a wait as an ordinary one. False if it is malformed. */
MUST_USE bool perf_waits_unpack(struct perf_sample *sample);
/* Gives the record of a task's wait its length and, if it is a sum, a time. */
void perf_waits_place(struct perf_waits *waits, const struct perf_sample *sample,
		      const struct task *task, struct record_sample *record);
/* Starts the recording at its first record, since waits begin before their samples. */
void perf_waits_finish(const struct perf_waits *waits, struct builder *builder);
