/*
 * Weights for the short waits whose stacks were subsampled. One in N, counted N times, is right on
 * average, but a rare slow wait is either missed or counted N times over. Since every wait is
 * timed, a thread's samples are held for a while, and then scaled to add up to its true total.
 */
#pragma once

#include "record/tasks/observation.h"

/* A thread with fewer samples keeps the plain estimate: so few cannot share out its total fairly.
 */
enum {
	SHORT_WAITS_MIN_SAMPLES = 6
};

struct thread_waits {
	uint64_t true_ns;
	uint64_t estimated_ns;
	uint32_t samples;
};

/* All zeros is empty. */
struct short_waits {
	VEC(struct thread_waits) threads;
	struct hashmap thread_by_tid;
	struct buffer held; /* packed observations */
};

/* A wait whose stack was not taken. */
void short_waits_add_time(struct short_waits *waits, uint32_t tid, uint64_t duration_ns);
/* A wait, with its length as the period, that stands for one in `one_in`. */
void short_waits_add_sample(struct short_waits *waits, const struct observation *observation,
			    uint64_t one_in);
/* Emits the samples with their final weights, dated now_ns, and starts afresh. */
void short_waits_release(struct short_waits *waits, uint64_t now_ns,
			 void (*emit)(void *context, const struct observation *observation),
			 void *context);
void short_waits_deinit(struct short_waits *waits);
