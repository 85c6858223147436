/* The table of functions, or of any sort keys. A row opens into its callers or callees. */
#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "report/tui/field_commands.h"
#include "report/tui/outline.h"
#include "report/tui/row_measures.h"
#include "report/tui/table_layout.h"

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
	struct measures measures;
	struct table_widths widths;
	struct table_layout layout; /* of the last picture */
	/* The row that the cursor was on before the table was last dropped. */
	bool has_place;
	struct place place;
	struct outline_memory memory; /* for a live profile */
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

static uint64_t key_of_row(void *context, uint32_t item)
{
	const struct table *table = ((const struct functions *)context)->table;
	AUTO_BUFFER struct buffer cells = { 0 };
	for (size_t i = 0; i < table->keys.len; i++)
		sort_key_put(&cells, table->keys.keys[i], table->selection->profile,
			     table->rows.data[item].place);
	return hashmap_hash_bytes(buffer_text(&cells), cells.len, 0);
}

static bool is_same_row(const struct table *table, struct place a, struct place b)
{
	const struct profile *profile = table->selection->profile;
	for (size_t i = 0; i < table->keys.len; i++)
		if (!sort_key_equal(table->keys.keys[i], profile, a, b))
			return false;
	return true;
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
	measures_init(&view->measures, view->table, &browser->options.measures,
		      browser->options.order);
	view->trees = xcalloc(view->table->rows.len + 1, sizeof(*view->trees));
	view->outline = (struct outline){
		.grow = grow, .weighs = weighs, .key = key_of_row, .context = view
	};
	for (uint32_t i = 0; i < view->table->rows.len; i++) {
		vec_push(&view->outline.rows, (struct outline_row){ .item = i });
		if (view->has_place &&
		    is_same_row(view->table, view->place, view->table->rows.data[i].place)) {
			list_leap(&view->outline.list, i);
			view->has_place = false;
		}
	}
	if (browser->is_renewing)
		outline_recall(&view->outline, &view->memory);
	table_widths_init(&view->widths, &view->measures, &browser->screen);
}

static void unload(void *state)
{
	struct functions *view = state;
	const struct outline_row *row = outline_current(&view->outline);
	if (view->browser->is_renewing)
		outline_remember(&view->outline, &view->memory);
	view->has_place = row && row->item;
	if (row)
		view->place = view->table->rows.data[row->item].place;
	for (size_t i = 0; i < view->table->rows.len; i++)
		calltree_destroy(view->trees[i]);
	free(TAKE(view->trees));
	table_widths_deinit(&view->widths);
	measures_deinit(&view->measures);
	table_destroy(TAKE(view->table));
	vec_deinit(&view->outline.rows);
}

static void renew(struct browser *browser, void *state, const struct profile *old)
{
	(void)browser, (void)old;
	((struct functions *)state)->has_place = false;
}

static void deinit(void *state)
{
	hashmap_deinit(&((struct functions *)state)->memory.open);
}

static int measure_width(const struct functions *view, const struct canvas *canvas, size_t index)
{
	return table_layout_measure_width(&view->layout, &view->widths, &view->measures, canvas,
					  index);
}

/* Unasked only for wall-clock time, where a share of the whole says little. */
static bool shows_seconds(const struct browser *browser)
{
	const struct filter *filter = &browser->selection->filter;
	return selection_weighs_time(browser->selection) &&
	       (browser->options.show_seconds || filter->weight > WEIGHT_FIELD ||
		(filter->weight == WEIGHT_PERIOD && filter->event == browser->wait_event));
}

