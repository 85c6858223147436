/*
 * The sets of mappings that a recording's raw samples name. Version 1 stored all of a process's
 * mappings again after each change, so its sets are many, large and nearly alike. A set is
 * therefore cut into runs, at places that depend on the mappings alone, and equal runs are kept
 * once.
 */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/base/kinds.h"
#include "libcommon/base/vec.h"
#include "report/replay/budget.h"

struct mapping_range {
	size_t first;
	size_t count;
};

/* All zeros holds no set. */
struct mapping_sets {
	VEC(struct mapping_range) sets; /* in run_ids */
	u32_vec run_ids;
	VEC(struct mapping_range) runs; /* in mappings */
	VEC(struct mapping) mappings;
	struct hashmap run_by_hash;
};

/* Adds a set, sorted by address. Sets count from 0. It charges what has to be stored. */
void mapping_sets_add(struct mapping_sets *sets, const struct mapping *mappings, size_t count,
		      struct budget *budget);
/* The set's mapping that holds the address, or NULL. Borrowed until the next set is added. */
const struct mapping *mapping_sets_find(const struct mapping_sets *sets, uint32_t set,
					uint64_t runtime_addr);
void mapping_sets_deinit(struct mapping_sets *sets);
