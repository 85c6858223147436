#include "report/tui/time_axis.h"

#include "libcommon/base/clock.h"
#include "report/model/time_range.h"
#include "report/tui/zooms.h"

enum {
	TICK_SPACING = 10,
	MOMENT_DECIMALS = 6,
};

/* Rounds up to two significant digits, so that a range can be typed again as --time. */
static uint64_t round_up(uint64_t value)
{
	uint64_t unit = 1;
	while (value / unit >= 100)
		unit *= 10;
	return (value / unit + (value % unit != 0)) * unit;
}

void time_axis_fit(struct time_axis *axis, const struct profile *profile,
		   const struct filter *filter, int width)
{
	uint64_t from_ns = UINT64_MAX, to_ns = 0;
	vec_for_each(input, &profile->inputs) {
		uint64_t first_ns, end_ns;
		filter_time_range(filter, input, &first_ns, &end_ns);
		from_ns = MIN(from_ns, first_ns - MIN(first_ns, input->start_ns));
		to_ns = MAX(to_ns, MIN(end_ns - 1, input->end_ns) - input->start_ns + 1);
	}
	from_ns = MIN(from_ns, (uint64_t)INT64_MAX / 2);
	const uint64_t span_ns =
		to_ns > from_ns ? MIN(to_ns - from_ns, (uint64_t)INT64_MAX / 2) : 1;
	const uint64_t room = (uint64_t)MAX(width - AXIS_FIRST_X - 1, 1);
	axis->profile = profile;
	axis->from_ns = from_ns;
	axis->to_ns = from_ns + span_ns;
	axis->column_ns = round_up((span_ns + room - 1) / room);
	axis->columns = (span_ns + axis->column_ns - 1) / axis->column_ns;
}

size_t time_axis_column(const struct time_axis *axis, uint64_t time_ns)
{
	return MIN((time_ns - MIN(axis->from_ns, time_ns)) / axis->column_ns, axis->columns - 1);
}

/* As many as tell one column from the next, and at least those of a log's line. */
static int column_decimals(const struct time_axis *axis)
{
	int decimals = 3;
	for (uint64_t unit_ns = NS_PER_MS; unit_ns > axis->column_ns; unit_ns /= 10)
		decimals++;
	return decimals;
}

/* Returns the unit that has to follow. */
static const char *put_time(struct buffer *out, const struct time_axis *axis, uint64_t time_ns,
			    int clock_decimals)
{
	if (axis->shows_clock &&
	    time_range_put_clock(out, axis->profile, axis->input, time_ns, clock_decimals))
		return "";
	zooms_put_seconds(out, time_ns);
	return "s";
}

void time_axis_draw(const struct time_axis *axis, struct pen *pen)
{
	AUTO_BUFFER struct buffer label = { 0 };
	for (size_t column = 0; column < axis->columns; column += TICK_SPACING) {
		label.len = 0;
		const char *unit =
			put_time(&label, axis, time_axis_time(axis, column), column_decimals(axis));
		const int x = AXIS_FIRST_X + (int)column;
		if (x <= pen->x || x + (int)(label.len + strlen(unit)) + 1 > pen->end)
			continue;
		pen->x = x;
		pen_printf(pen, STYLE_DIM, "%s%s%s", canvas_glyph(pen->canvas, "▏", "|"),
			   buffer_text(&label), unit);
	}
}

void time_axis_put_range(struct buffer *out, const struct time_axis *axis, size_t first, size_t end)
{
	put_time(out, axis, time_axis_time(axis, first), column_decimals(axis));
	buffer_put_text(out, " to ");
	const char *unit = put_time(out, axis, time_axis_time(axis, end), column_decimals(axis));
	buffer_printf(out, "%s%s", *unit ? " " : "", unit);
}

void time_axis_put_moment(struct buffer *out, const struct time_axis *axis, uint64_t time_ns)
{
	const char *unit = put_time(out, axis, time_ns - time_ns % 1000, MOMENT_DECIMALS);
	buffer_printf(out, "%s%s", *unit ? " " : "", unit);
}
