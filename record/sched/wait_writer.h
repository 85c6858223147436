/* Turns a thread's time away from the CPU into samples of the off-cpu event. For the main thread.
 */
#pragma once

#include "libcommon/sched/thread_clock.h"
#include "record/sched/wait_stacks.h"

/* All zeros is one that is not known. */
struct waker {
	uint32_t tid; /* 0 for an interrupt, or a thread outside krec's PID namespace */
	bool is_interrupt;
	char comm[TASK_COMM_SIZE];
};

/* Whose a wait is. */
struct waiter {
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu; /* that it left */
	uint64_t cgroup_id;
};

/* Pointers are borrowed, and a stack may be NULL or empty. */
struct wait {
	struct time_away away;
	struct waker waker;
	const struct held_stack *stack;
	const struct held_stack *waker_stack;
	uint64_t place_key; /* as in known_places.h, if it has a stack by that; else 0 */
	bool continues;	    /* the part before it is written already */
	/* These are 0 unless it stands for short waits, of which another lent it the stacks. */
	uint32_t merged;
	uint64_t longest_blocked_ns;
	uint64_t longest_runnable_ns;
};

/* Set the first four members; the rest start as zeros. */
struct wait_writer {
	struct wait_stacks *stacks;
	uint32_t event;
	void (*emit)(void *context, const struct observation *observation);
	void *context;
	struct field_values fields;
};

/* One sample for the time blocked and one for the time runnable, where each has a length. */
void wait_writer_put(struct wait_writer *writer, const struct waiter *waiter,
		     const struct wait *wait);
void wait_writer_deinit(struct wait_writer *writer);
