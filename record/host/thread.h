/* krec's own threads. They take no signals, which all go to the main thread. */
#pragma once

#include "libcommon/base/error.h"

#include <pthread.h>

/* The names of all that run beside the broker's main thread while events are on. */
#define THREAD_SIDEBAND "krec-sideband"
#define THREAD_PINS "krec-pins"
#define THREAD_FILES "krec-files"
#define THREAD_WORKER "krec-worker"
#define THREAD_DRAIN "krec-drain"
#define THREAD_UNWIND "krec-unwind"
#define THREAD_KERNEL "krec-kernel"
#define THREAD_NAMES                                                                            \
	THREAD_SIDEBAND, THREAD_PINS, THREAD_FILES, THREAD_WORKER, THREAD_DRAIN, THREAD_UNWIND, \
		THREAD_KERNEL

/* All zeros is one that is not running. It must not move while it runs. */
struct thread {
	pthread_t handle;
	bool running;
	const char *name;
	void *stack;
	void (*run)(void *context);
	void *context;
	const struct thread *next_abandoned;
};

MUST_USE struct error *thread_start(struct thread *thread, const char *name,
				    void (*run)(void *context), void *context);
/* The CPU time that it has used, or 0 if it is not running. */
uint64_t thread_cpu_ns(const struct thread *thread);
/* Does nothing if it is not running. */
void thread_join(struct thread *thread);
/*
 * Gives up after a while, for a thread that a file system may hold. Returns whether it ended.
 * If not, the thread and its context must stay where they are until the process ends.
 */
bool thread_join_briefly(struct thread *thread);
/* Puts the calling thread, and all that it starts from now on, ahead of the workload if it may. */
void thread_raise_priority(void);
