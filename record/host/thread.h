/* krec's own threads. They take no signals, which all go to the main thread. */
#pragma once

#include "libcommon/base/error.h"

#include <pthread.h>

/* All zeros is one that is not running. It must not move while it runs. */
struct thread {
	pthread_t handle;
	bool running;
	const char *name;
	void *stack;
	void (*run)(void *context);
	void *context;
};

MUST_USE struct error *thread_start(struct thread *thread, const char *name,
				    void (*run)(void *context), void *context);
/* The CPU time that it has used, or 0 if it is not running. */
uint64_t thread_cpu_ns(const struct thread *thread);
/* Does nothing if it is not running. */
void thread_join(struct thread *thread);
/* Gives up after a while, for a thread that a file system may hold. Returns whether it ended. */
bool thread_join_briefly(struct thread *thread);
/* Puts the calling thread, and all that it starts from now on, ahead of the workload if it may. */
void thread_raise_priority(void);
