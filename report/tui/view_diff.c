/* What changed between the base and the profile, biggest real change first. */
#include "libcommon/base/text.h"
#include "report/model/diff.h"
#include "report/tui/view.h"

enum {
	HEADING_ROWS = 3,
	MAX_COLUMN_WIDTH = 24,
};

struct changes {
	struct diff diff;
	struct list list;
	const struct diff_row *told; /* the row that `story` is of */
	struct buffer story;
};

/* The base gets the same filters, and the event of the same name if it has one. */
static void refilter_base(struct browser *browser)
{
	const struct profile *profile = browser->profile;
	struct selection *base = browser->options.base;
	struct filter filter = browser->selection->filter;
	const uint32_t event = filter.event;
	filter.event = base->filter.event;
	if (event < profile->events.len &&
	    error_discard(
		    filter_set_event(&filter, base->profile,
				     profile_text(profile, profile->events.data[event].name))))
		browser_say(browser, "The base lacks this event: it is compared with another.");
	else if (error_discard(filter_check_fields(&filter, base->profile, filter.event)
				       ?: sort_keys_check(&browser->options.keys, base->profile,
							  filter.event)))
		browser_say(browser, "The base lacks a field that is in use.");
	selection_refilter(base, &filter);
	diff_match_widen((struct selection *[]){ base, browser->selection }, DIFF_BASE);
}

static void load(struct browser *browser, void *state)
{
	struct changes *view = state;
	const struct browser_options *options = &browser->options;
	if (sort_keys_need_lines(&options->keys))
		browser_need_lines(browser);
	refilter_base(browser);
	diff_init(&view->diff, options->base, browser->selection, &options->keys, options->order);
	if (!browser->is_renewing)
		view->list = (struct list){ 0 };
	view->told = NULL;
}

static void unload(void *state)
{
	struct changes *view = state;
	diff_deinit(&view->diff);
	buffer_deinit(&view->story);
}

static void draw_summary(const struct browser *browser, const struct diff *diff,
			 struct canvas *canvas)
{
	const struct selection *base = browser->options.base;
	const struct profile *profile = base->profile;
	struct pen pen = pen_at(canvas, 1, 0);
	if (browser->base_faults.len) {
		AUTO_FREE char *faults = xasprintf(" base: %.*s ", (int)browser->base_faults.len,
						   (const char *)browser->base_faults.data);
		pen_right(&pen, STYLE_WARNING, faults);
	}
	pen_text(&pen, STYLE_PLAIN, "Base ");
	pen_name(&pen, STYLE_BOLD, text_basename(profile_text(profile, profile->inputs.data->path)),
		 canvas->width / 4);
	pen_printf(&pen, STYLE_PLAIN, ", %s samples; the rest weighs %.2fx in new",
		   text_count(base->whole.samples).text, diff->scale);
	pen = pen_at(canvas, 1, 1);
	pen_text(&pen, STYLE_PLAIN,
		 diff->facts.len ? "The machines differ in" : "The machines are alike");
	for (size_t i = 0; i < diff->facts.len; i++)
		if (!i || strcmp(diff->facts.data[i].key, diff->facts.data[i - 1].key) != 0)
			pen_printf(&pen, STYLE_PLAIN, "%s %s", i ? "," : "",
				   diff->facts.data[i].key);
}

/* A cell for each key, or with no profile the headings. */
static void draw_cells(struct pen *pen, const struct sort_keys *keys, const struct profile *profile,
		       struct place place, enum style style)
{
	AUTO_BUFFER struct buffer cell = { 0 };
	pen->x += 2;
	const int share = MIN((pen->end - pen->x) / (int)(keys->len + 1), MAX_COLUMN_WIDTH);
	for (size_t i = 0; i < keys->len; i++, cell.len = 0) {
		const int next = i + 1 < keys->len ? pen->x + share : pen->end + 1;
		if (profile)
			sort_key_put(&cell, keys->keys[i], profile, place);
		pen_name(pen, style, profile ? buffer_text(&cell) : keys->keys[i]->heading,
			 next - pen->x - 1);
		pen->x = next;
	}
}

