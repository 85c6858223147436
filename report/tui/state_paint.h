/* How the timeline draws the states of threads, and what it says of their waits. */
#pragma once

#include "report/model/state_lanes.h"
#include "report/tui/time_axis.h"

/* The time of the columns [first, end). */
struct lane_span state_paint_span(const struct time_axis *axis, size_t first, size_t end);
void state_paint_legend(struct pen *pen);
/* A lane's share of running, then its cells. `cursor` is a column, or SIZE_MAX. */
void state_paint_lane(struct pen *pen, const struct state_lanes *lanes,
		      const struct state_lane *lane, const struct time_axis *axis, size_t cursor);
/* Appends "60% on a lock, 40% running", the largest first, and as many more as fit. */
void state_paint_put_shares(struct buffer *out, const struct lane_cell *cell, int width);
/* Appends how long a wait was, what for and when; or where a sample of CPU time ran. */
void state_paint_put_sample(struct buffer *out, const struct state_lanes *lanes,
			    const struct time_axis *axis, uint32_t sample);
/* Appends who ended the wait and where that thread was, or why it has no waker to go to. */
void state_paint_put_waker(struct buffer *out, const struct state_lanes *lanes, uint32_t sample,
			   bool has_lane);
