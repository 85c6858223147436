#include "report/tui/row_measures.h"

enum {
	LABEL_WIDTH = 25,
	VALUE_WIDTH = 12,
	MAX_BAR_WIDTH = 40,
	WINDOW_MARGIN = 8,
	MAX_EMPTY_BUCKETS = 3, /* in a row; a longer run of them is left out */
};

static void put_name(struct buffer *out, const struct table *table, const struct table_row *row)
{
	AUTO_BUFFER struct buffer name = { 0 };
	for (size_t i = 0; i < table->keys.len; i++) {
		buffer_put_text(&name, i ? ", " : "");
		sort_key_put(&name, table->keys.keys[i], table->selection->profile, row->place);
	}
	text_put_safe(out, buffer_text(&name));
	buffer_put_u8(out, '\n');
}

static void put_measures(struct buffer *out, const struct measures *measures,
			 const struct table_row *row)
{
	buffer_printf(out, "%*s%*s\n", LABEL_WIDTH + VALUE_WIDTH, "this row", VALUE_WIDTH,
		      "all rows");
	vec_for_each(measure, &measures->list) {
		AUTO_FREE char *line =
			xasprintf(" %*s%*s%*s", LABEL_WIDTH - 1, measure->heading, VALUE_WIDTH,
				  measures_text(measures, measure, row).text, VALUE_WIDTH,
				  measures_text(measures, measure, NULL).text);
		text_put_safe(out, line);
		buffer_put_u8(out, '\n');
	}
}

static void put_histogram(struct buffer *out, const struct measures *measures,
			  const uint32_t *buckets, const struct canvas *screen)
{
	const int room = screen->width - WINDOW_MARGIN - LABEL_WIDTH - VALUE_WIDTH;
	const uint64_t width = (uint64_t)MIN(MAX(room, 1), MAX_BAR_WIDTH);
	uint32_t most = 1;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		most = MAX(most, buckets[i]);
	for (size_t i = 0, next = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		for (next = next > 2 && i - next <= MAX_EMPTY_BUCKETS ? next : i; next <= i;
		     next++) {
			buffer_printf(out, " %*s%*s ", LABEL_WIDTH - 1,
				      measures_bucket_text(measures, next).text, VALUE_WIDTH,
				      text_count(buckets[next]).text);
			for (uint64_t n = 0; n * most < buckets[next] * width; n++)
				buffer_put_text(out, canvas_glyph(screen, "▇", "#"));
			buffer_put_u8(out, '\n');
		}
	}
}

void row_measures_put(struct buffer *out, const struct measures *measures,
		      const struct table_row *row, const struct canvas *screen)
{
	put_name(out, measures->table, row);
	put_measures(out, measures, row);
	if (!measures->field)
		return;
	/* Buckets for every row would be too dear to keep for the few that are looked at. */
	AUTO_FIELD_STATS struct field_stats stats;
	field_stats_init(&stats, measures->table, measures->field, measures->kind, true);
	const uint32_t *buckets = stats.by_row_id.data[row->id].buckets;
	buffer_put_text(out, buckets ? "Its samples by " : "None of its samples has ");
	text_put_safe(out, measures->field);
	buffer_put_u8(out, '\n');
	if (buckets)
		put_histogram(out, measures, buckets, screen);
}