static void draw_row(const struct diff *diff, struct pen *pen, const struct diff_row *row)
{
	const enum diff_side side = diff_row_side(row);
	const enum style style = !row->significant ? STYLE_DIM
				 : row->change > 0 ? STYLE_HOT
						   : STYLE_GOOD;
	pen_printf(pen, style, "%+8.2f%% %c", row->change, row->significant ? '*' : '~');
	if (row->cost[DIFF_BASE].samples && row->cost[DIFF_NEW].samples)
		pen_printf(pen, style, "%7.2fx", row->ratio);
	else
		pen_printf(pen, style, "%8s", row->cost[DIFF_NEW].samples ? "new" : "gone");
	pen_printf(pen, STYLE_PLAIN, "%7.2f%%%7.2f%%", row->percent[DIFF_BASE],
		   row->percent[DIFF_NEW]);
	draw_cells(pen, &diff->tables[side]->keys, diff->tables[side]->selection->profile,
		   row->rows[side]->place, STYLE_PLAIN);
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct changes *view = state;
	const struct diff *diff = &view->diff;
	draw_summary(browser, diff, canvas);
	if (!diff->rows.len) {
		paint_empty(canvas, browser->selection);
		return;
	}
	struct pen pen = pen_at(canvas, 0, HEADING_ROWS - 1);
	pen_printf(&pen, STYLE_BOLD, "%11s%8s%8s%8s",
		   diff->kind == COST_SELF ? "Self change" : "Total chg", "Ratio", "Base", "New");
	draw_cells(&pen, &browser->options.keys, NULL, (struct place){ 0 }, STYLE_BOLD);
	const size_t end = list_fit(&view->list, diff->rows.len,
				    canvas->height - HEADING_ROWS - 1 - !canvas->on_paper);
	for (size_t i = view->list.top; i < end; i++) {
		pen = pen_at(canvas, 0, HEADING_ROWS + (int)(i - view->list.top));
		draw_row(diff, &pen, &diff->rows.data[i]);
		if (i == view->list.cursor)
			canvas_select(canvas, pen.y, 0, canvas->width);
	}
	const struct diff_row *row = &diff->rows.data[view->list.cursor];
	if (view->told != row) {
		view->story.len = 0;
		diff_put_story(&view->story, diff, view->told = row, row->significant);
	}
	pen = pen_at(canvas, 1, canvas->height - 2);
	if (!canvas->on_paper && canvas->height > HEADING_ROWS + 2)
		pen_text(&pen, STYLE_DIM, buffer_text(&view->story));
	AUTO_FREE char *facts =
		xasprintf("%s to %s samples: %s", text_count(row->cost[DIFF_BASE].samples).text,
			  text_count(row->cost[DIFF_NEW].samples).text,
			  row->significant ? "* a real change" : "~ sampling noise");
	paint_detail(canvas, browser_focus(browser).name ?: "", facts);
}

static void show_machines(struct browser *browser, const struct diff *diff)
{
	dialog_open(&browser->dialog, DIALOG_TEXT, "From base to new");
	struct buffer *text = &browser->dialog.pane.text;
	buffer_put_text(text, diff->facts.len ? "" : "The machines are alike.");
	vec_for_each(fact, &diff->facts) {
		AUTO_FREE char *line =
			xasprintf("%s  %s -> %s", fact->key, fact->values[DIFF_BASE] ?: "(none)",
				  fact->values[DIFF_NEW] ?: "(none)");
		text_put_safe(text, line);
		buffer_put_u8(text, '\n');
	}
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct changes *view = state;
	if (command.action != ACTION_FLIP)
		return list_move(&view->list, view->diff.rows.len, command.action);
	show_machines(browser, &view->diff);
	return true;
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct changes *view = state;
	if (input.key == PRESS_MOUSE &&
	    list_click(&view->list, view->diff.rows.len, input.y - HEADING_ROWS))
		browser_perform(browser, (struct command){ .action = ACTION_MENU });
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	const struct changes *view = state;
	const struct profile *profile = browser->profile;
	if (!view->diff.rows.len)
		return;
	const struct diff_row *change = &view->diff.rows.data[view->list.cursor];
	ret->table = view->diff.tables[diff_row_side(change)];
	ret->place = change->rows[diff_row_side(change)]->place;
	const struct table_row *row = change->rows[DIFF_NEW];
	const uint32_t function =
		row ? table_row_function(view->diff.tables[DIFF_NEW], row) : NO_ID;
	if (function != NO_ID)
		focus_on_function(ret, profile, function,
				  profile_text(profile, profile->functions.data[function].name));
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return ((const struct changes *)state)->diff.rows.len + HEADING_ROWS;
}

const struct view view_diff = {
	.title = "Diff",
	.state_size = sizeof(struct changes),
	.search_filters = true,
	.load = load,
	.unload = unload,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.rows = rows,
};
