/*
 * Time from left to right, in lanes: each thread's states, or the samples of each CPU, thread,
 * process or command. A range chosen here filters every view.
 */
#include "libcommon/base/text.h"
#include "report/tui/activity_paint.h"
#include "report/tui/state_paint.h"
#include "report/tui/view.h"

enum {
	WAIT_ROWS = 2, /* below the detail line */
	DETAIL_MARGIN = 6,
};

enum lane_mode {
	MODE_STATES,
	MODE_CPU,
	MODE_TID,
	MODE_PID,
	MODE_COMM,
	MODE_COUNT,
};

static const char *const lane_keys[MODE_COUNT] = { "tid", "cpu", "tid", "pid", "comm" };

/* Where Esc returns to after a leap. */
struct departure {
	enum view_id view;
	struct lane_spot spot;
	size_t zoom_steps; /* later zooms are undone first */
};

struct timeline {
	enum lane_mode mode;
	int width; /* that the axis was made for */
	struct time_axis axis;
	struct activity_paint samples;
	struct state_lanes states;
	struct list lanes;
	size_t column;
	size_t mark;
	/* The cursor among the states, more exactly than lane and column can say. */
	struct lane_spot spot;
	VEC(struct departure) trail;
	bool has_states; /* they are made on first use, and outlast the zooms */
	bool has_spot;
	bool has_leapt; /* to that spot, whose sample holds until the cursor moves */
	bool marked;
	bool dragging;
};

static const struct sort_key *lane_key(const struct timeline *view)
{
	return sort_keys_of(lane_keys[view->mode]).keys[0];
}

static size_t lane_count(const struct timeline *view)
{
	return view->mode == MODE_STATES ? view->states.lanes.len
					 : view->samples.activity.lanes.len;
}

static struct place lane_place(const struct timeline *view, size_t lane)
{
	if (view->mode != MODE_STATES)
		return view->samples.activity.lanes.data[lane].place;
	const uint32_t life = view->states.lanes.data[lane].life;
	return (struct place){ .thread = view->states.lives.all.data[life].thread };
}

static int heading_rows(const struct timeline *view)
{
	return 1 + (view->mode == MODE_STATES ? 1 : ACTIVITY_SUM_ROWS);
}

static struct lane_span cursor_span(const struct timeline *view)
{
	return state_paint_span(&view->axis, view->column, view->column + 1);
}

/* With the wait that the cell shows, else its longest, else where the thread ran. */
static struct lane_spot cursor_spot(const struct timeline *view)
{
	const struct state_lanes *states = &view->states;
	const struct profile *profile = states->lives.profile;
	const struct lane_span span = cursor_span(view);
	struct lane_spot spot = view->spot;
	if (!view->has_leapt) {
		spot.life = states->lanes.data[view->lanes.cursor].life;
		spot.time_ns = span.from_ns + (span.to_ns - span.from_ns) / 2;
		const struct lane_cell cell = state_lanes_cell(states, spot.life, span);
		const enum lane_state state = lane_cell_state(&cell);
		spot.sample = state_lanes_main_wait(
			states, spot.life, span, state == LANE_RUNNING ? LANE_STATE_COUNT : state);
		if (state == LANE_STATE_COUNT)
			return spot;
	}
	const struct life *life = &states->lives.all.data[spot.life];
	const uint64_t start_ns =
		profile->inputs.data[profile->threads.data[life->thread].input].start_ns;
	if (spot.sample == NO_ID)
		spot.sample = lives_run_near(&states->lives, life, start_ns + spot.time_ns);
	return spot;
}

/* A thread that the zooms leave out gets a lane until they next change. */
static void leap(struct timeline *view, struct lane_spot spot)
{
	view->spot = spot;
	view->has_spot = view->has_leapt = true;
	view->marked = false;
	view->column = time_axis_column(&view->axis, spot.time_ns);
	list_leap(&view->lanes, state_lanes_include(&view->states, spot.life));
}

/* To the last moment of it that is in sight. */
static void leap_to_sample(struct timeline *view, uint32_t life, uint32_t sample)
{
	const struct lane_span span = state_lanes_span(&view->states, sample);
	const uint64_t end_ns = MIN(span.to_ns, view->axis.to_ns);
	leap(view, (struct lane_spot){ life, end_ns - (end_ns > span.from_ns), sample });
}

static void remember_spot(struct timeline *view)
{
	view->has_spot = view->mode == MODE_STATES && lane_count(view);
	if (view->has_spot)
		view->spot = cursor_spot(view);
}

