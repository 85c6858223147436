/*
 * The tracks of a Perfetto trace, each of which is described when it is first asked for.
 *
 * Perfetto tells threads apart by their IDs, which inputs share and the kernel reuses. So the first
 * thread with an ID keeps it, and each later one gets another 10,000,000 added.
 */
#pragma once

#include "report/model/lives.h"
#include "report/output/perfetto_sequence.h"

struct perfetto_thread {
	uint32_t pid; /* these two as the trace has them */
	uint32_t tid;
	uint32_t uuid;
	uint32_t wakes_uuid; /* 0 until it is described */
};

struct perfetto_process {
	uint32_t pid; /* 0 until it is described */
	bool has_main_thread;
};

struct perfetto_tracks {
	const struct lives *lives;
	struct perfetto_sequence *sequence;
	VEC(struct perfetto_thread) threads;
	struct perfetto_process *processes; /* by the profile's index */
	struct hashmap index_by_life, index_by_task;
	struct hashmap last_name_by_task; /* the profile's thread */
	struct hashmap uses_by_id;
	uint32_t spare_ids;
	uint32_t last_uuid;
};

/* Both are borrowed. Descriptors go to whichever sequence is at that address at the time. */
void perfetto_tracks_init(struct perfetto_tracks *tracks, const struct lives *lives,
			  struct perfetto_sequence *sequence);
void perfetto_tracks_deinit(struct perfetto_tracks *tracks);

struct perfetto_thread perfetto_tracks_of_life(struct perfetto_tracks *tracks, uint32_t life);
struct perfetto_thread perfetto_tracks_of_sample(struct perfetto_tracks *tracks, size_t sample);
/* The UUID of a second track of the thread, for the moments at which it wakes others. */
uint32_t perfetto_tracks_wakes_of_life(struct perfetto_tracks *tracks, uint32_t life);
/* Describes a new track, and returns its UUID. A parent of 0 is none. */
uint32_t perfetto_tracks_add(struct perfetto_tracks *tracks, const char *name,
			     uint32_t parent_uuid);
