/* Address ranges that may overlap, each with an ID. All zeros is an empty set. */
#pragma once

#include "libcommon/base/vec.h"

struct interval {
	uint64_t start;
	uint64_t end;
	uint64_t max_end; /* of its subtree, the sorted array being read as a binary tree */
	uint32_t id;
};

struct intervals {
	VEC(struct interval) items;
	bool is_frozen;
};

/* An empty range is ignored. */
void intervals_add(struct intervals *intervals, uint64_t start, uint64_t size, uint32_t id);
/*
 * Replaces `ids` by those of the ranges that overlap this one, in the order of their starts.
 * False, with none, if there are more than `max`.
 */
bool intervals_find(struct intervals *intervals, uint64_t start, uint64_t size, size_t max,
		    u32_vec *ids);
/* The lowest or the highest ID of the ranges that hold addr, or NO_ID. */
uint32_t intervals_lowest(struct intervals *intervals, uint64_t addr);
uint32_t intervals_highest(struct intervals *intervals, uint64_t addr);
void intervals_deinit(struct intervals *intervals);
