/*
 * Threads that empty the sample and sideband rings into the queue. They copy and nothing else, so
 * that a slow disk or binary never costs a record.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/linux/perf_record.h"
#include "record/rings/queue.h"
#include "record/rings/ring.h"

enum {
	DRAIN_CPUS_PER_THREAD = 16
};

struct cpu_rings {
	struct ring samples; /* all zeros on a CPU that is not sampled */
	struct ring sideband;
};

/* Everything is borrowed until drain_destroy(). */
struct drain_options {
	struct cpu_rings *cpus;
	size_t cpu_count;
	/*
	 * Every sample starts with its ID, IP, task, time and one more word; then come its
	 * callchain, registers, stack and cgroup, as far as the layout has them.
	 */
	const struct perf_layout *layout;
	struct queue *queue;
	/* Sees each mapping record at once, on a drain thread, and must not block. May be NULL. */
	void (*on_mmap)(void *context, const struct perf_sideband *record);
	void *context;
};

struct drain;

MUST_USE struct error *drain_create(const struct drain_options *options, struct drain **ret);
void drain_destroy(struct drain *drain);

/* Empties every ring from the calling thread, which completes the queue up to about now. */
void drain_now(struct drain *drain);
/* Ends the threads, empties the rings a last time, and completes the queue for good. */
void drain_finish(struct drain *drain);
/* Returns and resets the count of samples dropped because the queue was full. */
uint64_t drain_take_dropped(struct drain *drain);
