/*
 * The selected waits, added up by the place where they happen, and within a place by the calls that
 * lead there. Time spent waiting for a CPU has a row for each thread name, wherever it was.
 *
 * Most waiting is of threads that have nothing to do, so that is kept apart. A path is idle if it
 * is an interruptible sleep, not for a lock, and one of these holds: it is a kernel thread's; it is
 * for a child or a signal; it mostly ends by a timer or not at all; or it takes nine tenths of the
 * lives of its threads, and is known not to be for a lock.
 */
#pragma once

#include "report/model/lives.h"
#include "report/model/places.h"
#include "report/model/selection.h"

struct wait_sum {
	uint64_t time_ns;
	uint64_t count;
	uint64_t longest_ns;
	uint64_t estimated_ns; /* of the time, that with borrowed stacks */
	uint32_t longest_sample;
};

struct wait_path {
	uint32_t stack; /* of its longest wait */
	struct wait_sum sum;
	struct sample_range samples; /* among wait_table.samples, in the profile's order */
};

struct wait_row {
	str_id comm;
	enum wait_state state;
	struct place_in_code place; /* of the first path; without names for a runnable state */
	str_id lock_name;
	uint64_t lock_addr;  /* of the longest wait, or 0 */
	bool has_many_locks; /* that have no name */
	bool is_idle;
	uint32_t threads;
	struct wait_sum sum;
	uint32_t first_path; /* by falling time */
	uint32_t path_count;
};

struct wait_table {
	const struct selection *selection;
	struct lives lives;
	VEC(struct wait_span) ranges; /* the selected time, by input */
	VEC(struct wait_row) rows;    /* by falling time, the idle ones last */
	VEC(struct wait_path) paths;
	u32_vec samples;
	u32_vec longest; /* the samples of the longest single waits that are not idle, longest first
			  */
	uint64_t runnable_ns;
	uint64_t blocked_ns; /* without the idle time */
	uint64_t idle_ns;
	uint32_t threads;
	struct place_cache places;
};

/*
 * The selection is borrowed, and is of the event of waits. Its code filters keep the waits that
 * have such a frame anywhere.
 */
void wait_table_init(struct wait_table *table, const struct selection *selection);
/* After the selection has changed. Quicker than making a new table. */
void wait_table_refill(struct wait_table *table);
void wait_table_deinit(struct wait_table *table);

static inline struct place_in_code wait_table_place(struct wait_table *table, uint32_t stack)
{
	return place_cache_find(&table->places, table->lives.profile, stack);
}

/* The selected time, on the clock of the sample's input. */
static inline struct wait_span wait_table_range(const struct wait_table *table, uint32_t sample)
{
	const struct profile *profile = table->lives.profile;
	return table->ranges.data[profile->threads.data[profile->samples.thread[sample]].input];
}

/* The wait of a selected sample, cut to that time. */
static inline struct wait wait_table_read(const struct wait_table *table, uint32_t sample)
{
	return lives_read_part(&table->lives, sample, wait_table_range(table, sample));
}
