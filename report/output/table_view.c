/* The table of --stdio, as text, JSON or CSV. */
#include "libcommon/base/clock.h"
#include "report/model/summary.h"
#include "report/output/columns.h"
#include "report/output/escape.h"
#include "report/output/graph.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/measure_columns.h"
#include "report/output/views.h"

#include <inttypes.h>
#include <math.h>

/* One event's table, or with --group that of a group. */
struct page {
	struct table *table;
	struct measures measures;
	VEC(const struct table_row *) rows; /* those that pass the limit */
	size_t rows_left_out;
	size_t index; /* counts the tables so far */
	struct strpool *csv_names;
};

typedef void page_writer(struct output *output, const struct page *page);

/* A row is shown if any of the group's events has enough there. */
static bool passes_limit(const struct output *output, const struct page *page,
			 const struct table_row *row)
{
	const struct view_options *options = &output->options;
	return fmax(selection_percent(output->selection, table_row_cost(row, options->order)),
		    measures_largest_share(&page->measures, row)) >= options->percent_limit;
}

static void write_page(struct output *output, page_writer *write, bool with_totals,
		       struct page *page)
{
	const struct view_options *options = &output->options;
	AUTO_TABLE struct table *table =
		table_create(output->selection, &options->keys, with_totals);
	if (options->order == COST_TOTAL)
		table_sort(table, COST_TOTAL);
	page->table = table;
	measures_init(&page->measures, table, &options->measures, options->order);
	vec_for_each(row, &table->rows)
		if (passes_limit(output, page, row))
			vec_push(&page->rows, row);
	page->rows_left_out = page->rows.len - output_row_count(output, page->rows.len);
	page->rows.len -= page->rows_left_out;
	write(output, page);
	vec_deinit(&page->rows);
	measures_deinit(&page->measures);
	page->index++;
}

/* An event gets no table without samples, or without the fields that were asked for. */
static void list_events(const struct output *output, u32_vec *events)
{
	const struct selection *selection = output->selection;
	const struct profile *profile = selection->profile;
	if (!output->options.each_event || profile->events.len < 2)
		return;
	AUTO_FREE bool *is_due = profile_events_with_samples(profile);
	for (uint32_t event = 0; event < profile->events.len; event++) {
		if (!is_due[event] ||
		    error_discard(output_check_fields(&output->options, &selection->filter, profile,
						      event)))
			continue;
		vec_push(events, event);
		if (!output->options.measures.group)
			continue;
		const struct event_group group = event_group_of(profile, event);
		for (size_t i = 0; i < group.len; i++)
			is_due[group.events[i]] = false;
	}
}

static void write_pages(struct output *output, page_writer *write, bool with_totals,
			struct strpool *csv_names)
{
	struct page page = { .csv_names = csv_names };
	AUTO_VEC u32_vec events = { 0 };
	list_events(output, &events);
	vec_for_each(event, &events) {
		struct filter filter = output->selection->filter;
		filter.event = *event;
		if (*event != output->selection->filter.event)
			selection_refilter(output->selection, &filter);
		write_page(output, write, with_totals, &page);
	}
	if (!events.len)
		write_page(output, write, with_totals, &page);
}

static void write_percent(struct output *output, struct cost cost)
{
	const double percent = selection_percent(output->selection, cost);
	if (percent >= COST_WARM_PERCENT)
		output_style(output, percent >= COST_HOT_PERCENT ? "31" : "32");
	buffer_printf(&output->text, "%8.2f%%", percent);
	if (percent >= COST_WARM_PERCENT)
		output_style(output, "");
}

static bool shows_seconds(const struct output *output)
{
	return output->options.show_seconds && selection_weighs_time(output->selection);
}

static void write_costs(struct output *output, const struct table_row *row)
{
	if (output->options.order == COST_TOTAL)
		write_percent(output, row->total);
	write_percent(output, row->self);
	if (output->options.show_samples)
		buffer_printf(&output->text, " %11" PRIu64, row->self.samples);
	if (output->options.show_period)
		buffer_printf(&output->text, " %15" PRIu64, row->self.weight);
	if (shows_seconds(output) && output->options.order == COST_TOTAL)
		buffer_printf(&output->text, " %10.3f", (double)row->total.weight / NS_PER_S);
	if (shows_seconds(output))
		buffer_printf(&output->text, " %10.3f", (double)row->self.weight / NS_PER_S);
}