/* The cursor keeps its thread and its moment, as far as they are still there. */
static void choose_state_lanes(struct browser *browser, struct timeline *view)
{
	const struct time_axis *axis = &view->axis;
	if (!view->has_states) {
		browser_need_lines(browser);
		state_lanes_init(&view->states, browser->profile);
		view->has_states = true;
	}
	state_lanes_choose(&view->states, &browser->selection->filter,
			   state_paint_span(axis, 0, axis->columns));
	const uint32_t lane =
		view->has_spot ? state_lanes_find(&view->states, view->spot.life) : NO_ID;
	const bool in_range = view->has_spot && view->spot.time_ns >= axis->from_ns &&
			      view->spot.time_ns < axis->to_ns;
	list_leap(&view->lanes, lane == NO_ID ? 0 : lane);
	view->column = in_range ? time_axis_column(axis, view->spot.time_ns) : 0;
	view->has_leapt &= in_range && lane != NO_ID;
}

static void measure(struct browser *browser, struct timeline *view, int width)
{
	time_axis_fit(&view->axis, browser->profile, &browser->selection->filter, width);
	view->width = width;
	activity_paint_deinit(&view->samples);
	if (view->mode == MODE_STATES)
		choose_state_lanes(browser, view);
	else
		activity_paint_init(&view->samples, browser->selection, lane_key(view),
				    &view->axis);
	view->column = MIN(view->column, view->axis.columns - 1);
	view->lanes.cursor = MIN(view->lanes.cursor, MAX(lane_count(view), 1) - 1);
	view->marked = view->dragging = false;
}

/* That mode, or the next that the recording has. */
static enum lane_mode usable_mode(const struct browser *browser, enum lane_mode mode)
{
	const struct profile_samples *samples = &browser->profile->samples;
	mode += mode == MODE_STATES && !browser->has_states;
	return mode + (mode == MODE_CPU && samples->len && samples->cpu[0] == PROFILE_NO_CPU);
}

static void switch_mode(struct browser *browser, struct timeline *view, enum lane_mode mode)
{
	remember_spot(view);
	view->mode = usable_mode(browser, mode);
	view->lanes = (struct list){ 0 };
	view->trail.len = 0;
	view->has_leapt = false;
	const size_t column = view->column;
	measure(browser, view, view->width);
	view->column = column;
}

static void load(struct browser *browser, void *state)
{
	struct timeline *view = state;
	const struct filter *filter = &browser->selection->filter;
	view->mode = usable_mode(browser, view->mode);
	measure(browser, view, browser->screen.width);
	if (view->mode == MODE_STATES &&
	    (filter_picks_code(filter) || filter->wheres.len || filter->cpus.len))
		browser_say(browser,
			    "States follow only the thread and time filters. s shows samples.");
}

static void unload(void *state)
{
	struct timeline *view = state;
	remember_spot(view);
	activity_paint_deinit(&view->samples);
}

static void deinit(void *state)
{
	struct timeline *view = state;
	state_lanes_deinit(&view->states);
	vec_deinit(&view->trail);
}

static void renew(struct browser *browser, void *state, const struct profile *old)
{
	(void)browser;
	(void)old;
	struct timeline *view = state;
	state_lanes_deinit(&view->states);
	view->states = (struct state_lanes){ 0 };
	view->has_states = view->has_spot = view->has_leapt = false;
	view->trail.len = 0;
}

static void chosen_columns(const struct timeline *view, size_t *ret_first, size_t *ret_end)
{
	const size_t mark = view->marked ? view->mark : view->column;
	*ret_first = MIN(mark, view->column);
	*ret_end = MAX(mark, view->column) + 1;
}

static void draw_detail(const struct timeline *view, struct canvas *canvas)
{
	const struct profile *profile = view->axis.profile;
	AUTO_BUFFER struct buffer range = { 0 }, facts = { 0 };
	size_t first, end;
	chosen_columns(view, &first, &end);
	time_axis_put_range(&range, &view->axis, first, end);
	if (view->marked) {
		buffer_put_text(&facts, "Enter filters every view to this range");
	} else if (view->mode == MODE_STATES) {
		const struct lane_cell cell =
			state_lanes_cell(&view->states, cursor_spot(view).life, cursor_span(view));
		state_paint_put_shares(&facts, &cell,
				       canvas->width - DETAIL_MARGIN - (int)range.len);
	} else {
		const uint32_t function =
			activity_paint_hottest(&view->samples, view->lanes.cursor, view->column);
		if (function != NO_ID)
			buffer_printf(
				&facts, "hottest here: %s",
				profile_text(profile, profile->functions.data[function].name));
	}
	paint_detail(canvas, buffer_text(&range), buffer_text(&facts));
}

