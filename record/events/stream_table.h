/* What the opened events are: the streams, and which of them wrote a record. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "record/events/streams.h"
#include "record/events/target.h"

/* What the kernel calls an opened event in its records. */
struct stream_id {
	uint64_t id;
	uint64_t stream; /* its index, or one of these */
};

enum {
	STREAM_ID_IS_TWIN = 1 << 30, /* beside the index */
	STREAM_ID_OF_EXTRAS = 1 << 29,
};

typedef VEC(struct stream_id) stream_id_vec;

struct stream_table {
	const struct perf_features *features;
	struct target *target;
	struct sizing sizing;
	uint64_t ring_memory;
	size_t event_count; /* on all CPUs and threads, at the start */
	struct module_tracepoints modules;
	struct remap_tracepoints remaps;
	struct sched_tracepoints sched;
	struct perf_layout sideband_layout;
	struct perf_layout remap_layout;
	stream_vec streams;
	struct stream extras;
	struct hashmap stream_by_id;
};

/* The stream of the event with this ID, or NULL. */
static inline const struct stream *stream_table_find(const struct stream_table *table, uint64_t id)
{
	const uint32_t index = hashmap_get(&table->stream_by_id, id);
	if (LIKELY(index < STREAM_ID_OF_EXTRAS))
		return &table->streams.data[index];
	return index == NO_ID		      ? NULL
	       : index == STREAM_ID_OF_EXTRAS ? &table->extras
					      : &table->streams.data[index - STREAM_ID_IS_TWIN];
}

/* For an ID that has a stream. */
static inline bool stream_table_is_twin(const struct stream_table *table, uint64_t id)
{
	return hashmap_get(&table->stream_by_id, id) & STREAM_ID_IS_TWIN;
}

/* The first stream of this role, or NULL. */
static inline const struct stream *stream_table_first(const struct stream_table *table,
						      enum stream_role role)
{
	vec_for_each(stream, &table->streams)
		if (stream->role == role)
			return stream;
	return NULL;
}
