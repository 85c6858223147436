/* Where threads wait, who ends their waits and why: the lines of --waits, wrapped to the screen. */
#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/model/wait_lines.h"
#include "report/tui/field_commands.h"

enum {
	SLOW_WAITS = 200000, /* so many take a noticeable time */
	MAX_PLACES = 200,
	MAX_IDLE_PLACES = 100,
	NUMBERS_WIDTH = 40, /* of a place's line, before its words */
	MIN_WORDS_WIDTH = 30,
	HANGING_INDENT = 5,
	/* The list keeps two rows below the cursor in sight, so a longer line has further stops. */
	ROWS_PER_STOP = 3,
};

/* A line, or the part of it that fits the screen's width. */
struct row {
	uint32_t line;
	uint32_t part;
	size_t start;
	size_t length;
	int indent;
};

struct waits {
	struct selection *selection; /* of the waits, whatever the browser's event is */
	struct wait_table table;
	struct buffer summary;
	wait_line_vec lines;
	VEC(struct row) rows;
	int width; /* that they are wrapped to */
	struct list list;
	/* What the cursor was on before the lines were last dropped. */
	bool has_place;
	size_t place_index;
	struct wait_line place; /* without its text */
};

static const struct wait_line *current_line(const struct waits *view)
{
	return view->rows.len ? &view->lines.data[view->rows.data[view->list.cursor].line] : NULL;
}

static uint32_t current_sample(const struct waits *view)
{
	return view->rows.len ? current_line(view)->sample : NO_ID;
}

static bool is_content(const struct wait_line *line)
{
	return line->kind != WAIT_LINE_BLANK && line->kind != WAIT_LINE_TITLE;
}

/* Before a step of a call path if there is one, else at a space. */
static size_t break_length(const struct canvas *canvas, const char *text, int room)
{
	const size_t length = canvas_fit(canvas, text, room);
	size_t space = 0;
	for (size_t i = length; text[length] && i > length / 2; i--) {
		if (text_starts_with(text + i, " < "))
			return i;
		space = !space && text[i] == ' ' ? i : space;
	}
	return space ?: *text ? MAX(length, 1) : 0;
}

static void wrap_line(struct waits *view, const struct canvas *canvas, uint32_t index)
{
	const struct wait_line *line = &view->lines.data[index];
	const int room = MAX(canvas->width - 1, 1);
	const bool under_words =
		line->kind == WAIT_LINE_ROW && room >= NUMBERS_WIDTH + MIN_WORDS_WIDTH;
	const int indent = under_words
				   ? NUMBERS_WIDTH
				   : MIN((int)strspn(line->text, " ") + HANGING_INDENT, room / 2);
	struct row row = { .line = index };
	do {
		row.length = break_length(canvas, line->text + row.start, room - row.indent);
		vec_push(&view->rows, row);
		row.start += row.length;
		row.start += strspn(line->text + row.start, " ");
		row.indent = indent;
		row.part++;
	} while (line->text[row.start]);
}

static void go_to_line(struct waits *view, size_t line)
{
	for (size_t i = 0; i < view->rows.len; i++)
		if (view->rows.data[i].line == line && !view->rows.data[i].part)
			list_leap(&view->list, i);
}

static void wrap(struct waits *view, const struct canvas *canvas, size_t cursor_line)
{
	view->rows.len = 0;
	view->width = canvas->width;
	for (uint32_t i = 0; i < view->lines.len; i++)
		wrap_line(view, canvas, i);
	view->list.cursor = 0;
	go_to_line(view, cursor_line);
}

static bool is_same_place(const struct waits *view, size_t index)
{
	return view->has_place && index < view->lines.len &&
	       view->lines.data[index].sample == view->place.sample &&
	       view->lines.data[index].kind == view->place.kind;
}

/* The line about the same wait as before, or else the first. */
static size_t starting_line(const struct waits *view)
{
	size_t first = 0;
	if (is_same_place(view, view->place_index))
		return view->place_index;
	for (size_t i = 0; i < view->lines.len; i++)
		if (is_same_place(view, i))
			return i;
	while (first < view->lines.len && !is_content(&view->lines.data[first]))
		first++;
	return first;
}

