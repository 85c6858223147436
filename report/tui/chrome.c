/* What surrounds every view: tabs, the breadcrumb with the recording's faults, and the footer. */
#include "libcommon/base/text.h"
#include "report/tui/view.h"

enum {
	MIN_CRUMB_WIDTH = 6,
	MAX_EVENT_WIDTH = 24,
};

static void add_button(struct browser *browser, const struct pen *pen, int from, enum action action,
		       uint32_t argument)
{
	vec_push(
		&browser->buttons,
		(struct button){ pen->y, from, MIN(pen->x, pen->end), { action, argument, NULL } });
}

static void draw_tabs(struct browser *browser, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, 0, 0);
	for (enum view_id view = 0; view < VIEW_COUNT; view++) {
		const int from = pen.x;
		const bool active = view == browser->view;
		if (!browser_has_view(browser, view))
			continue;
		pen_printf(&pen, active ? STYLE_TAB : STYLE_BAR, active ? "[%d %s]" : " %d %s ",
			   view + 1, views[view]->title);
		add_button(browser, &pen, from, ACTION_VIEW, view);
	}
	const struct profile *profile = browser->profile;
	AUTO_BUFFER struct buffer name = { 0 };
	if (browser->options.live.advance)
		buffer_put_text(&name, buffer_text(&browser->status));
	else if (profile->inputs.len == 1)
		buffer_put_text(&name,
				text_basename(profile_text(profile, profile->inputs.data->path)));
	else
		buffer_printf(&name, "%zu files", profile->inputs.len);
	const int x = pen.end - 1 - canvas_measure(canvas, buffer_text(&name));
	pen_fill(&pen, STYLE_BAR, " ", MAX(x, pen.x + 1));
	if (pen.x <= x || pen.end - pen.x > MIN_CRUMB_WIDTH)
		pen_name(&pen, STYLE_BAR, buffer_text(&name), pen.end - pen.x - 1);
	pen_fill(&pen, STYLE_BAR, " ", pen.end);
}

/* The widest that a crumb may be for all of them to fit. */
static int crumb_limit(const int *widths, int room)
{
	for (int limit = room; limit > MIN_CRUMB_WIDTH; limit--) {
		int sum = 0;
		for (enum zoom_kind kind = 0; kind < ZOOM_KIND_COUNT; kind++)
			sum += widths[kind] ? MIN(widths[kind], limit) + 3 : 0;
		if (sum <= room)
			return limit;
	}
	return MIN_CRUMB_WIDTH;
}

static void draw_event(struct browser *browser, struct pen *pen, uint32_t event)
{
	const struct profile *profile = browser->profile;
	if (event >= profile->events.len)
		return;
	pen_name(pen, STYLE_BOLD, profile_text(profile, profile->events.data[event].name),
		 MAX_EVENT_WIDTH);
	if (profile->events.len > 1)
		pen_printf(pen, STYLE_DIM, " %u/%zu", event + 1, profile->events.len);
	add_button(browser, pen, 0, ACTION_NEXT_EVENT, 0);
}

static void draw_breadcrumb(struct browser *browser, struct pen *pen)
{
	const struct selection *selection = browser_shown_selection(browser);
	AUTO_BUFFER struct buffer text = { 0 };
	int widths[ZOOM_KIND_COUNT], all = 0;
	for (enum zoom_kind kind = 0; kind < ZOOM_KIND_COUNT; kind++) {
		text.len = 0;
		zooms_put_label(&text, &selection->filter, kind);
		widths[kind] = MIN(canvas_measure(pen->canvas, buffer_text(&text)), pen->end);
		all += widths[kind] ? widths[kind] + 3 : 0;
	}
	text.len = 0;
	const uint64_t count = selection->whole.samples;
	if (browser->profile->lists_branches)
		buffer_printf(&text, "%s branch%s", text_count(count).text, count == 1 ? "" : "es");
	else
		paint_put_samples(&text, count);
	/* The filters matter more than the count. */
	if (!all || pen->end - pen->x - all >= MAX_EVENT_WIDTH / 2 ||
	    browser->profile->events.len > 1)
		draw_event(browser, pen, selection->filter.event);
	if (!all || pen->end - pen->x - all >= (int)text.len + 2)
		pen_printf(pen, STYLE_PLAIN, "%s%s", pen->x > 1 ? ", " : "", buffer_text(&text));

	const int limit = crumb_limit(widths, pen->end - pen->x);
	for (enum zoom_kind kind = 0; kind < ZOOM_KIND_COUNT; kind++) {
		if (!widths[kind])
			continue;
		text.len = 0;
		zooms_put_label(&text, &selection->filter, kind);
		pen_text(pen, STYLE_DIM, canvas_glyph(pen->canvas, " › ", " > "));
		const int from = pen->x;
		pen_name(pen, STYLE_KEY, buffer_text(&text), limit);
		add_button(browser, pen, from, ACTION_LIFT, kind);
	}
}

void chrome_draw_header(struct browser *browser, struct canvas *canvas)
{
	draw_tabs(browser, canvas);
	struct pen pen = pen_at(canvas, 1, 1);
	if (browser->faults.len) {
		AUTO_FREE char *faults = xasprintf(" %s ", buffer_text(&browser->faults));
		pen_right(&pen, STYLE_WARNING, faults);
		vec_push(&browser->buttons,
			 (struct button){ 1, pen.end, canvas->width, { .action = ACTION_INFO } });
		pen.end--;
	}
	draw_breadcrumb(browser, &pen);
}

/* Hints that do not fit are left out. */
static void draw_hint(struct browser *browser, struct pen *pen, const struct binding *binding)
{
	AUTO_BUFFER struct buffer key = { 0 };
	keys_put_names(&key, binding, browser->view, browser->vi, 1);
	const int from = pen->x;
	if (!key.len || from + (int)(key.len + strlen(binding->hint)) + 2 > pen->end)
		return;
	pen_printf(pen, STYLE_KEY, " %s", buffer_text(&key));
	pen_printf(pen, STYLE_PLAIN, " %s", binding->hint);
	add_button(browser, pen, from, binding->action, 0);
	pen->x++;
}

void chrome_draw_footer(struct browser *browser, struct canvas *canvas)
{
	if (canvas->height <= HEADER_ROWS)
		return;
	struct pen pen = pen_at(canvas, 0, canvas->height - 1);
	pen_fill(&pen, STYLE_PLAIN, " ", pen.end);
	pen.x = 0;
	if (browser->message.len) {
		pen_printf(&pen, STYLE_BOLD, " %s", buffer_text(&browser->message));
		return;
	}
	/* The hints that hold everywhere keep their place on the right. */
	struct pen right = pen;
	right.x = pen.end = MAX(pen.end - (int)strlen(browser->options.live.advance
							      ? " p pause  ? help  q quit "
							      : " ? help  q quit "),
				0);
	for (const struct binding *it = bindings; it->keys[0]; it++)
		if (it->hint && (it->action != ACTION_WAKER || browser->has_states) &&
		    (it->action != ACTION_FREEZE || browser->options.live.advance))
			draw_hint(browser,
				  it->action == ACTION_HELP || it->action == ACTION_QUIT ||
						  it->action == ACTION_FREEZE
					  ? &right
					  : &pen,
				  it);
}
