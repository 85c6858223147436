/* A selection's cost over time, in lanes: one for each CPU, thread or other value of some keys. */
#pragma once

#include "report/model/selection.h"
#include "report/model/sort_key.h"

struct activity_lane {
	struct place place; /* for sort_key_put() */
	struct cost cost;
	uint64_t *buckets; /* weights */
};

struct activity {
	/* From each input's start, as in a filter. Bucket i starts at from_ns + i * bucket_ns. */
	uint64_t from_ns;
	uint64_t bucket_ns;
	size_t bucket_count;
	uint64_t *sum; /* of all lanes, those left out included */
	uint64_t peak; /* the heaviest bucket of any lane */
	size_t lanes_left_out;
	VEC(struct activity_lane) lanes; /* in the order of CPUs for "cpu", else by falling cost */
};

enum {
	ACTIVITY_MAX_LANES = 4096
};

/*
 * Covers [from_ns, to_ns), or up to the end for a to_ns of 0, with at least one bucket. The key's
 * scope must not be SCOPE_FRAME. Time spent off the CPU is spread over the wait.
 */
void activity_init(struct activity *activity, const struct selection *selection,
		   const struct sort_key *key, uint64_t from_ns, uint64_t to_ns,
		   size_t bucket_count);
void activity_deinit(struct activity *activity);
