/*
 * Stacks that can be known again without being taken. A thread's *place* is its user IP, its stack
 * pointer and as much of a chain of frame pointers as it has, which all costs little to sample.
 *
 * Two stacks can share a place, above all without frame pointers. For short waits the latest one
 * of about that length will do, since over many it gives each its share. A long wait gets one only
 * by a chain of frame pointers that has led to no other.
 */
#pragma once

#include "libcommon/sched/thread_clock.h"
#include "record/sched/wait_stacks.h"

/* All zeros is none. */
struct wait_place {
	uint64_t key;
	uint64_t argument; /* the first of the system call */
	bool has_chain;	   /* of several frames, which leaves little doubt */
};

/* All zeros is empty. */
struct known_places {
	VEC(struct known_place {
		struct held_stack stack;
		uint64_t longest_ns;
		bool is_ambiguous;
	}) places;
	struct hashmap index_by_key;
};

/* `process_serial` is that of the sample's process. */
struct wait_place known_places_locate(const struct perf_sample *sample, uint32_t process_serial);
void known_places_learn(struct known_places *places, struct wait_place place,
			const struct time_away *away, const struct held_stack *stack);
/* Equal for the waits that are given the same stack. */
uint64_t known_places_key(const struct known_places *places, struct wait_place place,
			  const struct time_away *away);
/* Or NULL. Borrowed until the next is learnt. */
const struct held_stack *known_places_find(const struct known_places *places,
					   struct wait_place place, const struct time_away *away);
void known_places_deinit(struct known_places *places);
