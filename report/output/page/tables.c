/* The page's tables that krep works out: waits, a diff, and the one that options ask for. */
#include "report/model/wait_lines.h"
#include "report/output/page/page.h"

#include <math.h>

enum {
	MAX_ROWS = 2000,
	MAX_WAITS_EXPLAINED = 60,
	MAX_PATHS = 20, /* each takes a pass over all stacks */
};

static void put_lines(struct page *page, const char *key, wait_line_vec *lines)
{
	json_open(&page->json, key, '[');
	vec_for_each(line, lines)
		json_put_text(&page->json, NULL, line->text);
	json_close(&page->json, ']');
	wait_lines_deinit(lines);
}

void page_put_waits(struct page *page)
{
	const struct profile *profile = page->output->selection->profile;
	CLEANUP(wait_table_deinit) struct wait_table table;
	wait_table_init(&table, page->output->selection);
	AUTO_BUFFER struct buffer text = { 0 };
	wait_line_vec lines = { 0 };
	size_t explained[2] = { 0 };
	json_open(&page->json, "waits", '[');
	for (uint32_t i = 0; i < table.rows.len; i++) {
		const struct wait_row *row = &table.rows.data[i];
		for (uint32_t n = 0; n < row->path_count; n++) {
			const struct sample_range range =
				table.paths.data[row->first_path + n].samples;
			for (uint32_t at = range.first; at < range.first + range.count; at++)
				page->tag_of_sample[table.samples.data[at]] = i + 1;
		}
		json_open_line(&page->json);
		wait_lines_put_row(&text, profile, row);
		page_put_text(page, "text", &text);
		json_put_bool(&page->json, "isIdle", row->is_idle);
		json_put_uint(&page->json, "count", row->sum.count);
		json_put_uint(&page->json, "longest", row->sum.longest_ns);
		if (explained[row->is_idle]++ < MAX_WAITS_EXPLAINED)
			wait_lines_explain(&lines, &table, row);
		put_lines(page, "details", &lines);
		json_close(&page->json, '}');
		page_drain(page);
	}
	json_close(&page->json, ']');
	wait_lines_list_longest(&lines, &table);
	put_lines(page, "longestWaits", &lines);
}

static uint32_t label_of(const struct page *page, enum diff_side side, const struct sort_keys *keys,
			 struct place place)
{
	const struct profile *profile = page->flame.sides[side]->profile;
	return sort_keys_have(keys, "sym")
		       ? page->flame.label_of_function[side]
						      [profile->frames.data[place.frame].function]
		       : 0;
}

static void put_keys(struct page *page, enum diff_side side, const struct sort_keys *keys,
		     struct place place)
{
	AUTO_BUFFER struct buffer text = { 0 };
	json_put_uint(&page->json, "label", label_of(page, side, keys, place));
	json_open(&page->json, "keys", '[');
	for (size_t i = 0; i < keys->len; i++) {
		sort_key_put(&text, keys->keys[i], page->flame.sides[side]->profile, place);
		page_put_text(page, NULL, &text);
	}
	json_close(&page->json, ']');
}

static void put_key_headings(struct buffer *out, const struct sort_keys *keys)
{
	json_open(out, "keys", '[');
	for (size_t i = 0; i < keys->len; i++)
		json_put_text(out, NULL, keys->keys[i]->heading);
	json_close(out, ']');
}

static void put_change(struct page *page, const struct diff *diff, const struct diff_row *row)
{
	struct buffer *out = &page->json;
	const enum diff_side side = diff_row_side(row);
	AUTO_BUFFER struct buffer story = { 0 };
	json_open_line(out);
	put_keys(page, side, &page->output->options.keys, row->rows[side]->place);
	json_put_real(out, "change", row->change);
	json_put_real(out, "ratio", row->ratio);
	json_put_real(out, "base", row->percent[DIFF_BASE]);
	json_put_real(out, "new", row->percent[DIFF_NEW]);
	json_put_bool(out, "isReal", row->significant);
	json_put_bool(out, "isNew", !row->cost[DIFF_BASE].samples);
	json_put_bool(out, "isGone", !row->cost[DIFF_NEW].samples);
	if (row->significant)
		diff_put_story(&story, diff, row, row < diff->rows.data + MAX_PATHS);
	page_put_text(page, "story", &story);
	json_close(out, '}');
}

