/* The table of functions, or of any sort keys. A row opens into its callers or callees. */
#include "libcommon/base/text.h"
#include "report/tui/outline.h"
#include "report/tui/view.h"

enum {
	COUNT_WIDTH = 10,
	BAR_WIDTH = 10,
	MIN_WIDTH_FOR_BAR = 110,
	ROWS_MEASURED = 500,
};

static const struct {
	const char *keys;
	const char *label;
} presets[] = {
	{ "dso,sym", "function" },
	{ "comm,dso,sym", "command and function" },
	{ "dso", "module or binary" },
	{ "comm", "command" },
	{ "pid", "process" },
	{ "tid", "thread" },
	{ "cpu", "CPU" },
	{ "dso,sym,srcline", "source line" },
	{ "cgroup", "cgroup" },
	{ "host", "host" },
};

struct functions {
	struct browser *browser;
	struct table *table;
	struct outline outline;
	struct calltree **trees; /* by row */
	int widths[SORT_KEYS_MAX];
	/* The row that the cursor was on before the table was last dropped. */
	bool has_place;
	struct place place;
};

/* Callers explain the cost by which rows are ranked; callees always share out the total. */
static enum cost_kind tree_kind(const struct functions *view, uint32_t item)
{
	const struct browser_options *options = &view->browser->options;
	const bool by_self = options->direction == CALLS_UP && options->order == COST_SELF;
	return by_self && view->table->rows.data[item].self.samples ? COST_SELF : COST_TOTAL;
}

static struct calltree *grow(void *context, uint32_t item)
{
	struct functions *view = context;
	browser_need_lines(view->browser);
	view->trees[item] =
		calltree_of_row(view->table, &view->table->rows.data[item],
				view->browser->options.direction, tree_kind(view, item), true);
	return view->trees[item];
}

static bool weighs(void *context, uint32_t item, uint64_t weight)
{
	const struct functions *view = context;
	return table_row_cost(&view->table->rows.data[item], view->browser->options.order).weight >=
	       weight;
}

static bool is_same_row(const struct table *table, struct place a, struct place b)
{
	const struct profile *profile = table->selection->profile;
	for (size_t i = 0; i < table->keys.len; i++)
		if (!sort_key_equal(table->keys.keys[i], profile, a, b))
			return false;
	return true;
}

static void measure_columns(struct browser *browser, struct functions *view)
{
	const struct table *table = view->table;
	AUTO_BUFFER struct buffer cell = { 0 };
	for (size_t i = 0; i < table->keys.len; i++) {
		view->widths[i] = (int)strlen(table->keys.keys[i]->heading);
		for (size_t row = 0; row < MIN(table->rows.len, ROWS_MEASURED); row++) {
			cell.len = 0;
			sort_key_put(&cell, table->keys.keys[i], browser->profile,
				     table->rows.data[row].place);
			const int width = canvas_measure(&browser->screen, buffer_text(&cell));
			view->widths[i] = MAX(view->widths[i], width);
		}
	}
}

static void load(struct browser *browser, void *state)
{
	struct functions *view = state;
	if (sort_keys_need_lines(&browser->options.keys))
		browser_need_lines(browser);
	view->browser = browser;
	view->table = table_create(browser->selection, &browser->options.keys, true);
	if (browser->options.order != COST_SELF)
		table_sort(view->table, browser->options.order);
	view->trees = xcalloc(view->table->rows.len + 1, sizeof(*view->trees));
	view->outline = (struct outline){ .grow = grow, .weighs = weighs, .context = view };
	for (uint32_t i = 0; i < view->table->rows.len; i++) {
		vec_push(&view->outline.rows, (struct outline_row){ .item = i });
		if (view->has_place &&
		    is_same_row(view->table, view->place, view->table->rows.data[i].place)) {
			list_leap(&view->outline.list, i);
			view->has_place = false;
		}
	}
	measure_columns(browser, view);
}

static void unload(void *state)
{
	struct functions *view = state;
	const struct outline_row *row = outline_current(&view->outline);
	view->has_place = row && row->item;
	if (row)
		view->place = view->table->rows.data[row->item].place;
	for (size_t i = 0; i < view->table->rows.len; i++)
		calltree_destroy(view->trees[i]);
	free(TAKE(view->trees));
	table_destroy(TAKE(view->table));
	vec_deinit(&view->outline.rows);
}

/* The last column takes what the others leave. */
static int column_width(const struct functions *view, const struct canvas *canvas, size_t column)
{
	const int share = canvas->width / (2 * (int)view->table->keys.len + 1);
	const bool roomy = strcmp(view->table->keys.keys[column]->name, "sym") == 0;
	return MIN(view->widths[column], roomy ? 2 * share : share);
}

static bool has_bars(const struct canvas *canvas)
{
	return canvas->width >= MIN_WIDTH_FOR_BAR && !canvas->on_paper;
}