static void put_summary(struct buffer *out, const struct wait_table *table)
{
	buffer_printf(out, "%u thread%s: %s blocked, ", table->threads, text_plural(table->threads),
		      text_duration(table->blocked_ns).text);
	if (table->lives.has_states)
		buffer_printf(out, "%s waiting for a CPU, ",
			      text_duration(table->runnable_ns).text);
	buffer_printf(out, "%s idle", text_duration(table->idle_ns).text);
	if (!table->lives.has_states)
		buffer_put_text(out, "; the file has no states or wakers");
}

static void load(struct browser *browser, void *state)
{
	struct waits *view = state;
	browser_need_lines(browser);
	CLEANUP(filter_deinit) struct filter filter = field_commands_suit_waits(browser);
	if (view->selection)
		selection_refilter(view->selection, &filter);
	else
		view->selection = selection_create(browser->profile, &filter);
	if (view->selection->whole.samples >= SLOW_WAITS)
		browser_announce(browser, "Adding up the waits");
	if (view->table.selection)
		wait_table_refill(&view->table);
	else
		wait_table_init(&view->table, view->selection);
	put_summary(&view->summary, &view->table);
	wait_lines_make(&view->lines, &view->table,
			(struct wait_line_limits){ SIZE_MAX, MAX_PLACES, MAX_IDLE_PLACES });
	wrap(view, &browser->screen, starting_line(view));
}

static void unload(void *state)
{
	struct waits *view = state;
	const struct wait_line *line = current_line(view);
	view->has_place = line;
	if (line) {
		view->place = (struct wait_line){ line->kind, NULL, line->sample };
		view->place_index = (size_t)(line - view->lines.data);
	}
	wait_lines_deinit(&view->lines);
	vec_deinit(&view->rows);
	buffer_deinit(&view->summary);
}

static void deinit(void *state)
{
	struct waits *view = state;
	wait_table_deinit(&view->table);
	view->table = (struct wait_table){ 0 };
	selection_destroy(TAKE(view->selection));
}

static void renew(struct browser *browser, void *state, const struct profile *old)
{
	(void)browser;
	(void)old;
	deinit(state);
	((struct waits *)state)->place.sample = NO_ID;
}

static void draw_row(const struct waits *view, struct pen *pen, const struct row *row,
		     const char *search)
{
	const struct wait_line *line = &view->lines.data[row->line];
	AUTO_FREE char *text = xstrndup(line->text + row->start, row->length);
	pen->x += row->indent;
	pen_text(pen,
		 *search && strcasestr(line->text, search) ? STYLE_MATCH
		 : line->kind == WAIT_LINE_TITLE	   ? STYLE_BOLD
		 : line->kind == WAIT_LINE_CAUSE	   ? STYLE_WARM
							   : STYLE_PLAIN,
		 text);
}

static void draw_detail(const struct browser *browser, const struct waits *view,
			struct canvas *canvas)
{
	const struct profile *profile = browser->profile;
	const struct profile_samples *samples = &profile->samples;
	const uint32_t sample = current_sample(view);
	if (sample == NO_ID) {
		paint_detail(canvas, "", "");
		return;
	}
	const struct profile_thread *thread = &profile->threads.data[samples->thread[sample]];
	const uint64_t end_ns =
		samples->time_ns[sample] - profile->inputs.data[thread->input].start_ns;
	const bool is_wait = samples->event[sample] == browser->wait_event;
	const uint64_t length_ns = is_wait ? samples->period[sample] : 0;
	AUTO_FREE char *who =
		xasprintf("%s %u", names_comm(profile, samples->thread[sample]), thread->tid);
	AUTO_FREE char *facts =
		xasprintf("Enter shows it %s%s at %.3f s", is_wait ? "waiting " : "running",
			  is_wait ? text_duration(length_ns).text : "",
			  (double)(end_ns - MIN(length_ns, end_ns)) / NS_PER_S);
	paint_detail(canvas, who, facts);
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct waits *view = state;
	if (!view->rows.len) {
		paint_empty(canvas, view->selection);
		return;
	}
	if (canvas->width != view->width)
		wrap(view, canvas, view->rows.data[view->list.cursor].line);
	struct pen pen = pen_at(canvas, 1, 0);
	pen_text(&pen, STYLE_PLAIN, buffer_text(&view->summary));
	const size_t end = list_fit(&view->list, view->rows.len, canvas->height - 2);
	for (size_t i = view->list.top; i < end; i++) {
		const struct row *row = &view->rows.data[i];
		pen = pen_at(canvas, 1, 1 + (int)(i - view->list.top));
		draw_row(view, &pen, row, buffer_text(&browser->search));
		if (row->line == view->rows.data[view->list.cursor].line)
			canvas_select(canvas, pen.y, 0, canvas->width);
	}
	draw_detail(browser, view, canvas);
}

