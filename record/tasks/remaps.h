/*
 * Follows mremap, for naming data addresses. The kernel writes no mapping record for it, so the
 * tracepoints at the call's entry and exit stand in. What is to move is noted at the entry, since
 * another thread may map something else there before the exit. For the same reason the old range
 * keeps its name until it is mapped again, as it does after munmap.
 */
#pragma once

#include "libcommon/linux/tasks.h"
#include "record/events/streams.h"

/* A call that has not returned yet. */
struct remap_call {
	uint32_t tid;
	uint64_t old_start;
	uint64_t new_size;
	struct address_space pieces; /* of the new range, as if it started at 0 */
};

/* All zeros is one without calls. For the main thread. */
struct remaps {
	VEC(struct remap_call) calls;
};

/* Takes a sample of either tracepoint, in time order with the mapping records. */
void remaps_apply(struct remaps *remaps, const struct remap_tracepoints *tracepoints,
		  struct tasks *tasks, const struct perf_sample *sample);
/* Forgets the calls, as is needed after lost records. It can be used again. */
void remaps_deinit(struct remaps *remaps);