static void draw_heading(struct browser *browser, const struct functions *view, struct pen *pen)
{
	const struct sort_keys *keys = &view->table->keys;
	const bool by_self = browser->options.order == COST_SELF;
	const char *mark = canvas_glyph(pen->canvas, "↓", "v");
	pen_printf(pen, STYLE_BOLD, "   %sSelf  %sTotal", by_self ? mark : " ",
		   by_self ? " " : mark);
	if (browser->options.show_counts)
		pen_printf(pen, STYLE_BOLD, "%*s", COUNT_WIDTH, "Samples");
	pen->x += 2 + (has_bars(pen->canvas) ? BAR_WIDTH + 1 : 0);
	for (size_t i = 0; i + 1 < keys->len; i++) {
		const int width = column_width(view, pen->canvas, i), next = pen->x + width + 1;
		pen_name(pen, STYLE_BOLD, keys->keys[i]->heading, width);
		pen->x = next;
	}
	struct pen last = *pen;
	pen_printf(&last, STYLE_BOLD, "  %s", keys->keys[keys->len - 1]->heading);
	if (sort_keys_have_scope(keys, SCOPE_FRAME))
		pen_printf(&last, STYLE_DIM, ", opens into %s",
			   browser->options.direction == CALLS_UP ? "callers" : "callees");
}

static void draw_costs(const struct browser *browser, struct pen *pen, struct cost self,
		       struct cost total)
{
	const uint64_t whole = browser->selection->whole.weight;
	const bool by_self = browser->options.order == COST_SELF || !total.samples;
	const struct cost ranked = by_self ? self : total;
	paint_percent(pen, self, whole);
	paint_percent(pen, total, whole);
	if (browser->options.show_counts)
		pen_printf(pen, STYLE_PLAIN, "%*s", COUNT_WIDTH,
			   ranked.samples ? text_count(ranked.samples).text : "");
	pen->x += 2;
	if (has_bars(pen->canvas)) {
		paint_bar(pen, cost_percent(ranked.weight, whole), BAR_WIDTH);
		pen->x++;
	}
}

static void draw_cell(const struct browser *browser, struct pen *pen, const struct sort_key *key,
		      struct place place, int width)
{
	const struct profile *profile = browser->profile;
	AUTO_BUFFER struct buffer cell = { 0 };
	sort_key_put(&cell, key, profile, place);
	const char *text = buffer_text(&cell);
	enum style style = STYLE_PLAIN;
	if (strcmp(key->name, "dso") == 0)
		style = paint_name_style(paint_kind_of_function(
			profile, profile->frames.data[place.frame].function));
	const int tag = (int)strlen("[k] ");
	if (strcmp(key->name, "sym") == 0 && (int)cell.len > tag && width > tag) {
		pen_printf(pen, STYLE_DIM, "%.*s", tag, text);
		text += tag;
		width -= tag;
	}
	pen_name(pen, style, text, width);
}

static void draw_row(struct browser *browser, const struct functions *view, struct pen *pen,
		     const struct outline_row *row, uint32_t shift)
{
	const struct sort_keys *keys = &view->table->keys;
	const struct table_row *top = &view->table->rows.data[row->item];
	const struct call_node *node = row->level ? outline_node(row) : NULL;
	if (!node)
		draw_costs(browser, pen, top->self, top->total);
	else if (tree_kind(view, row->item) == COST_SELF)
		draw_costs(browser, pen, node->total, (struct cost){ 0 });
	else
		draw_costs(browser, pen,
			   row->tree->direction == CALLS_DOWN ? node->self : (struct cost){ 0 },
			   node->total);
	for (size_t i = 0; i + 1 < keys->len; i++) {
		const int width = column_width(view, pen->canvas, i), next = pen->x + width + 1;
		if (!node)
			draw_cell(browser, pen, keys->keys[i], top->place, width);
		else if (strcmp(keys->keys[i]->name, "dso") == 0)
			paint_object(pen, browser->profile, node->function, width);
		pen->x = next;
	}
	outline_draw_branches(pen, row, shift,
			      !row->tree || call_node_has_children(outline_node(row)));
	if (node)
		outline_draw_name(pen, row, "");
	else
		draw_cell(browser, pen, keys->keys[keys->len - 1], top->place, pen->end - pen->x);
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	struct functions *view = state;
	const struct profile *profile = browser->profile;
	const struct outline_row *row = outline_current(&view->outline);
	if (!row)
		return;
	const struct sort_keys *keys = &view->table->keys;
	const struct table_row *top = &view->table->rows.data[row->item];
	const uint32_t function = table_row_function(view->table, top);
	ret->place = top->place;
	for (size_t i = 0; i < keys->len; i++)
		if (keys->keys[i]->scope != SCOPE_FRAME && !ret->place_key)
			ret->place_key = keys->keys[i]->name;
	if (row->level)
		focus_on_function(ret, profile, outline_node(row)->function,
				  calltree_name(row->tree, row->node));
	else if (function != NO_ID)
		focus_on_function(ret, profile, function,
				  profile_text(profile, profile->functions.data[function].name));
	else if (sort_keys_have_scope(keys, SCOPE_FRAME))
		ret->object = profile_frame_function(profile, top->place.frame)->object;
}

