/* How many of the switches and wakings get a stack, so that taking stacks stays cheap. */
#pragma once

#include "record/events/streams.h"

/* All zeros is ready for use. */
struct rations {
	u64_vec counts; /* for each CPU and ration, since counted_ns */
	uint64_t counted_ns;
	uint64_t rates_hz[RATION_COUNT];
	uint64_t periods[RATION_COUNT]; /* as last asked of the broker; 0 at first */
	/* While whole CPUs are sampled for a target: strangers' switches less its own, of late. */
	int64_t crowding;
	enum {
		STACKS_ON_CPUS,
		STACKS_ON_THREADS,
		STACKS_CROWDED, /* they could not be moved to the threads */
	} place;
};

static inline void rations_count(struct rations *rations, enum ration ration, uint32_t cpu,
				 uint64_t count)
{
	const size_t index = (size_t)cpu * RATION_COUNT + ration;
	if (UNLIKELY(index >= rations->counts.len))
		vec_resize(&rations->counts, index + 1);
	rations->counts.data[index] += count;
}

/* A switch of a thread that is not followed, on a CPU that is sampled whole. */
static inline void rations_count_stranger(struct rations *rations, uint32_t cpu)
{
	rations->crowding++;
	rations_count(rations, RATION_TARGET, cpu, rations->place != STACKS_ON_THREADS);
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
/* Whether strangers are what thins out the target's stacks, and nothing has been tried yet. */
bool rations_are_crowded(const struct rations *rations);
/* Asks the broker to take stacks from these threads alone. Returns whether it does. */
bool rations_move_to_threads(struct rations *rations, const u32_vec *tids);
void rations_deinit(struct rations *rations);
