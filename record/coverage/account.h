/*
 * Keeps two books through a run: the CPU time that the kernel charges to the target, read about
 * once a second, and what the records stand for up to the same moments. For the main thread.
 */
#pragma once

#include "record/coverage/verdict.h"
#include "record/events/stream_table.h"
#include "record/tasks/event_fields.h"
#include "record/tasks/tracker.h"

/* Borrowed until account_deinit(). */
struct account_input {
	const struct settings *settings;
	const event_spec_vec *specs;
	const struct stream_table *table;
	struct tracker *tracker;
	struct notes *notes;
};

/* Totals since the start; only their differences mean something. */
struct reading {
	uint64_t time_ns;
	struct balance totals;
};

/* The latest throttling on a CPU. */
struct throttle {
	uint64_t time_ns; /* 0 once it has ended */
	uint32_t tid;
};

/* All zeros keeps no account, and may be passed to any function here. */
struct account {
	struct account_input input;
	const struct stream *stream; /* the event that measures time, or NULL */
	struct yardstick yardstick;
	struct family *family; /* for a target of processes or threads; else NULL */
	struct tally tally;    /* the caller adds to it, after account_advance() */
	VEC(struct reading) readings;
	struct reading pending; /* its records are still to come, unless time_ns is 0 */
	uint64_t due_ns;
	VEC(struct throttle) throttles; /* by CPU */
	size_t earlier_count;		/* running descendants that the events leave out */
	bool has_setid;
	bool restarts; /* with the pending reading */
};

/* Looks for the target's descendants, and notes those that the events leave out. */
void account_init(struct account *account, const struct account_input *input);
void account_deinit(struct account *account);

/* Reads the kernel's account. The first reading belongs just after the events are enabled. */
void account_read(struct account *account);
/* Likewise, and forgets the time before. */
void account_restart(struct account *account);
/* Likewise, if a reading is due. */
void account_tick(struct account *account, uint64_t now_ns);
void account_close_reading(struct account *account);

/* Whether it is one of the streams of the event that measures time. Accepts NULL. */
static inline bool account_is_measured_by(const struct account *account,
					  const struct stream *stream)
{
	return account->stream && stream && stream->role == STREAM_SAMPLES &&
	       stream->event == account->stream->event;
}

/* Every record before this time has been added to the tally, and none after it. */
static inline void account_advance(struct account *account, uint64_t time_ns)
{
	if (UNLIKELY(account->pending.time_ns && time_ns >= account->pending.time_ns))
		account_close_reading(account);
}

/* The task has called exec on a setuid program or the like, and lost its events. */
void account_add_setid(struct account *account, const struct task *task);

/* Takes a PERF_RECORD_THROTTLE or PERF_RECORD_UNTHROTTLE of any event. */
void account_add_throttle(struct account *account, const struct perf_sideband *record);
/* Sets each event's counted_ppm, by the recording so far. */
void account_find_multiplexing(const struct account *account, struct event_fields *fields);
/* At the end: notes each hardware event that was often without a counter, and late groups. */
void account_note_multiplexing(const struct account *account);

/* The verdict on the time from the first reading at or after from_ns to the last. */
struct cpu_gaps account_judge(const struct account *account, uint64_t from_ns);