/* Underlines the wait under the cursor in row y, and describes it in the last rows. */
static void draw_wait(const struct timeline *view, struct canvas *canvas, int y)
{
	const uint32_t sample = cursor_spot(view).sample;
	if (sample == NO_ID || view->marked)
		return;
	const struct lane_span span = state_lanes_span(&view->states, sample);
	struct pen pen =
		pen_at(canvas, AXIS_FIRST_X + (int)time_axis_column(&view->axis, span.from_ns), y);
	if (span.to_ns > span.from_ns)
		pen_fill(&pen, STYLE_DIM, canvas_glyph(canvas, "▔", "~"),
			 AXIS_FIRST_X + (int)time_axis_column(&view->axis, span.to_ns - 1) + 1);
	AUTO_BUFFER struct buffer words = { 0 };
	state_paint_put_sample(&words, &view->states, &view->axis, sample);
	CLEANUP(textpane_deinit) struct textpane pane = { 0 };
	text_put_safe(&pane.text, buffer_text(&words));
	textpane_wrap(&pane, canvas, canvas->width - 3);
	struct canvas rows = canvas_rows(canvas, canvas->height - WAIT_ROWS, WAIT_ROWS);
	textpane_draw(&pane, &rows, 2, "");
}

static void draw_heading(const struct timeline *view, struct canvas *canvas, size_t first,
			 size_t end)
{
	const bool of_states = view->mode == MODE_STATES;
	struct pen pen = pen_at(canvas, 1, of_states);
	pen_printf(&pen, STYLE_BOLD, "%-*s%*s", AXIS_LABEL_WIDTH - 1, lane_key(view)->heading,
		   PERCENT_WIDTH,
		   of_states				   ? "Ran"
		   : view->samples.busy.filter.symbols.len ? "Total"
							   : "Share");
	time_axis_draw(&view->axis, &pen);
	canvas_select(canvas, pen.y, AXIS_FIRST_X + (int)first, AXIS_FIRST_X + (int)end);
	if (!of_states) {
		activity_paint_sum(&view->samples, canvas, first, view->marked ? end : first);
		return;
	}
	pen = pen_at(canvas, 1, 0);
	state_paint_legend(&pen);
	AUTO_FREE char *place = xasprintf("%zu/%zu ", view->lanes.cursor + 1, lane_count(view));
	if (!canvas->on_paper && pen.end - pen.x >= (int)strlen(place))
		pen_right(&pen, STYLE_DIM, place);
}

/* Shortening leaves an ID whole, which it would take for a folder in 12:kworker/0:1. */
static void draw_label(const struct timeline *view, struct pen *pen, size_t lane)
{
	AUTO_BUFFER struct buffer label = { 0 };
	sort_key_put(&label, lane_key(view), view->axis.profile, lane_place(view, lane));
	const char *text = buffer_text(&label);
	const int digits = (int)strspn(text, "0123456789");
	const int id = view->mode != MODE_COMM && text[digits] == ':' ? digits + 1 : 0;
	pen_printf(pen, STYLE_PLAIN, "%.*s", id, text);
	pen_name(pen, STYLE_PLAIN, text + id, AXIS_LABEL_WIDTH - 1 - id);
	pen->x = AXIS_LABEL_WIDTH;
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct timeline *view = state;
	if (canvas->width != view->width) {
		remember_spot(view);
		measure(browser, view, canvas->width);
	}
	if (!lane_count(view)) {
		paint_empty(canvas, browser->selection);
		return;
	}
	view->axis.input =
		browser->profile->threads.data[lane_place(view, view->lanes.cursor).thread].input;
	const bool tells_wait = view->mode == MODE_STATES && !canvas->on_paper;
	struct canvas top = canvas_rows(canvas, 0, canvas->height - (tells_wait ? WAIT_ROWS : 0));
	size_t first, end;
	chosen_columns(view, &first, &end);
	draw_heading(view, &top, first, end);
	const int y = heading_rows(view);
	const size_t end_lane =
		list_fit(&view->lanes, lane_count(view), top.height - y - 1 - tells_wait);
	for (size_t i = view->lanes.top; i < end_lane; i++) {
		struct pen pen = pen_at(&top, 1, y + (int)(i - view->lanes.top));
		const bool is_current = i == view->lanes.cursor;
		draw_label(view, &pen, i);
		if (view->mode == MODE_STATES)
			state_paint_lane(&pen, &view->states, &view->states.lanes.data[i],
					 &view->axis,
					 is_current && tells_wait ? view->column : SIZE_MAX);
		else
			activity_paint_lane(&view->samples, &pen, i, first,
					    view->marked ? end : first);
		if (is_current)
			canvas_select(&top, pen.y, 0, AXIS_FIRST_X - 1);
	}
	/* A full bar looks blank when reversed, so the cursor is a mark of its own. */
	struct pen pen =
		pen_at(&top, AXIS_FIRST_X + (int)first, y + (int)(end_lane - view->lanes.top));
	if (tells_wait)
		draw_wait(view, canvas, pen.y);
	if (!canvas->on_paper)
		pen_fill(&pen, STYLE_HOT, canvas_glyph(canvas, "▲", "^"), AXIS_FIRST_X + (int)end);
	draw_detail(view, &top);
}

