/* How many of the switches and wakings get a stack, so that taking stacks stays cheap. */
#pragma once

#include "record/events/streams.h"

/* All zeros is ready for use. */
struct rations {
	u64_vec counts; /* for each CPU and ration, since counted_ns */
	uint64_t counted_ns;
	uint64_t rates_hz[RATION_COUNT];
	uint64_t periods[RATION_COUNT]; /* as last asked of the broker; 0 at first */
};

static inline void rations_count(struct rations *rations, enum ration ration, uint32_t cpu,
				 uint64_t count)
{
	const size_t index = (size_t)cpu * RATION_COUNT + ration;
	if (UNLIKELY(index >= rations->counts.len))
		vec_resize(&rations->counts, index + 1);
	rations->counts.data[index] += count;
}

static inline bool rations_are_short(const struct rations *rations, enum ration ration)
{
	return rations->periods[ration] > 1;
}

/*
 * Asks the broker for other periods if the rates up to that time call for them. `backlog` is how
 * many blocked threads are overdue for a stack from /proc, which costs far more than a sample.
 */
void rations_adjust(struct rations *rations, uint64_t now_ns, size_t backlog);
void rations_deinit(struct rations *rations);
