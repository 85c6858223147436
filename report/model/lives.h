/*
 * Each thread's life as a sequence of waits, between which it ran. A thread here is one TID of one
 * process under all its names. Filters do not apply: a waker may be any thread.
 */
#pragma once

#include "libcommon/sched/waits.h"
#include "report/model/profile.h"

/* What a sample of the off-cpu event says. Where no states were recorded, every wait is a sleep. */
struct wait {
	uint64_t start_ns;
	uint64_t end_ns;
	enum wait_state state;
	uint64_t count; /* above 1 for merged waits */
	uint64_t longest_ns;
	bool is_estimate;     /* its stacks are borrowed from a wait like it */
	uint32_t waker_tid;   /* or 0 */
	str_id waker_comm;    /* or 0 */
	uint32_t waker_stack; /* or NO_ID */
	enum interrupt_kind interrupt;
	uint64_t lock_addr; /* or 0 */
	str_id lock_name;   /* or 0 */
};

struct wait_span {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct sample_range {
	uint32_t first;
	uint32_t count;
};

struct life {
	uint32_t thread; /* under its last name */
	uint64_t start_ns;
	uint64_t end_ns;
	/* Among lives.samples, each in time order: its waits, and its samples of CPU time. */
	struct sample_range waits;
	struct sample_range runs;
};

struct lives {
	const struct profile *profile;
	uint32_t wait_event; /* these two may be NO_ID */
	uint32_t cpu_event;
	bool has_states;      /* some input has them, and so run-queue time */
	VEC(struct life) all; /* by input, TID and start */
	u32_vec samples;
	u32_vec of_sample;
	str_id state_ids[WAIT_STATE_COUNT];
	str_id interrupt_ids[INTERRUPT_KIND_COUNT];
};

/* The profile is borrowed. */
void lives_init(struct lives *lives, const struct profile *profile);
void lives_deinit(struct lives *lives);

struct wait lives_read_wait(const struct lives *lives, size_t sample);
/* Likewise, cut to a range of time. */
struct wait lives_read_part(const struct lives *lives, size_t sample, struct wait_span range);

/* Just the start and the end of that part. */
static inline struct wait_span lives_span(const struct lives *lives, size_t sample,
					  struct wait_span range)
{
	const uint64_t time_ns = lives->profile->samples.time_ns[sample];
	const uint64_t start_ns = time_ns - MIN(lives->profile->samples.period[sample], time_ns);
	const uint64_t end_ns = MIN(time_ns, range.end_ns);
	return (struct wait_span){ MIN(MAX(start_ns, range.start_ns), end_ns), end_ns };
}

/* The index of the life that has that TID at that time on the input's clock, or NO_ID. */
uint32_t lives_find(const struct lives *lives, uint32_t input, uint32_t tid, uint64_t time_ns);

/* The life of a wait or of a sample of CPU time; NO_ID for a thread that has no ID. */
static inline uint32_t lives_of_sample(const struct lives *lives, size_t sample)
{
	return lives->of_sample.data[sample];
}

/* The life of the thread that ended the wait, or NO_ID if that is not among them. */
uint32_t lives_waker_of(const struct lives *lives, size_t sample);
/* How many of the range's samples have a time up to that one. */
uint32_t lives_count_until(const struct lives *lives, struct sample_range range, uint64_t time_ns);
/* The sample of the wait that holds that moment, or NO_ID. */
uint32_t lives_wait_at(const struct lives *lives, const struct life *life, uint64_t time_ns);
/* The sample of CPU time that is nearest to a moment at which the thread ran, or NO_ID. */
uint32_t lives_run_near(const struct lives *lives, const struct life *life, uint64_t time_ns);
