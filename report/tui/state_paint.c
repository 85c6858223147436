#include "report/tui/state_paint.h"

#include "libcommon/base/text.h"
#include "report/model/wait_lines.h"

#include <inttypes.h>

enum {
	MAX_PATH_FRAMES = 12
};

static const struct {
	const char *name;
	const char *glyph;
	const char *ascii;
	enum style style;
} looks[LANE_STATE_COUNT] = {
	[LANE_RUNNING] = { "running", "▁▄█", ":#", STYLE_USER },
	[LANE_RUNNABLE] = { "runnable", "▒", "+", STYLE_KERNEL },
	[LANE_UNINTERRUPTIBLE] = { "uninterruptible", "D", "D", STYLE_HOT },
	[LANE_LOCKED] = { "on a lock", "=", "=", STYLE_MODULE },
	[LANE_ASLEEP] = { "asleep", "·", ".", STYLE_DIM },
};

struct lane_span state_paint_span(const struct time_axis *axis, size_t first, size_t end)
{
	return (struct lane_span){ time_axis_time(axis, first),
				   MIN(time_axis_time(axis, end), axis->to_ns) };
}

void state_paint_legend(struct pen *pen)
{
	for (enum lane_state state = 0; state < LANE_STATE_COUNT; state++) {
		pen_text(pen, looks[state].style,
			 canvas_glyph(pen->canvas, looks[state].glyph, looks[state].ascii));
		pen_printf(pen, STYLE_DIM, " %s  ", looks[state].name);
	}
}

/* A full bar looks blank when reversed, so the cursor's cell is always a plain character. */
static void draw_cell(struct pen *pen, const struct lane_cell *cell, uint64_t cell_ns,
		      bool is_cursor)
{
	static const char *const bars[] = { "▁", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const enum lane_state state = lane_cell_state(cell);
	const int eighths =
		(int)(cost_percent(cell->time_ns[LANE_RUNNING], cell_ns) / 100 * 8 + 0.5);
	const bool is_plain = is_cursor || !pen->canvas->utf8;
	if (state == LANE_STATE_COUNT)
		pen->x++;
	else if (state == LANE_RUNNING)
		pen_text(pen, looks[state].style,
			 !is_plain	? bars[eighths]
			 : eighths >= 4 ? "#"
					: ":");
	else
		pen_text(pen, looks[state].style,
			 is_plain ? looks[state].ascii : looks[state].glyph);
	if (is_cursor)
		canvas_select(pen->canvas, pen->y, pen->x - 1, pen->x);
}

void state_paint_lane(struct pen *pen, const struct state_lanes *lanes,
		      const struct state_lane *lane, const struct time_axis *axis, size_t cursor)
{
	paint_percent(pen, (struct cost){ lane->sum.time_ns[LANE_RUNNING], 1 },
		      axis->to_ns - axis->from_ns);
	pen->x = AXIS_FIRST_X;
	for (size_t column = 0; column < axis->columns; column++) {
		const struct lane_span span = state_paint_span(axis, column, column + 1);
		const struct lane_cell cell = state_lanes_cell(lanes, lane->life, span);
		draw_cell(pen, &cell, span.to_ns - span.from_ns, column == cursor);
	}
}

void state_paint_put_shares(struct buffer *out, const struct lane_cell *cell, int width)
{
	const size_t start = out->len;
	const uint64_t lived_ns = lane_cell_lived_ns(cell);
	struct lane_cell rest = *cell;
	if (!lived_ns)
		buffer_put_text(out, "outside the thread's life");
	for (const char *comma = ""; lane_cell_lived_ns(&rest); comma = ", ") {
		enum lane_state most = 0;
		for (enum lane_state state = 0; state < LANE_STATE_COUNT; state++)
			most = rest.time_ns[state] > rest.time_ns[most] ? state : most;
		const size_t before = out->len;
		const double percent = cost_percent(rest.time_ns[most], lived_ns);
		buffer_printf(out, "%s%s%.0f%% %s", comma, percent < 1 ? "<" : "",
			      MAX(percent, 1.0), looks[most].name);
		rest.time_ns[most] = 0;
		if (*comma && (int)(out->len - start) > width) {
			out->len = before;
			return;
		}
	}
}

void state_paint_put_sample(struct buffer *out, const struct state_lanes *lanes,
			    const struct time_axis *axis, uint32_t sample)
{
	const struct profile *profile = lanes->lives.profile;
	if (profile->samples.event[sample] != lanes->lives.wait_event) {
		buffer_put_text(out, "running in ");
		places_put_path(out, profile, profile->samples.stack[sample], MAX_PATH_FRAMES);
		return;
	}
	const struct wait wait = lives_read_wait(&lanes->lives, sample);
	buffer_printf(out, "%s ", text_duration(wait.end_ns - wait.start_ns).text);
	wait_lines_put_wait(out, &lanes->lives, sample);
	buffer_put_text(out, "; from ");
	time_axis_put_moment(out, axis, state_lanes_span(lanes, sample).from_ns);
	if (wait.count > 1)
		buffer_printf(out, "; %" PRIu64 " short waits merged", wait.count);
	else if (wait.is_estimate)
		buffer_put_text(out, "; its stack is estimated");
}

static const char *why_no_thread(const struct profile *profile, uint32_t sample,
				 const struct wait *wait)
{
	static const char *const interrupts[INTERRUPT_KIND_COUNT] = {
		[INTERRUPT_TIMER] = "A timer ended this wait, so the chain ends here.",
		[INTERRUPT_DISK] = "A disk interrupt ended this wait, so the chain ends here.",
		[INTERRUPT_NETWORK] =
			"A network interrupt ended this wait, so the chain ends here.",
	};
	const uint32_t input = profile->threads.data[profile->samples.thread[sample]].input;
	if (wait->interrupt)
		return interrupts[wait->interrupt]
			       ?: "An interrupt ended this wait, so the chain ends here.";
	if (wait->state == WAIT_PREEMPTED)
		return "It was preempted and waited only for a CPU, so nothing woke it.";
	return wait->end_ns >= profile->inputs.data[input].end_ns
		       ? "This wait had not ended when the recording did."
		       : "What ended this wait was not seen.";
}

void state_paint_put_waker(struct buffer *out, const struct state_lanes *lanes, uint32_t sample,
			   bool has_lane)
{
	const struct profile *profile = lanes->lives.profile;
	const struct wait wait = lives_read_wait(&lanes->lives, sample);
	if (wait.interrupt || !wait.waker_tid) {
		buffer_put_text(out, why_no_thread(profile, sample, &wait));
		return;
	}
	buffer_printf(out, "Woken by %s %u%s",
		      wait.waker_comm ? profile_text(profile, wait.waker_comm) : "thread",
		      wait.waker_tid, has_lane ? "" : ", which was not recorded,");
	if (wait.waker_stack == NO_ID) {
		buffer_put_text(out, " at an unknown place.");
		return;
	}
	buffer_put_text(out, " in ");
	places_put_path(out, profile, wait.waker_stack, MAX_PATH_FRAMES);
}