static void zoom_to_range(struct browser *browser, struct timeline *view)
{
	size_t first, end;
	chosen_columns(view, &first, &end);
	const uint64_t end_ns = time_axis_time(&view->axis, end);
	const bool has_limit = browser->zooms.filter.to_ns;
	struct filter *filter = zooms_begin(&browser->zooms, ZOOM_TIME);
	filter->from_ns = time_axis_time(&view->axis, first);
	filter->to_ns = has_limit ? MIN(end_ns, view->axis.to_ns) : end_ns;
	view->column = view->mode == MODE_STATES ? view->column : 0;
}

static void depart(const struct browser *browser, struct timeline *view, enum view_id from,
		   struct lane_spot spot)
{
	vec_push(&view->trail, (struct departure){ from, spot, browser->zooms.steps.len });
}

static bool come_back(struct browser *browser, struct timeline *view)
{
	const struct departure *last =
		view->trail.len ? &view->trail.data[view->trail.len - 1] : NULL;
	if (!last || browser->zooms.steps.len > last->zoom_steps)
		return false;
	view->trail.len--;
	if (last->view == VIEW_TIMELINE)
		leap(view, last->spot);
	browser_show(browser, last->view);
	return true;
}

void view_timeline_open(struct browser *browser, uint32_t sample)
{
	const struct profile *profile = browser->profile;
	const enum view_id from = browser->view;
	browser_show(browser, VIEW_TIMELINE);
	struct timeline *view = browser_view_state(browser);
	switch_mode(browser, view, browser->has_states ? MODE_STATES : MODE_TID);
	depart(browser, view, from, (struct lane_spot){ 0 });
	if (view->mode == MODE_STATES) {
		const uint32_t life = lives_of_sample(&view->states.lives, sample);
		if (life != NO_ID)
			leap_to_sample(view, life, sample);
		return;
	}
	const struct place place = { .thread = profile->samples.thread[sample] };
	const uint32_t input = profile->threads.data[place.thread].input;
	view->column = time_axis_column(&view->axis, profile->samples.time_ns[sample] -
							     profile->inputs.data[input].start_ns);
	for (size_t i = 0; i < lane_count(view); i++)
		if (sort_key_equal(lane_key(view), profile, place, lane_place(view, i)))
			list_leap(&view->lanes, i);
}

static bool is_wait(const struct browser *browser, uint32_t sample)
{
	return sample != NO_ID && browser->profile->samples.event[sample] == browser->wait_event;
}

static void follow_waker(struct browser *browser, struct timeline *view)
{
	const struct lane_spot here = cursor_spot(view);
	if (!is_wait(browser, here.sample)) {
		browser_say(browser, "The thread is not waiting here. [ and ] go to its waits.");
		return;
	}
	const uint32_t wait = state_lanes_woken_wait(&view->states, here.sample);
	const struct lane_spot there = state_lanes_waker(&view->states, wait);
	AUTO_BUFFER struct buffer words = { 0 };
	if (there.life != NO_ID) {
		depart(browser, view, VIEW_TIMELINE, here);
		leap(view, there);
		if (there.time_ns < view->axis.from_ns || there.time_ns >= view->axis.to_ns)
			buffer_put_text(&words, "Outside this range: ");
	}
	state_paint_put_waker(&words, &view->states, wait, there.life != NO_ID);
	browser_say(browser, "%s", buffer_text(&words));
}

