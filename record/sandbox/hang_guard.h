/*
 * Runs work that can block for ever, on another user's files or memory, on a thread that krec can
 * walk away from. For the main thread.
 */
#pragma once

#include "libcommon/base/compiler.h"

enum {
	GUARD_MAX_ABANDONED = 64
};

/* All zeros is ready for use. */
struct guard {
	struct guard_runner *runner;
	struct guard_runner *abandoned[GUARD_MAX_ABANDONED];
	uint32_t abandoned_count;
};

/*
 * Waits for run(job), and returns false if it made no progress for two seconds. The job may then
 * wake at any time: it must be on the heap, and neither it nor what it uses may be touched again.
 * While the most jobs that a guard abandons are still stuck, it runs no others and returns false.
 */
MUST_USE bool guard_run(struct guard *guard, void (*run)(void *job), void *job);
void guard_deinit(struct guard *guard);