/* Moves on to the nearest row where the cursor may stop, or failing that the other way. */
static void settle(struct waits *view, bool upwards)
{
	for (int turn = 0; turn < 2; turn++, upwards ^= true) {
		for (size_t i = view->list.cursor; i < view->rows.len;
		     i += upwards ? SIZE_MAX : 1) {
			const struct row *row = &view->rows.data[i];
			if (is_content(&view->lines.data[row->line]) &&
			    row->part % ROWS_PER_STOP == 0) {
				view->list.cursor = i;
				return;
			}
		}
	}
}

static void seek(struct browser *browser, struct waits *view, enum action action)
{
	const char *text = buffer_text(&browser->search);
	const size_t count = view->lines.len, here = view->rows.data[view->list.cursor].line;
	for (size_t i = 0; i < count; i++) {
		const size_t step = action == ACTION_PREVIOUS_MATCH
					    ? count - 1 - i
					    : i + (action == ACTION_NEXT_MATCH);
		const size_t line = (here + step) % count;
		if (strcasestr(view->lines.data[line].text, text)) {
			go_to_line(view, line);
			return;
		}
	}
	browser_say(browser, "No line holds '%s'.", text);
}

static void offer_threads(struct browser *browser, uint32_t thread)
{
	const struct profile_thread *it = &browser->profile->threads.data[thread];
	const char *comm = names_comm(browser->profile, thread);
	struct dialog *menu = &browser->dialog;
	dialog_open(menu, DIALOG_MENU, "Zoom into");
	dialog_add_item(menu, 't', ACTION_ZOOM_TID, thread, "%s, tid %u", comm, it->tid);
	dialog_add_item(menu, 'p', ACTION_ZOOM_PID, thread, "all of process %u", it->pid);
	dialog_add_item(menu, 'c', ACTION_ZOOM_COMM, thread, "all called %s", comm);
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct waits *view = state;
	const enum action action = command.action;
	const uint32_t sample = current_sample(view);
	const size_t before = view->list.cursor;
	if (action == ACTION_NEXT_EVENT || action == ACTION_PREVIOUS_EVENT ||
	    action == ACTION_WEIGHT_MENU) {
		browser_say(browser, "This view is always of waits, each by its length.");
		return true;
	}
	if (!view->rows.len)
		return false;
	if (browser_seeks(browser, command))
		seek(browser, view, action);
	else if (action == ACTION_ENTER && sample == NO_ID)
		browser_say(browser, "This line stands for no wait.");
	else if (action == ACTION_ENTER)
		view_timeline_open(browser, sample);
	else if (action == ACTION_ZOOM_THREAD && sample != NO_ID &&
		 !zooms_have_thread(&browser->zooms))
		offer_threads(browser, browser->profile->samples.thread[sample]);
	else if (list_move(&view->list, view->rows.len, action))
		settle(view, view->list.cursor < before);
	else
		return false;
	return true;
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct waits *view = state;
	const struct wait_line *before = current_line(view);
	const size_t index = view->list.top + (size_t)(input.y - 1);
	if (input.key != PRESS_MOUSE || input.y < 1 || (size_t)input.y > view->list.height ||
	    index >= view->rows.len)
		return;
	view->list.cursor = index;
	if (current_line(view) == before)
		browser_perform(browser, (struct command){ .action = ACTION_ENTER });
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	const uint32_t sample = current_sample(state);
	if (sample != NO_ID)
		focus_on_sample(ret, browser->profile, sample);
}

static const struct selection *selection(const void *state)
{
	return ((const struct waits *)state)->selection;
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return ((const struct waits *)state)->rows.len + 1;
}

const struct view view_waits = {
	.title = "Waits",
	.state_size = sizeof(struct waits),
	.fills_width = true,
	.load = load,
	.unload = unload,
	.renew = renew,
	.deinit = deinit,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.selection = selection,
	.rows = rows,
};
