/*
 * One thread's short waits, while they come too fast for each to get a stack. Every one is still
 * timed. Those of at most MERGE_SPAN_NS are added up by kind and by waker, and written side by side
 * within the span that they really took, so that no window of time gets more than it can hold.
 *
 * A wait that has no stack, not even by its place, borrows that of the thread's latest wait in the
 * same state and about as long, unless that is stale. Over many waits that gives each place its
 * share. A long wait never borrows so.
 */
#pragma once

#include "libcommon/base/clock.h"
#include "record/sched/wait_writer.h"

#define MERGE_SPAN_NS (10 * NS_PER_MS)
/* krec gets to a blocked thread after about half of this. */
#define LONG_WAIT_NS (20 * NS_PER_MS)

/* All zeros is empty. */
struct short_waits {
	VEC(struct wait_example {
		uint64_t kind;
		uint64_t time_ns; /* of `stack` */
		struct held_stack stack;
		struct waker waker;
		struct held_stack waker_stack;
	}) examples;
	VEC(struct merged_waits {
		uint64_t kind;
		struct wait sum;
	}) merged;
	uint64_t first_ns; /* the span of those */
	uint64_t last_ns;
};

/* Writes the wait, now or with others later. `is_rationed` says that few waits have stacks. */
void short_waits_add(struct short_waits *waits, struct wait_writer *writer,
		     const struct waiter *waiter, const struct wait *wait, bool is_rationed);
/* Writes those that have been merged so far. */
void short_waits_flush(struct short_waits *waits, struct wait_writer *writer,
		       const struct waiter *waiter);
/* It can be used again after this. */
void short_waits_deinit(struct short_waits *waits);
