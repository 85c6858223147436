/*
 * A sample of a group's leader carries what each member has counted since it was opened. This keeps
 * the last such reading of every counter, to tell how much belongs to the sample. All zeros is
 * empty.
 */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/linux/tasks.h"

struct counter_log {
	VEC(struct counter_reading {
		uint64_t key;
		uint64_t value;
		uint32_t tid; /* 0 unless it counts for one thread alone */
	}) readings;
	struct hashmap index_by_key;
};

/*
 * Gives the increase of each of the sample's first FIELDS_MAX counters. It must see every sample,
 * in time order. An inherited event counts for each thread on its own.
 */
void counter_log_advance(struct counter_log *log, const struct perf_layout *layout,
			 const struct perf_sample *sample, bool is_inherited,
			 uint64_t increases[FIELDS_MAX]);
/* Forgets the counters of threads that `tasks` has forgotten. */
void counter_log_collect(struct counter_log *log, const struct tasks *tasks);
void counter_log_deinit(struct counter_log *log);
