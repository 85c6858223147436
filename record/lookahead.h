/*
 * Spreads the bulk of the work on samples over threads, where there are many CPUs. Before the
 * recorder takes up a slice of records, several threads unwind its samples and look their stacks up
 * in the recording. They only read, and the main thread is one of them, so nothing needs a lock.
 * The recorder then goes through the slice in order as it always does, and takes what was prepared
 * for a sample only if that still holds. So the recording does not depend on the threads.
 *
 * Left to the main thread are a stack with JIT code or a runtime's frames, a binary that is not
 * loaded or a mapping that is new in the slice, and code that has yet to be analysed.
 */
#pragma once

#include "record/events/stream_table.h"
#include "record/host/crew.h"
#include "record/output/destination.h"
#include "record/tasks/lineage.h"
#include "record/tasks/observer.h"

enum {
	LOOKAHEAD_SLICE = 2048 /* records */
};

/* Borrowed until lookahead_destroy(). */
struct lookahead_input {
	const struct stream_table *table;
	const struct tracker *tracker;
	const struct lineage *lineage;
	const struct destination *destination;
};

/* What has been worked out for one item. */
struct preview {
	const struct stream *stream; /* NULL if nothing has, and the rest then means nothing */
	struct perf_sample sample;
	struct early_stack stack;
	struct prefetch_list wanted;
};

struct lookahead;

/* How many threads beside the main one suit so many sampled CPUs, if krec may run on `usable`. */
size_t lookahead_thread_count(size_t sampled_cpus, size_t usable_cpus);

struct lookahead *lookahead_create(const struct lookahead_input *input, size_t thread_count);
void lookahead_destroy(struct lookahead *lookahead);

/*
 * Returns a preview for each of at most LOOKAHEAD_SLICE items of the queue, borrowed until the next
 * call. NULL if they are too few to be worth a thread.
 */
struct preview *lookahead_run(struct lookahead *lookahead, const struct order_item *items,
			      size_t count);
/* A hint that the main thread now takes up the item at this index, and later those after it. */
void lookahead_prefetch(const struct lookahead *lookahead, size_t index);
struct crew_usage lookahead_usage(const struct lookahead *lookahead);
