/*
 * What each thread was doing over a range of time: a lane for each life. A lane's cells are worked
 * out when they are asked for, so that only those in sight cost anything.
 *
 * Times here count from the start of the thread's input, as in a filter.
 */
#pragma once

#include "report/model/filter.h"
#include "report/model/lives.h"

enum lane_state {
	LANE_RUNNING,
	LANE_RUNNABLE,
	LANE_UNINTERRUPTIBLE,
	LANE_LOCKED, /* in an interruptible sleep for a lock */
	LANE_ASLEEP, /* in any other, or stopped */
	LANE_STATE_COUNT,
};

/* Half-open. */
struct lane_span {
	uint64_t from_ns;
	uint64_t to_ns;
};

/* The times add up to the part of a span in which the thread lived. */
struct lane_cell {
	uint64_t time_ns[LANE_STATE_COUNT];
};

struct state_lane {
	uint32_t life;
	struct lane_cell sum; /* over the range */
};

struct state_lanes {
	struct lives lives;
	uint8_t *states; /* by sample: the enum lane_state of a wait */
	bool *input_has_states;
	struct lane_span range;
	VEC(struct state_lane) lanes; /* by falling time in any state but LANE_ASLEEP */
};

/* Starts without lanes. The profile is borrowed, and must have its lines if it is to get any. */
void state_lanes_init(struct state_lanes *lanes, const struct profile *profile);
void state_lanes_deinit(struct state_lanes *lanes);

/* Makes a lane for each thread that lived in the range and passes the filter's tests of threads. */
void state_lanes_choose(struct state_lanes *lanes, const struct filter *filter,
			struct lane_span range);
/* The index of the life's lane, or NO_ID. */
uint32_t state_lanes_find(const struct state_lanes *lanes, uint32_t life);
/* Likewise, but a life without a lane gets one at the end. */
uint32_t state_lanes_include(struct state_lanes *lanes, uint32_t life);

struct lane_cell state_lanes_cell(const struct state_lanes *lanes, uint32_t life,
				  struct lane_span span);
uint64_t lane_cell_lived_ns(const struct lane_cell *cell);
/*
 * The state that stands for a cell, or LANE_STATE_COUNT outside the life. Sleep hides little: a
 * thread that ran for a hundredth of the cell is running, unless it was held up for longer than it
 * ran and for a quarter of the cell.
 */
enum lane_state lane_cell_state(const struct lane_cell *cell);

/* The time that a wait took. For a sample of CPU time it is empty, at the sample's moment. */
struct lane_span state_lanes_span(const struct state_lanes *lanes, uint32_t sample);
/* The wait in that state (any for LANE_STATE_COUNT) that has most of the span, or NO_ID. */
uint32_t state_lanes_main_wait(const struct state_lanes *lanes, uint32_t life,
			       struct lane_span span, enum lane_state state);
/* The first wait that starts at or after that time, or the last that ends by it; or NO_ID. */
uint32_t state_lanes_next_wait(const struct state_lanes *lanes, uint32_t life, uint64_t time_ns,
			       bool backwards);

/* A moment of a life. */
struct lane_spot {
	uint32_t life;
	uint64_t time_ns;
	uint32_t sample; /* the wait or the sample of CPU time that is meant, or NO_ID */
};

/* The wait that names the waker: for one that follows a wake-up, the blocked one before it. */
uint32_t state_lanes_woken_wait(const struct state_lanes *lanes, uint32_t sample);
/*
 * Where the waker of such a wait leads: to the end of its own wait that overlapped most, or to the
 * moment of waking if it ran for nine tenths of the time. The life is NO_ID if it has none.
 */
struct lane_spot state_lanes_waker(const struct state_lanes *lanes, uint32_t sample);
