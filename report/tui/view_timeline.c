/* Activity over time, in a lane for each CPU or thread. A range chosen here filters every view. */
#include "report/model/activity.h"
#include "report/tui/view.h"

enum {
	LABEL_WIDTH = 16,
	GRAPH_COLUMN = LABEL_WIDTH + PERCENT_WIDTH + 2,
	SUM_ROWS = 3,
	HEADING_ROWS = 1 + SUM_ROWS, /* the axis, and the sum of all lanes */
	TICK_SPACING = 10,
};

static const char *const lane_keys[] = { "cpu", "tid", "pid", "comm" };

struct timeline {
	size_t lane_key;
	/* The browser's, borrowed but for sample_bits, which leave out all that is not drawn. */
	struct selection busy;
	bool hides_idle;
	struct activity activity;
	int width; /* that the activity was made for; 0 if there is none */
	struct list lanes;
	size_t column;
	bool marked;
	size_t mark;
	bool dragging;
};

static const struct sort_key *lane_key(const struct timeline *view)
{
	return sort_keys_of(lane_keys[view->lane_key]).keys[0];
}

/* Rounds up to two significant digits, so that a range can be typed again as --time. */
static uint64_t round_up(uint64_t value)
{
	uint64_t unit = 1;
	while (value / unit >= 100)
		unit *= 10;
	return (value / unit + (value % unit != 0)) * unit;
}

static void measure(struct browser *browser, struct timeline *view, int width)
{
	uint64_t from_ns = UINT64_MAX, to_ns = 0;
	vec_for_each(input, &browser->profile->inputs) {
		uint64_t first_ns, end_ns;
		filter_time_range(&browser->selection->filter, input, &first_ns, &end_ns);
		from_ns = MIN(from_ns, first_ns - MIN(first_ns, input->start_ns));
		to_ns = MAX(to_ns, MIN(end_ns - 1, input->end_ns) - input->start_ns + 1);
	}
	from_ns = MIN(from_ns, (uint64_t)INT64_MAX / 2);
	const uint64_t span_ns =
		to_ns > from_ns ? MIN(to_ns - from_ns, (uint64_t)INT64_MAX / 2) : 1;
	const uint64_t columns = (uint64_t)MAX(width - GRAPH_COLUMN - 1, 1);
	const uint64_t bucket_ns = round_up((span_ns + columns - 1) / columns);
	const uint64_t count = (span_ns + bucket_ns - 1) / bucket_ns;
	if (view->width)
		activity_deinit(&view->activity);
	activity_init(&view->activity, &view->busy, lane_key(view), from_ns,
		      from_ns + count * bucket_ns, count);
	view->width = MAX(width, 1);
	view->column = MIN(view->column, view->activity.bucket_count - 1);
	view->lanes.cursor = MIN(view->lanes.cursor, MAX(view->activity.lanes.len, 1) - 1);
	view->marked = view->dragging = false;
}

/* A clock samples an idle CPU as often as a busy one, which would make every lane full. */
static void choose_samples(struct timeline *view, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const size_t words = profile->samples.len / 64 + 1;
	uint64_t *bits[2] = { xcalloc(words, sizeof(uint64_t)), xcalloc(words, sizeof(uint64_t)) };
	bool seen[2] = { false, false };
	/* A name asks when that function ran, and many do their work in callees. */
	AUTO_FREE bool *through =
		selection->filter.symbols.len ? selection_stacks_through_code(selection) : NULL;
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		if (through ? !selection_whole_has(selection, sample) ||
				      !through[profile->samples.stack[sample]]
			    : !selection_has(selection, sample))
			continue;
		const bool idle =
			profile->threads.data[profile->samples.thread[sample]].kind == THREAD_IDLE;
		bits[idle][sample / 64] |= UINT64_C(1) << sample % 64;
		seen[idle] = true;
	}
	const bool only_idle = !seen[false];
	view->hides_idle = seen[true] && !only_idle;
	view->busy = *selection;
	view->busy.function_kept = NULL;
	view->busy.sample_bits = bits[only_idle];
	free(bits[!only_idle]);
}

static void load(struct browser *browser, void *state)
{
	struct timeline *view = state;
	const struct profile_samples *samples = &browser->profile->samples;
	if (!view->lane_key && samples->len && samples->cpu[0] == PROFILE_NO_CPU)
		view->lane_key++;
	choose_samples(view, browser->selection);
	measure(browser, view, browser->screen.width);
}

static void unload(void *state)
{
	struct timeline *view = state;
	activity_deinit(&view->activity);
	free(TAKE(view->busy.sample_bits));
	view->width = 0;
}

static uint64_t time_of(const struct timeline *view, size_t column)
{
	return view->activity.from_ns + column * view->activity.bucket_ns;
}

