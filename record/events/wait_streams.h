/*
 * What --off-cpu asks the kernel for. Times, states and wakers come in small records, of which
 * there is one for every switch and waking. Stacks cost far more, so they have streams and rings of
 * their own, where thinning them out or losing some leaves every time exact.
 */
#pragma once

#include "record/events/streams.h"

enum {
	WAIT_STREAMS_PLACE_FRAMES = 24 /* of the chain of frame pointers, in a STREAM_PLACES */
};

struct sched_tracepoints wait_streams_find_tracepoints(const char *tracefs_dir,
						       const struct settings *settings,
						       const struct perf_features *features);
/* The streams of one ration come by rising period. */
void wait_streams_add(const struct streams_input *input, stream_vec *out);
/* The period of a ration's streams that suits so many events a second on the busiest CPU. */
uint64_t wait_streams_period_for(uint64_t rate_hz);
/* The user register, by perf's number, that holds a system call's first argument. */
uint32_t wait_streams_argument_register(enum arch arch);
