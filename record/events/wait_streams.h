/*
 * What --off-cpu asks the kernel for. Times, states and wakers come in small records, of which
 * there is one for every switch and waking. Stacks cost far more, so they have streams and rings of
 * their own, where thinning them out or losing some leaves every time exact.
 */
#pragma once

#include "record/events/stream_table.h"
#include "record/host/notes.h"

enum {
	WAIT_STREAMS_PLACE_FRAMES = 24 /* of the chain of frame pointers, in a STREAM_PLACES */
};

struct sched_tracepoints wait_streams_find_tracepoints(const char *tracefs_dir,
						       const struct settings *settings,
						       const struct perf_features *features);
/*
 * Events on threads are stopped and started at each switch, which costs more than all the records.
 * Events on whole CPUs are not, but there strangers' switches use up the target's ration of stacks.
 * So this counts both kinds of switch for a moment, and says whether the strangers' do no harm.
 */
bool wait_streams_suit_whole_cpus(const struct target *target);
/* The streams of one ration come by rising period. */
void wait_streams_add(const struct streams_input *input, stream_vec *out);
/* Says what the recording will lack, once the streams are open. */
void wait_streams_note_unseen(const struct stream_table *table, const struct settings *settings,
			      struct notes *notes);
/* The period of a ration's streams that suits so many events a second on the busiest CPU. */
uint64_t wait_streams_period_for(uint64_t rate_hz);
/* The user register, by perf's number, that holds a system call's first argument. */
uint32_t wait_streams_argument_register(enum arch arch);
