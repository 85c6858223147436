/* The timeline's columns, and the words for their times. Those count from each input's start. */
#pragma once

#include "report/model/filter.h"
#include "report/tui/paint.h"

enum {
	AXIS_LABEL_WIDTH = 16,
	AXIS_FIRST_X = AXIS_LABEL_WIDTH + PERCENT_WIDTH + 2,
};

struct time_axis {
	const struct profile *profile;
	uint64_t from_ns;
	uint64_t to_ns; /* the last column may reach past this */
	uint64_t column_ns;
	size_t columns; /* at least one */
	bool shows_clock;
	uint32_t input; /* whose time of day that is */
};

/* Spreads the filter's range over a screen of that width. */
void time_axis_fit(struct time_axis *axis, const struct profile *profile,
		   const struct filter *filter, int width);
/* The column that holds the time, or is nearest to it. */
size_t time_axis_column(const struct time_axis *axis, uint64_t time_ns);
/* Draws the ticks to the right of the pen. */
void time_axis_draw(const struct time_axis *axis, struct pen *pen);
/* Appends "0.5 to 0.52 s", or the same as times of day, for the columns [first, end). */
void time_axis_put_range(struct buffer *out, const struct time_axis *axis, size_t first,
			 size_t end);
/* Appends a moment to the microsecond, in the same way. */
void time_axis_put_moment(struct buffer *out, const struct time_axis *axis, uint64_t time_ns);

static inline uint64_t time_axis_time(const struct time_axis *axis, size_t column)
{
	return axis->from_ns + column * axis->column_ns;
}
