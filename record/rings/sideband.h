/*
 * The records of mappings and tasks. They tell the broker what it may grant, so it alone reads
 * their rings, on a thread of its own. The worker collects them from it, and puts them in its
 * queue.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "libcommon/linux/perf_record.h"
#include "record/rings/queue.h"
#include "record/rings/ring.h"

/* Borrowed until sideband_destroy(). */
struct sideband_options {
	struct ring *rings;
	size_t ring_count;
	const struct perf_layout *layout;
	/*
	 * Sees each record but the mappings of data at once, in time order, one at a time, on any
	 * thread. It returns whether it needed the record that promptly.
	 */
	bool (*on_record)(void *context, const struct perf_sideband *record);
	void *context;
	bool never_pauses; /* to gather records, since on_record() must see even the shortest
			      process */
};

struct sideband;

MUST_USE struct error *sideband_create(const struct sideband_options *options,
				       struct sideband **ret);
void sideband_destroy(struct sideband *sideband);
/* Returns once on_record() has seen all that the kernel has written. For any thread. */
void sideband_catch_up(struct sideband *sideband);
/* Replaces `out` by all that has gathered. Returns up to when that completes the records. */
uint64_t sideband_collect(struct sideband *sideband, struct buffer *out);
/* The other end, for what was collected. */
void sideband_enqueue(struct queue_lane *lane, const struct buffer *collected,
		      uint64_t complete_ns);