static void draw_axis(const struct timeline *view, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, 1, 0);
	pen_printf(&pen, STYLE_BOLD, "%-*s%*s", LABEL_WIDTH - 1, lane_key(view)->heading,
		   PERCENT_WIDTH, view->busy.filter.symbols.len ? "Total" : "Share");
	AUTO_BUFFER struct buffer label = { 0 };
	for (size_t column = 0; column < view->activity.bucket_count; column += TICK_SPACING) {
		label.len = 0;
		zooms_put_seconds(&label, time_of(view, column));
		const int x = GRAPH_COLUMN + (int)column;
		if (x <= pen.x || x + (int)label.len + 2 > pen.end)
			continue;
		pen.x = x;
		pen_printf(&pen, STYLE_DIM, "%s%ss", canvas_glyph(canvas, "▏", "|"),
			   buffer_text(&label));
	}
}

/* One of `rows` rows of bars, counted from the bottom, that are full at `peak`. */
static void draw_bars(const struct timeline *view, struct pen *pen, const uint64_t *buckets,
		      uint64_t peak, int row, int rows)
{
	static const char *const bars[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const plain[] = { " ", ".", ".", ":", ":", "+", "+", "#", "#" };
	pen->x = GRAPH_COLUMN;
	for (size_t i = 0; i < view->activity.bucket_count; i++) {
		const int height = (int)(cost_percent(buckets[i], peak) / 100 * 8 * rows + 0.5);
		const int level = MIN(MAX((buckets[i] ? MAX(height, 1) : 0) - 8 * row, 0), 8);
		const bool chosen = view->marked && i >= MIN(view->mark, view->column) &&
				    i <= MAX(view->mark, view->column);
		pen_text(pen,
			 chosen	    ? STYLE_HOT
			 : rows > 1 ? STYLE_SOURCE
				    : STYLE_USER,
			 canvas_glyph(pen->canvas, bars[level], plain[level]));
	}
}

static void draw_sum(const struct timeline *view, struct canvas *canvas)
{
	uint64_t peak = 0;
	for (size_t i = 0; i < view->activity.bucket_count; i++)
		peak = MAX(peak, view->activity.sum[i]);
	for (int row = 0; row < SUM_ROWS; row++) {
		struct pen pen = pen_at(canvas, 1, SUM_ROWS - row);
		if (!row)
			pen_text(&pen, STYLE_PLAIN, view->hides_idle ? "all but idle" : "all");
		if (!row && view->activity.lanes_left_out)
			pen_printf(&pen, STYLE_DIM, " (+%zu)", view->activity.lanes_left_out);
		draw_bars(view, &pen, view->activity.sum, peak, row, SUM_ROWS);
	}
}

/* The function with most samples in the cell under the cursor, or NO_ID. */
static uint32_t hottest_at_cursor(const struct timeline *view)
{
	const struct profile *profile = view->busy.profile;
	const struct profile_samples *samples = &profile->samples;
	const struct sort_key *key = lane_key(view);
	if (!view->activity.lanes.len)
		return NO_ID;
	const uint64_t lane =
		key->value(profile, view->activity.lanes.data[view->lanes.cursor].place);
	AUTO_FREE uint64_t *weights = xcalloc(profile->functions.len, sizeof(*weights));
	uint32_t best = NO_ID;
	vec_for_each(input, &profile->inputs) {
		const uint64_t from_ns = input->start_ns + time_of(view, view->column);
		size_t i = input->first_sample, end = i + input->sample_count;
		for (size_t high = end; i < high;) {
			const size_t middle = i + (high - i) / 2;
			if (samples->time_ns[middle] < from_ns)
				i = middle + 1;
			else
				high = middle;
		}
		for (; i < end && samples->time_ns[i] - from_ns < view->activity.bucket_ns; i++) {
			const struct place place = { samples->thread[i],
						     profile->stacks.data[samples->stack[i]].frame,
						     samples->cpu[i], (uint32_t)i };
			if (!selection_has(&view->busy, i) || key->value(profile, place) != lane)
				continue;
			const uint32_t row = profile_frame_function(profile, place.frame)->row;
			weights[row] += selection_cost(&view->busy, i).weight;
			if (best == NO_ID || weights[row] > weights[best])
				best = row;
		}
	}
	return best;
}

static void chosen_columns(const struct timeline *view, size_t *ret_first, size_t *ret_end)
{
	const size_t mark = view->marked ? view->mark : view->column;
	*ret_first = MIN(mark, view->column);
	*ret_end = MAX(mark, view->column) + 1;
}

static void draw_detail(const struct timeline *view, struct canvas *canvas)
{
	const struct profile *profile = view->busy.profile;
	AUTO_BUFFER struct buffer range = { 0 };
	AUTO_BUFFER struct buffer facts = { 0 };
	size_t first, end;
	chosen_columns(view, &first, &end);
	zooms_put_seconds(&range, time_of(view, first));
	buffer_put_text(&range, " to ");
	zooms_put_seconds(&range, time_of(view, end));
	buffer_put_text(&range, " s");
	const uint32_t function = view->marked ? NO_ID : hottest_at_cursor(view);
	if (view->marked)
		buffer_put_text(&facts, "Enter filters every view to this range");
	else if (function != NO_ID)
		buffer_printf(&facts, "hottest here: %s",
			      profile_text(profile, profile->functions.data[function].name));
	paint_detail(canvas, buffer_text(&range), buffer_text(&facts));
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct timeline *view = state;
	if (MAX(canvas->width, 1) != view->width)
		measure(browser, view, canvas->width);
	const struct activity *activity = &view->activity;
	if (!activity->lanes.len) {
		paint_empty(canvas, browser->selection);
		return;
	}
	draw_axis(view, canvas);
	draw_sum(view, canvas);
	const size_t end =
		list_fit(&view->lanes, activity->lanes.len, canvas->height - HEADING_ROWS - 1);
	AUTO_BUFFER struct buffer label = { 0 };
	size_t first_column, end_column;
	chosen_columns(view, &first_column, &end_column);
	for (size_t i = view->lanes.top; i < end; i++, label.len = 0) {
		const struct activity_lane *lane = &activity->lanes.data[i];
		struct pen pen = pen_at(canvas, 1, HEADING_ROWS + (int)(i - view->lanes.top));
		sort_key_put(&label, lane_key(view), browser->profile, lane->place);
		pen_name(&pen, STYLE_PLAIN, buffer_text(&label), LABEL_WIDTH - 1);
		pen.x = LABEL_WIDTH;
		paint_percent(&pen, lane->cost, browser->selection->whole.weight);
		draw_bars(view, &pen, lane->buckets, activity->peak, 0, 1);
		if (i == view->lanes.cursor)
			canvas_select(canvas, pen.y, 0, GRAPH_COLUMN - 1);
	}
	/* A full bar looks blank when reversed, so the cursor is a mark of its own. */
	struct pen pen = pen_at(canvas, GRAPH_COLUMN + (int)first_column,
				HEADING_ROWS + (int)(end - view->lanes.top));
	if (!canvas->on_paper)
		pen_fill(&pen, STYLE_HOT, canvas_glyph(canvas, "▲", "^"),
			 GRAPH_COLUMN + (int)end_column);
	canvas_select(canvas, 0, GRAPH_COLUMN + (int)first_column, GRAPH_COLUMN + (int)end_column);
	draw_detail(view, canvas);
}

static void zoom_to_range(struct browser *browser, struct timeline *view)
{
	size_t first, end;
	chosen_columns(view, &first, &end);
	const uint64_t limit_ns = browser->zooms.filter.to_ns;
	struct filter *filter = zooms_begin(&browser->zooms, ZOOM_TIME);
	filter->from_ns = time_of(view, first);
	filter->to_ns = limit_ns ? MIN(time_of(view, end), limit_ns) : time_of(view, end);
	view->column = 0;
}

static size_t busiest_column(const struct timeline *view)
{
	const uint64_t *buckets = view->activity.lanes.data[view->lanes.cursor].buckets;
	size_t best = 0;
	for (size_t i = 0; i < view->activity.bucket_count; i++)
		if (buckets[i] > buckets[best])
			best = i;
	return best;
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct timeline *view = state;
	const size_t last = view->activity.bucket_count - 1;
	const enum action action = command.action;
	if (!view->activity.lanes.len)
		return false;
	if (action == ACTION_LEFT) {
		view->column -= view->column > 0;
	} else if (action == ACTION_RIGHT) {
		view->column += view->column < last;
	} else if (action == ACTION_FIRST || action == ACTION_LAST) {
		view->column = action == ACTION_FIRST ? 0 : last;
	} else if (action == ACTION_HOTTEST) {
		view->column = busiest_column(view);
	} else if (action == ACTION_MARK || (action == ACTION_BACK && view->marked)) {
		view->marked ^= true;
		view->mark = view->column;
	} else if (action == ACTION_ENTER) {
		zoom_to_range(browser, view);
	} else if (action == ACTION_FLIP) {
		view->lane_key = (view->lane_key + 1) % ARRAY_SIZE(lane_keys);
		view->lanes = (struct list){ 0 };
		measure(browser, view, view->width);
	} else {
		return list_move(&view->lanes, view->activity.lanes.len, action);
	}
	return true;
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct timeline *view = state;
	const size_t column =
		MIN((size_t)MAX(input.x - GRAPH_COLUMN, 0), view->activity.bucket_count - 1);
	if (input.key == PRESS_MOUSE) {
		list_click(&view->lanes, view->activity.lanes.len, input.y - HEADING_ROWS);
		view->dragging = input.x >= GRAPH_COLUMN && view->activity.lanes.len;
		view->column = view->dragging ? column : view->column;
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
	if (!view->activity.lanes.len)
		return;
	focus_on_function(ret, browser->profile, hottest_at_cursor(view), NULL);
	ret->place_key = lane_keys[view->lane_key];
	ret->place = view->activity.lanes.data[view->lanes.cursor].place;
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return ((const struct timeline *)state)->activity.lanes.len + HEADING_ROWS;
}

const struct view view_timeline = {
	.title = "Timeline",
	.state_size = sizeof(struct timeline),
	.fills_width = true,
	.load = load,
	.unload = unload,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.rows = rows,
};