/* To the lane's longest wait, or to the next or the previous. */
static void seek_wait(struct browser *browser, struct timeline *view, enum action action)
{
	const struct state_lanes *states = &view->states;
	const struct lane_spot here = cursor_spot(view);
	const struct lane_span from = is_wait(browser, here.sample)
					      ? state_lanes_span(states, here.sample)
					      : (struct lane_span){ here.time_ns, here.time_ns };
	const bool backwards = action == ACTION_PREVIOUS_SAMPLED;
	const uint32_t sample =
		action == ACTION_HOTTEST
			? state_lanes_main_wait(states, here.life, states->range, LANE_STATE_COUNT)
			: state_lanes_next_wait(states, here.life,
						backwards ? from.from_ns : from.to_ns, backwards);
	const struct lane_span to =
		sample == NO_ID ? (struct lane_span){ 0 } : state_lanes_span(states, sample);
	if (to.to_ns > states->range.from_ns && to.from_ns < states->range.to_ns)
		leap_to_sample(view, here.life, sample);
	else
		browser_say(browser, "The thread has no such wait in this range.");
}

static void act_on_waits(struct browser *browser, struct timeline *view, enum action action)
{
	if (!browser->has_states)
		browser_say(browser,
			    "This recording has no states or wakers; krec --off-cpu records them.");
	else if (view->mode != MODE_STATES)
		browser_say(browser, "Waits are in the lanes of states; s leads there.");
	else if (action == ACTION_WAKER)
		follow_waker(browser, view);
	else
		seek_wait(browser, view, action);
}

static void toggle_clock(struct browser *browser, struct timeline *view)
{
	if (view->axis.shows_clock || browser->profile->inputs.data[view->axis.input].start_unix_ns)
		view->axis.shows_clock ^= true;
	else
		browser_say(browser, "This recording does not have the time of day.");
}

static bool move(struct timeline *view, enum action action)
{
	const size_t last = view->axis.columns - 1;
	if (action == ACTION_LEFT)
		view->column -= view->column > 0;
	else if (action == ACTION_RIGHT)
		view->column += view->column < last;
	else if (action == ACTION_FIRST || action == ACTION_LAST)
		view->column = action == ACTION_FIRST ? 0 : last;
	else if (!list_move(&view->lanes, lane_count(view), action))
		return false;
	view->has_leapt = false;
	return true;
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct timeline *view = state;
	const enum action action = command.action;
	if (action == ACTION_BACK && !view->marked)
		return come_back(browser, view);
	if (action == ACTION_FLIP)
		switch_mode(browser, view, (view->mode + 1) % MODE_COUNT);
	else if (!lane_count(view))
		return false;
	else if (action == ACTION_HOTTEST && view->mode != MODE_STATES)
		view->column = activity_paint_busiest_column(&view->samples, view->lanes.cursor);
	else if (action == ACTION_WAKER || action == ACTION_HOTTEST ||
		 action == ACTION_NEXT_SAMPLED || action == ACTION_PREVIOUS_SAMPLED)
		act_on_waits(browser, view, action);
	else if (action == ACTION_CLOCK)
		toggle_clock(browser, view);
	else if (action == ACTION_ENTER)
		zoom_to_range(browser, view);
	else if (action == ACTION_MARK || action == ACTION_BACK) {
		view->marked ^= true;
		view->mark = view->column;
	} else
		return move(view, action);
	return true;
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct timeline *view = state;
	const size_t column = MIN((size_t)MAX(input.x - AXIS_FIRST_X, 0), view->axis.columns - 1);
	if (input.key == PRESS_MOUSE) {
		list_click(&view->lanes, lane_count(view), input.y - heading_rows(view));
		view->dragging = input.x >= AXIS_FIRST_X && lane_count(view);
		view->column = view->dragging ? column : view->column;
		view->has_leapt = false;
		return;
	}
	if (view->dragging && column != view->column) {
		view->marked = true;
		view->mark = column;
		zoom_to_range(browser, view);
	}
	view->dragging = false;
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	const struct timeline *view = state;
	if (!lane_count(view))
		return;
	ret->place_key = lane_keys[view->mode];
	ret->place = lane_place(view, view->lanes.cursor);
	if (view->mode != MODE_STATES)
		focus_on_function(
			ret, browser->profile,
			activity_paint_hottest(&view->samples, view->lanes.cursor, view->column),
			NULL);
	else if (cursor_spot(view).sample != NO_ID)
		focus_on_sample(ret, browser->profile, cursor_spot(view).sample);
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return lane_count(state) + (size_t)heading_rows(state);
}

const struct view view_timeline = {
	.title = "Timeline",
	.state_size = sizeof(struct timeline),
	.fills_width = true,
	.load = load,
	.unload = unload,
	.renew = renew,
	.deinit = deinit,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.rows = rows,
};