static void draw_detail(struct browser *browser, struct functions *view, struct canvas *canvas)
{
	const struct outline_row *row = outline_current(&view->outline);
	const struct table_row *top = &view->table->rows.data[row->item];
	AUTO_BUFFER struct buffer facts = { 0 };
	if (row->level) {
		outline_put_share(&facts, row);
	} else {
		paint_put_samples(&facts, top->self.samples);
		buffer_printf(&facts, ", %s in total; row %u of %zu",
			      text_count(top->total.samples).text, row->item + 1,
			      view->table->rows.len);
	}
	paint_detail(canvas, browser_focus(browser).name ?: "", buffer_text(&facts));
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct functions *view = state;
	struct outline *outline = &view->outline;
	if (!outline->rows.len) {
		paint_empty(canvas, browser->selection);
		return;
	}
	struct pen pen = pen_at(canvas, 0, 0);
	draw_heading(browser, view, &pen);
	const size_t end = list_fit(&outline->list, outline->rows.len, canvas->height - 2);
	const uint32_t shift = canvas->on_paper ? 0 : outline_shift(outline, pen.end - pen.x);
	for (size_t i = outline->list.top; i < end; i++) {
		pen = pen_at(canvas, 0, 1 + (int)(i - outline->list.top));
		draw_row(browser, view, &pen, &outline->rows.data[i], shift);
		if (i == outline->list.cursor)
			canvas_select(canvas, pen.y, 0, canvas->width);
	}
	draw_detail(browser, view, canvas);
}

static void sort_by(struct browser *browser, struct functions *view, const char *text)
{
	struct sort_keys keys;
	struct error *error = sort_keys_parse(text, &browser->arena, &keys)
				      ?: sort_keys_check(&keys, browser->profile, NO_ID);
	if (error) {
		browser_complain(browser, "Cannot sort", error);
		return;
	}
	browser_unload(browser, VIEW_FUNCTIONS);
	browser_unload(browser, VIEW_DIFF);
	browser->options.keys = keys;
	view->has_place = false;
}

static void offer_sorts(struct browser *browser)
{
	dialog_open(&browser->dialog, DIALOG_MENU, "One row for each");
	for (uint32_t i = 0; i < ARRAY_SIZE(presets); i++)
		dialog_add_item(&browser->dialog, (char)('0' + (i + 1) % 10), ACTION_SORT_PRESET, i,
				"%-22s%s", presets[i].label, presets[i].keys);
	dialog_add_item(&browser->dialog, 's', ACTION_SORT_PRESET, ARRAY_SIZE(presets),
			"other keys...");
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct functions *view = state;
	struct browser_options *options = &browser->options;
	switch (command.action) {
	case ACTION_FLIP: {
		const struct outline_row *row = outline_current(&view->outline);
		const bool reopen = row && (row->open || row->level);
		browser_unload(browser, VIEW_FUNCTIONS);
		options->direction = options->direction == CALLS_UP ? CALLS_DOWN : CALLS_UP;
		if (reopen)
			browser_perform(browser, (struct command){ .action = ACTION_TOGGLE });
		return true;
	}
	case ACTION_ORDER:
		browser_unload(browser, VIEW_FUNCTIONS);
		view->has_place = false;
		return false;
	case ACTION_SORT_MENU:
		offer_sorts(browser);
		return true;
	case ACTION_SORT_PRESET:
		if (command.argument < ARRAY_SIZE(presets))
			sort_by(browser, view, presets[command.argument].keys);
		else
			dialog_prompt(&browser->dialog, "Keys, as for --sort", ACTION_SORT_TYPED);
		return true;
	case ACTION_SORT_TYPED:
		sort_by(browser, view, command.text);
		return true;
	default:
		return outline_act(&view->outline, command.action,
				   browser->selection->whole.weight);
	}
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct functions *view = state;
	enum action action = ACTION_NONE;
	if (input.key != PRESS_MOUSE)
		return;
	if (input.y == 0 && input.x >= 2 * PERCENT_WIDTH)
		action = ACTION_SORT_MENU;
	else if (input.y == 0 && (input.x < PERCENT_WIDTH) != (browser->options.order == COST_SELF))
		action = ACTION_ORDER;
	else if (list_click(&view->outline.list, view->outline.rows.len, input.y - 1))
		action = ACTION_TOGGLE;
	browser_perform(browser, (struct command){ .action = action });
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return ((const struct functions *)state)->outline.rows.len + 1;
}

const struct view view_functions = {
	.title = "Functions",
	.state_size = sizeof(struct functions),
	.search_filters = true,
	.load = load,
	.unload = unload,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.rows = rows,
};