static void put_diff(struct page *page)
{
	const struct output *output = page->output;
	struct buffer *out = &page->json;
	CLEANUP(diff_deinit) struct diff diff;
	diff_init(&diff, output->base, output->selection, &output->options.keys,
		  output->options.order);
	json_open(out, "diff", '{');
	json_put_real(out, "scale", diff.scale);
	json_put_text(out, "cost", diff.kind == COST_TOTAL ? "total" : "self");
	json_put_uint(out, "leftOut", diff.rows.len - MIN(diff.rows.len, (size_t)MAX_ROWS));
	put_key_headings(out, &output->options.keys);
	json_open(out, "machines", '[');
	vec_for_each(fact, &diff.facts) {
		json_open(out, NULL, '[');
		json_put_text(out, NULL, fact->key);
		json_put_text(out, NULL, fact->values[DIFF_BASE] ?: "(none)");
		json_put_text(out, NULL, fact->values[DIFF_NEW] ?: "(none)");
		json_close(out, ']');
	}
	json_close(out, ']');
	json_open(out, "rows", '[');
	for (size_t i = 0; i < MIN(diff.rows.len, (size_t)MAX_ROWS); i++)
		put_change(page, &diff, &diff.rows.data[i]);
	buffer_put_text(out, "]}");
}

static void put_row(struct page *page, const struct measures *measures, const struct table_row *row)
{
	struct buffer *out = &page->json;
	const struct table *table = measures->table;
	json_open_line(out);
	put_keys(page, DIFF_NEW, &table->keys, row->place);
	json_put_real(out, "self", selection_percent(table->selection, row->self));
	json_put_real(out, "total", selection_percent(table->selection, row->total));
	json_put_uint(out, "samples", row->self.samples);
	json_open(out, "measures", '[');
	vec_for_each(measure, &measures->list) {
		json_open(out, NULL, '[');
		json_put_text(out, NULL, measures_text(measures, measure, row).text);
		json_put_real(out, NULL, measures_value(measures, measure, row));
		json_close(out, ']');
	}
	buffer_put_text(out, "]}");
}

/* The viewer makes the usual one itself. */
static bool asks_for_table(const struct output *output)
{
	const struct view_options *options = &output->options;
	return options->keys.len != 2 || !sort_keys_have(&options->keys, "dso") ||
	       !sort_keys_have(&options->keys, "sym") || options->measures.group ||
	       options->measures.stats_field || options->percent_limit > 0 ||
	       output->selection->filter.weight == WEIGHT_FIELD ||
	       output->selection->profile->lists_branches;
}

void page_put_table(struct page *page)
{
	const struct output *output = page->output;
	const struct view_options *options = &output->options;
	struct buffer *out = &page->json;
	if (output->base)
		put_diff(page);
	if (output->base || !asks_for_table(output))
		return;
	AUTO_TABLE struct table *table = table_create(output->selection, &options->keys, true);
	table_sort(table, options->order);
	AUTO_MEASURES struct measures measures;
	measures_init(&measures, table, &options->measures, options->order);
	AUTO_BUFFER struct buffer overall = { 0 };
	measures_put_overall(&overall, &measures);
	json_open(out, "table", '{');
	page_put_text(page, "overall", &overall);
	put_key_headings(out, &table->keys);
	json_open(out, "measures", '[');
	vec_for_each(measure, &measures.list)
		json_put_text(out, NULL, measure->heading);
	json_close(out, ']');
	json_open(out, "rows", '[');
	size_t shown = 0;
	vec_for_each(row, &table->rows) {
		const double share = fmax(
			selection_percent(output->selection, table_row_cost(row, options->order)),
			measures_largest_share(&measures, row));
		if (share >= options->percent_limit && shown < MAX_ROWS) {
			put_row(page, &measures, row);
			shown++;
		}
	}
	json_close(out, ']');
	json_put_uint(out, "leftOut", table->rows.len - shown);
	json_close(out, '}');
}