static void draw_heading(struct browser *browser, const struct functions *view, struct pen *pen)
{
	const struct sort_keys *keys = &view->table->keys;
	const struct table_layout *layout = &view->layout;
	const bool by_self = browser->options.order == COST_SELF;
	const char *mark = canvas_glyph(pen->canvas, "↓", "v");
	if (by_self || layout->has_both_costs)
		pen_printf(pen, STYLE_BOLD, "   %sSelf", by_self ? mark : " ");
	if (!by_self || layout->has_both_costs)
		pen_printf(pen, STYLE_BOLD, "  %sTotal", by_self ? " " : mark);
	if (browser->options.show_counts)
		pen_printf(pen, STYLE_BOLD, "%*s", TABLE_COUNT_WIDTH, "Samples");
	if (shows_seconds(browser))
		pen_printf(pen, STYLE_BOLD, "%*s", TABLE_SECONDS_WIDTH, "Seconds");
	for (size_t i = 0; i < layout->measure_count; i++)
		paint_title(pen, view->measures.list.data[i].heading,
			    measure_width(view, pen->canvas, i), 1);
	pen->x += 2 + (layout->has_bars ? TABLE_BAR_WIDTH + 1 : 0);
	for (size_t i = 0; i + 1 < keys->len; i++) {
		if (!layout->keys[i])
			continue;
		const int next = pen->x + layout->keys[i] + 1;
		pen_name(pen, STYLE_BOLD, keys->keys[i]->heading, layout->keys[i]);
		pen->x = next;
	}
	struct pen last = *pen;
	pen_printf(&last, STYLE_BOLD, "  %s", keys->keys[keys->len - 1]->heading);
	if (sort_keys_have_scope(keys, SCOPE_FRAME))
		pen_printf(&last, STYLE_DIM, ", opens into %s",
			   browser->options.direction == CALLS_UP ? "callers" : "callees");
}

