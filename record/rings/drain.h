/*
 * Threads that empty the rings of samples into the queue. They copy and nothing else, so that a
 * slow disk or binary never costs a record.
 */
#pragma once

#include "libcommon/base/error.h"
#include "record/events/stream_table.h"
#include "record/rings/queue.h"
#include "record/rings/ring.h"

enum {
	DRAIN_CPUS_PER_THREAD = 16
};

/* Everything is borrowed until drain_destroy(). */
struct drain_options {
	struct ring *rings; /* all zeros for a CPU that is not sampled */
	size_t ring_count;
	struct stream_table *table;
	struct queue *queue;
	/* A thread calls it before each pass. May be NULL. */
	void (*before_pass)(void *context);
	void *context;
};

struct drain;

MUST_USE struct error *drain_create(const struct drain_options *options, struct drain **ret);
void drain_destroy(struct drain *drain);

/* Empties every ring from the calling thread, which completes the queue up to about now. */
void drain_now(struct drain *drain);
/* Likewise, but it leaves the rings that their own thread has emptied a moment ago. */
void drain_neglected(struct drain *drain);
/* Ends the threads, empties the rings a last time, and completes the queue for good. */
void drain_finish(struct drain *drain);
/* Adds to the table, which the threads read. */
void drain_add_ids(struct drain *drain, const stream_id_vec *ids);
/* Whether some ring may have had no room for a sample at some time. */
bool drain_was_ever_full(const struct drain *drain);
/* Returns and resets the count of dropped samples that no ENTRY_DROPPED has told of. */
uint64_t drain_take_dropped(struct drain *drain);

/* Reads an entry that holds a sample, and returns its stream. NULL if it is of none, or malformed.
 */
const struct stream *drain_decode_sample(const struct stream_table *table,
					 const struct queue_entry *entry, struct perf_sample *ret);
