/* Threads that join their owner in a job, and sleep in between. For one owner. */
#pragma once

#include "libcommon/base/compiler.h"

struct crew;

struct crew_usage {
	uint64_t owner_ns;
	uint64_t others_ns;
};

/* Each thread starts when it is first wanted. One that cannot be started is done without. */
struct crew *crew_create(const char *name, size_t size);
void crew_destroy(struct crew *crew);

/*
 * Calls `job` on this thread as member 0, and on up to `wanted` others, which are numbered from 1
 * to the crew's size. One that wakes after this thread's call has returned stays out, so the job
 * must hand out its own work. Returns once every call has.
 */
void crew_run(struct crew *crew, size_t wanted, void (*job)(void *context, size_t member),
	      void *context);
/* The CPU time of all jobs so far. Waking the threads is not part of the owner's. */
struct crew_usage crew_usage(const struct crew *crew);
