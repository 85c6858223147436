#include "report/tui/table_layout.h"

#include "report/tui/paint.h"

enum {
	ROWS_MEASURED = 500,
	MIN_WIDTH_FOR_BAR = 110,
	LONG_TITLE = 32,
	SHORT_TITLE = 12,
	/* Columns that are worth giving up something else for. */
	WANTED_BY_KEY = 16,
	WANTED_BY_LAST_KEY = 28,
	WANTED_BY_CALLERS = 22,
	OUTLINE_MARK_WIDTH = 2,
};

void table_widths_init(struct table_widths *widths, const struct measures *measures,
		       const struct canvas *canvas)
{
	const struct table *table = measures->table;
	const size_t rows = MIN(table->rows.len, ROWS_MEASURED);
	AUTO_BUFFER struct buffer cell = { 0 };
	*widths = (struct table_widths){ 0 };
	for (size_t i = 0; i < table->keys.len; i++) {
		widths->keys[i] = canvas_measure(canvas, table->keys.keys[i]->heading);
		for (size_t row = 0; row < rows; row++, cell.len = 0) {
			sort_key_put(&cell, table->keys.keys[i], table->selection->profile,
				     table->rows.data[row].place);
			widths->keys[i] =
				MAX(widths->keys[i], canvas_measure(canvas, buffer_text(&cell)));
		}
	}
	vec_for_each(measure, &measures->list) {
		size_t width = 0;
		for (size_t row = 0; row < rows; row++)
			width = MAX(width,
				    strlen(measures_text(measures, measure, &table->rows.data[row])
						   .text));
		vec_push(&widths->measures, (uint32_t)width);
	}
}

void table_widths_deinit(struct table_widths *widths)
{
	vec_deinit(&widths->measures);
}

int table_layout_measure_width(const struct table_layout *layout, const struct table_widths *widths,
			       const struct measures *measures, const struct canvas *canvas,
			       size_t index)
{
	const int title = canvas_measure(canvas, measures->list.data[index].heading);
	const int gap = layout->max_title == LONG_TITLE ? 2 : 1;
	return gap + MAX((int)widths->measures.data[index], MIN(title, layout->max_title));
}

struct fitting {
	const struct table_widths *widths;
	const struct measures *measures;
	const struct canvas *canvas;
	int taken;
	struct table_layout layout;
};

static int room_for_keys(const struct fitting *it)
{
	const struct table_layout *layout = &it->layout;
	int room = it->canvas->width - PERCENT_WIDTH * (1 + layout->has_both_costs) - it->taken -
		   2 - (layout->has_bars ? TABLE_BAR_WIDTH + 1 : 0);
	for (size_t i = 0; i < layout->measure_count; i++)
		room -= table_layout_measure_width(layout, it->widths, it->measures, it->canvas, i);
	return room;
}

/* What the keys take if none but the last gets more than `limit` columns. */
static int keys_width(const struct fitting *it, int limit, int last_limit)
{
	const size_t last = it->measures->table->keys.len - 1;
	int sum = OUTLINE_MARK_WIDTH + MIN(it->layout.keys[last], last_limit);
	for (size_t i = 0; i < last; i++)
		sum += it->layout.keys[i] ? MIN(it->layout.keys[i], limit) + 1 : 0;
	return sum;
}

static bool is_crowded(const struct fitting *it)
{
	return room_for_keys(it) < keys_width(it, WANTED_BY_KEY, WANTED_BY_LAST_KEY);
}

static void give_way(struct fitting *it)
{
	const struct sort_keys *keys = &it->measures->table->keys;
	struct table_layout *layout = &it->layout;
	/* However short its cells, the last column also holds the callers that rows open into. */
	layout->keys[keys->len - 1] = MAX(layout->keys[keys->len - 1], WANTED_BY_CALLERS);
	layout->has_bars &= !is_crowded(it);
	layout->max_title = is_crowded(it) ? SHORT_TITLE : LONG_TITLE;
	layout->has_both_costs = !is_crowded(it);
	for (size_t i = 0; i + 1 < keys->len; i++)
		if (strcmp(keys->keys[i]->name, "dso") == 0 && sort_keys_have(keys, "sym") &&
		    is_crowded(it))
			layout->keys[i] = 0;
	while (layout->measure_count && is_crowded(it) && room_for_keys(it) < WANTED_BY_LAST_KEY)
		layout->measure_count--;
	const int last_parts = strcmp(keys->keys[keys->len - 1]->name, "sym") == 0 ? 2 : 1;
	int limit = MAX(room_for_keys(it), 1);
	while (limit > 1 && keys_width(it, limit, last_parts * limit) > room_for_keys(it))
		limit--;
	for (size_t i = 0; i < keys->len; i++)
		layout->keys[i] = MIN(layout->keys[i], limit);
}

struct table_layout table_layout_fit(const struct table_widths *widths,
				     const struct measures *measures, const struct canvas *canvas,
				     int taken)
{
	const struct sort_keys *keys = &measures->table->keys;
	struct fitting it = { widths,
			      measures,
			      canvas,
			      taken,
			      { .has_both_costs = true,
				.has_bars = canvas->width >= MIN_WIDTH_FOR_BAR && !canvas->on_paper,
				.measure_count = measures->list.len,
				.max_title = LONG_TITLE } };
	memcpy(it.layout.keys, widths->keys, sizeof(widths->keys));
	if (measures->list.len || sort_keys_have_scope(keys, SCOPE_SAMPLE)) {
		give_way(&it);
		return it.layout;
	}
	const int share = MAX(canvas->width / (2 * (int)keys->len + 1), 1);
	for (size_t i = 0; i < keys->len; i++)
		it.layout.keys[i] =
			MIN(widths->keys[i],
			    strcmp(keys->keys[i]->name, "sym") == 0 ? 2 * share : share);
	return it.layout;
}
