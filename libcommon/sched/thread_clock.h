/*
 * The state machine of one thread, for krec and for the reader of perf's scheduler events. A thread
 * leaves its CPU, may be woken, and returns; its time away is then one or two intervals.
 *
 * A waking can come just before the switch that it undoes. It can also keep a thread from sleeping
 * at all, which then blocks for something else. Only the absence of a later waking tells them
 * apart.
 */
#pragma once

#include "libcommon/sched/waits.h"

/* All zeros is a thread that runs. */
struct thread_clock {
	uint64_t left_ns;      /* 0 while it runs */
	uint64_t woken_ns;     /* of the last waking that counted, or 0 */
	enum wait_state state; /* in which it left; WAIT_WOKEN for a new thread */
};

/* A thread was blocked for the first part of its time away, and runnable for the second. */
struct time_away {
	uint64_t start_ns;
	uint64_t blocked_ns;
	uint64_t runnable_ns;
	enum wait_state state; /* as in the clock */
	bool has_waking;       /* the last one that counted is what ended its sleep */
};

static inline uint64_t time_away_length(const struct time_away *away)
{
	return away->blocked_ns + away->runnable_ns;
}

static inline enum wait_state time_away_runnable_state(const struct time_away *away)
{
	return away->state == WAIT_PREEMPTED ? WAIT_PREEMPTED : WAIT_WOKEN;
}

/* Whether the thread is asleep, as far as is known. */
static inline bool thread_clock_is_blocked(const struct thread_clock *clock)
{
	return clock->left_ns && wait_state_is_blocked(clock->state) &&
	       clock->woken_ns < clock->left_ns;
}

void thread_clock_leave(struct thread_clock *clock, uint64_t time_ns, enum wait_state state);
/* Returns whether the waking counts: it does not for a thread that already waits for a CPU. */
bool thread_clock_wake(struct thread_clock *clock, uint64_t time_ns);
/* The thread runs again. The result has no length if it was not known to be away. */
struct time_away thread_clock_return(struct thread_clock *clock, uint64_t time_ns);
/* Takes the time away so far, and leaves the thread in its state. */
struct time_away thread_clock_split(struct thread_clock *clock, uint64_t time_ns);