/* `top` is the table's row, or NULL for a caller or a callee, which has no measures. */
static void draw_costs(const struct functions *view, struct pen *pen, struct cost self,
		       struct cost total, const struct table_row *top)
{
	const struct browser *browser = view->browser;
	const uint64_t whole = browser->selection->whole.weight;
	const bool by_self = browser->options.order == COST_SELF || !total.samples;
	const struct cost ranked = by_self ? self : total;
	if (view->layout.has_both_costs) {
		paint_percent(pen, self, whole);
		paint_percent(pen, total, whole);
	} else {
		paint_percent(pen, !top && total.samples ? total : ranked, whole);
	}
	if (browser->options.show_counts)
		pen_printf(pen, STYLE_PLAIN, "%*s", TABLE_COUNT_WIDTH,
			   ranked.samples ? text_count(ranked.samples).text : "");
	const struct cost timed = !top && total.samples ? total : ranked;
	if (shows_seconds(browser) && timed.samples)
		pen_printf(pen, STYLE_PLAIN, " %*.3f", TABLE_SECONDS_WIDTH - 1,
			   (double)timed.weight / NS_PER_S);
	else if (shows_seconds(browser))
		pen->x += TABLE_SECONDS_WIDTH;
	for (size_t i = 0; i < view->layout.measure_count; i++)
		pen_printf(
			pen, STYLE_PLAIN, " %*s", measure_width(view, pen->canvas, i) - 1,
			top ? measures_text(&view->measures, &view->measures.list.data[i], top).text
			    : "");
	pen->x += 2;
	if (view->layout.has_bars) {
		paint_bar(pen, cost_percent(ranked.weight, whole), TABLE_BAR_WIDTH);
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
		draw_costs(view, pen, top->self, top->total, top);
	else if (tree_kind(view, row->item) == COST_SELF)
		draw_costs(view, pen, node->total, (struct cost){ 0 }, NULL);
	else
		draw_costs(view, pen,
			   row->tree->direction == CALLS_DOWN ? node->self : (struct cost){ 0 },
			   node->total, NULL);
	for (size_t i = 0; i + 1 < keys->len; i++) {
		const int width = view->layout.keys[i], next = pen->x + width + 1;
		if (!width)
			continue;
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

/* A row of branches stands for the function that they come from, if its keys tell which. */
static uint32_t function_of_row(const struct table *table, const struct table_row *row)
{
	const struct profile *profile = table->selection->profile;
	if (!profile->lists_branches || !sort_keys_have(&table->keys, "symbol_from"))
		return table_row_function(table, row);
	const uint32_t stack = profile->samples.stack[row->place.sample];
	return profile->frames.data[profile->stacks.data[stack].frame].function;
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
	const uint32_t function = function_of_row(view->table, top);
	ret->place = top->place;
	ret->table = view->table;
	for (size_t i = 0; i < keys->len; i++)
		if ((keys->keys[i]->scope == SCOPE_THREAD || keys->keys[i]->scope == SCOPE_CPU) &&
		    !ret->place_key)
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
	const size_t hidden = view->measures.list.len - view->layout.measure_count;
	if (hidden)
		buffer_printf(&facts, "D: %zu more column%s; ", hidden, text_plural(hidden));
	if (row->level) {
		outline_put_share(&facts, browser->selection, row);
	} else if (selection_weighs_time(browser->selection) && !view->measures.list.len) {
		buffer_printf(&facts, "%s, %s in total; ", text_duration(top->self.weight).text,
			      text_duration(top->total.weight).text);
		paint_put_samples(&facts, table_row_cost(top, browser->options.order).samples);
		buffer_printf(&facts, "; row %u of %zu", row->item + 1, view->table->rows.len);
	} else {
		paint_put_samples(&facts, top->self.samples);
		buffer_printf(&facts, ", %s in total; row %u of %zu",
			      text_count(top->total.samples).text, row->item + 1,
			      view->table->rows.len);
	}
	if (view->measures.field && !row->level && !hidden)
		buffer_printf(&facts, "; D: histogram of %s", view->measures.field);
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
	view->layout = table_layout_fit(&view->widths, &view->measures, canvas,
					(browser->options.show_counts ? TABLE_COUNT_WIDTH : 0) +
						(shows_seconds(browser) ? TABLE_SECONDS_WIDTH : 0));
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
	struct error *error =
		sort_keys_parse(text, &browser->arena, &keys)
			?: sort_keys_check(&keys, browser->profile, browser->zooms.filter.event);
	if (error) {
		browser_complain(browser, "Cannot sort", error);
		return;
	}
	browser_unload(browser, VIEW_FUNCTIONS);
	browser_unload(browser, VIEW_DIFF);
	browser->options.keys = browser->chosen_keys = keys;
	view->has_place = false;
}

static void offer_sorts(struct browser *browser)
{
	dialog_open(&browser->dialog, DIALOG_MENU, "One row for each");
	field_commands_add_sorts(browser);
	for (uint32_t i = 0; i < ARRAY_SIZE(presets); i++)
		dialog_add_item(&browser->dialog, (char)('0' + (i + 1) % 10), ACTION_SORT_PRESET, i,
				"%-22s%s", presets[i].label, presets[i].keys);
	dialog_add_item(&browser->dialog, 's', ACTION_SORT_PRESET, ARRAY_SIZE(presets),
			"other keys...");
}

static void show_measures(struct browser *browser, struct functions *view)
{
	const struct outline_row *row = outline_current(&view->outline);
	if (!view->measures.list.len) {
		field_commands_perform(browser, (struct command){ .action = ACTION_STATS_MENU });
	} else if (row) {
		dialog_open(&browser->dialog, DIALOG_TEXT, "Measures");
		row_measures_put(&browser->dialog.pane.text, &view->measures,
				 &view->table->rows.data[row->item], &browser->screen);
	}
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
	case ACTION_MEASURES:
		show_measures(browser, view);
		return true;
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
	const bool has_both = view->layout.has_both_costs;
	if (input.y == 0 && input.x >= (1 + has_both) * PERCENT_WIDTH)
		action = ACTION_SORT_MENU;
	else if (input.y == 0 &&
		 (!has_both || (input.x < PERCENT_WIDTH) != (browser->options.order == COST_SELF)))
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
	.renew = renew,
	.deinit = deinit,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.rows = rows,
};
