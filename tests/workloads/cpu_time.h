/* Work that is counted in CPU time, so that its number of samples does not depend on the load. */
#pragma once

#include <time.h>

/*
 * A thread is also charged for interrupts, and for pauses of a virtual machine, in which the timer
 * fires only once. So no round counts for more than this.
 */
#define LONGEST_ROUND_NS 5000000LL

/* Returns the time since the last call with that variable, which starts as 0. */
static inline __attribute__((always_inline)) long long round_ns(long long *last_ns)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	const long long now_ns = time.tv_sec * 1000000000LL + time.tv_nsec;
	const long long spent_ns = *last_ns ? now_ns - *last_ns : 0;
	*last_ns = now_ns;
	return spent_ns < LONGEST_ROUND_NS ? spent_ns : LONGEST_ROUND_NS;
}

/* Repeats the statement that follows, which should take a millisecond or less. */
#define FOR_CPU_MS(ms)                                          \
	for (long long left_ns = 1000000LL * (ms), last_ns = 0; \
	     (left_ns -= round_ns(&last_ns)) > 0;)
