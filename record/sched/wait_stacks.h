/*
 * The stacks of waits and of wakings, which are held until the wait ends. For the main thread.
 *
 * A wait's stack ends where the kernel's wchan does: at the function that chose to sleep, without
 * the scheduler below it. /proc gives it so too, and so both ways of getting it give the same rows.
 */
#pragma once

#include "libcommon/sched/kernel_roles.h"
#include "record/tasks/observer.h"

/* All zeros is none. */
struct held_stack {
	VEC(struct raw_frame) frames;
	enum stack_end end;
	enum interrupt_kind interrupt; /* of a waking */
	uint64_t lock_addr;	       /* of a wait; or 0 */
	str_id lock_name;	       /* in wait_stacks.lock_names; or 0 */
};

void held_stack_copy(struct held_stack *copy, const struct held_stack *stack);
void held_stack_deinit(struct held_stack *stack);

static inline void held_stack_clear(struct held_stack *stack)
{
	*stack = (struct held_stack){ .frames = { stack->frames.data, 0, stack->frames.cap } };
}

/* Set the first member; the rest start as zeros. */
struct wait_stacks {
	struct observer *observer;
	struct hashmap role_by_addr;
	struct strpool lock_names;
	uint64_t new_thread_addr;
	bool has_sought_new_thread;
};

/*
 * `argument` is the first of the thread's system call, and `contended_addr` the last kernel lock
 * that it had to wait for. The stack tells whether either is what it waits for now.
 */
void wait_stacks_take_wait(struct wait_stacks *stacks, const struct perf_sample *sample,
			   struct stack_method method, uint64_t argument, uint64_t contended_addr,
			   struct held_stack *ret);
/* Makes a copy of another wait's stack this thread's, with the lock that it waits for itself. */
void wait_stacks_adopt(struct wait_stacks *stacks, const struct perf_origin *origin,
		       const struct held_stack *other, uint64_t argument, uint64_t contended_addr,
		       struct held_stack *ret);
void wait_stacks_take_waker(struct wait_stacks *stacks, const struct perf_sample *sample,
			    struct stack_method method, struct held_stack *ret);
/* Only the kernel's frames: those of a stranger, or of an interrupt up to its entry. */
void wait_stacks_take_kernel_waker(struct wait_stacks *stacks, const struct perf_sample *sample,
				   bool is_interrupt, struct held_stack *ret);
/* Where a thread stands that has never run. */
void wait_stacks_take_new_thread(struct wait_stacks *stacks, struct held_stack *ret);
void wait_stacks_deinit(struct wait_stacks *stacks);