static void write_text(struct output *output, const struct page *page)
{
	struct table *table = page->table;
	const struct measures *measures = &page->measures;
	const struct view_options *options = &output->options;
	const struct profile *profile = output->selection->profile;
	struct buffer *out = &output->text;
	buffer_put_text(out, page->index ? "\n" : "");
	heading_write(output, output->selection, "");
	measure_columns_write_heading(output, measures);
	if (options->show_seconds && !shows_seconds(output))
		buffer_put_text(out, "# No seconds, since these weights are no times\n");
	const bool has_graphs = options->graph != GRAPH_NONE && summary_has_call_graphs(profile);
	if (has_graphs) {
		buffer_put_text(out, "# ");
		graph_put_legend(out, options);
		buffer_put_u8(out, '\n');
	}
	CLEANUP(columns_deinit) struct columns columns;
	columns_init(&columns, &table->keys);
	struct measure_widths widths = { 0 };
	vec_for_each(row, &page->rows) {
		columns_measure(&columns, profile, (*row)->place);
		if (measures->list.len)
			measure_columns_measure(&widths, measures, *row);
	}
	buffer_printf(out, "#\n#%s%s%s",
		      options->order == COST_TOTAL ? "   Total     Self" : "    Self",
		      options->show_samples ? "     Samples" : "",
		      options->show_period ? "          Period" : "");
	if (shows_seconds(output))
		buffer_put_text(out, options->order == COST_TOTAL ? "  Total (s)   Self (s)"
								  : "    Seconds");
	measure_columns_write_titles(output, measures, &widths);
	columns_write_headings(&columns, output);
	CLEANUP(graphs_deinit)
	struct graphs graphs = { output, table, page->rows.data, .count = page->rows.len };
	for (size_t i = 0; i < page->rows.len && output_drain(output); i++) {
		const struct table_row *row = page->rows.data[i];
		write_costs(output, row);
		measure_columns_write(output, measures, &widths, row);
		columns_write(&columns, output, profile, row->place);
		const bool has_histogram =
			measure_columns_write_histogram(output, measures, row, "  ");
		if ((has_graphs && graphs_write(&graphs, i)) || has_histogram)
			buffer_put_u8(out, '\n');
	}
	output_put_more_rows(output, page->rows_left_out);
	vec_deinit(&widths.widths);
}

void table_text_write(struct output *output)
{
	write_pages(output, write_text, output->options.order == COST_TOTAL, NULL);
}

static void write_json(struct output *output, const struct page *page)
{
	struct buffer *out = &output->text;
	json_open_line(out);
	heading_write_json(output, output->selection);
	measure_columns_put_json(out, &page->measures, NULL);
	json_open(out, "rows", '[');
	for (size_t i = 0; i < page->rows.len; i++) {
		const struct table_row *row = page->rows.data[i];
		json_open_line(out);
		columns_put_json(out, &page->table->keys, output->selection->profile, row->place);
		json_put_real(out, "self_percent", selection_percent(output->selection, row->self));
		json_put_uint(out, "self_samples", row->self.samples);
		json_put_uint(out, "self", row->self.weight);
		json_put_real(out, "total_percent",
			      selection_percent(output->selection, row->total));
		json_put_uint(out, "total_samples", row->total.samples);
		json_put_uint(out, "total", row->total.weight);
		measure_columns_put_json(out, &page->measures, row);
		json_close(out, '}');
		if (!output_drain(output))
			break;
	}
	buffer_put_text(out, "]}");
}

void table_json_write(struct output *output)
{
	buffer_put_text(&output->text, "{\"tables\":[");
	write_pages(output, write_json, true, NULL);
	buffer_put_text(&output->text, "]}\n");
}

static void put_csv_cost(struct output *output, struct cost cost)
{
	buffer_printf(&output->text, ",%.4f,%" PRIu64 ",%" PRIu64,
		      selection_percent(output->selection, cost), cost.samples, cost.weight);
}

static void list_csv_names(struct output *output, const struct page *page)
{
	(void)output;
	measure_columns_list_csv(page->csv_names, &page->measures);
}

static void write_csv(struct output *output, const struct page *page)
{
	struct buffer *out = &output->text;
	const struct sort_keys *keys = &page->table->keys;
	if (!page->index) {
		list_csv_names(output, page);
		buffer_put_text(out, "event");
		columns_put_csv_headings(out, keys);
		buffer_put_text(
			out, ",self_percent,self_samples,self,total_percent,total_samples,total");
		for (str_id id = 1; id < strpool_count(page->csv_names); id++) {
			buffer_put_u8(out, ',');
			escape_csv(out, strpool_get(page->csv_names, id));
		}
		buffer_put_u8(out, '\n');
	}
	for (size_t i = 0; i < page->rows.len && output_drain(output); i++) {
		const struct table_row *row = page->rows.data[i];
		escape_csv(out, output_event_name(output->selection));
		columns_put_csv(out, keys, output->selection->profile, row->place);
		put_csv_cost(output, row->self);
		put_csv_cost(output, row->total);
		measure_columns_put_csv(out, page->csv_names, &page->measures, row);
		buffer_put_u8(out, '\n');
	}
}

void table_csv_write(struct output *output)
{
	CLEANUP(strpool_deinit) struct strpool names = { 0 };
	if (output->options.measures.group)
		write_pages(output, list_csv_names, false, &names);
	write_pages(output, write_csv, true, &names);
}
