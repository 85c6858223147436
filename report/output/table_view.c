/* The table of --stdio, as text, JSON or CSV. */
#include "report/model/summary.h"
#include "report/output/columns.h"
#include "report/output/escape.h"
#include "report/output/graph.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/views.h"

#include <inttypes.h>

/* Writes the first `count` rows. `index` counts the tables so far. */
typedef void table_writer(struct output *output, struct table *table, size_t count, size_t index);

static void write_table(struct output *output, table_writer *write, bool with_totals, size_t index)
{
	const struct view_options *options = &output->options;
	AUTO_TABLE struct table *table =
		table_create(output->selection, &options->keys, with_totals);
	if (options->order == COST_TOTAL)
		table_sort(table, COST_TOTAL);
	size_t count = 0;
	while (count < table->rows.len &&
	       selection_percent(output->selection,
				 table_row_cost(&table->rows.data[count], options->order)) >=
		       options->percent_limit)
		count++;
	write(output, table, count, index);
}

/* Events without samples get no table, unless that would leave none. */
static void write_tables(struct output *output, table_writer *write, bool with_totals)
{
	struct selection *selection = output->selection;
	const struct profile *profile = selection->profile;
	size_t written = 0;
	if (output->options.each_event && profile->events.len > 1) {
		AUTO_FREE bool *has_samples = xcalloc(profile->events.len, sizeof(bool));
		for (size_t sample = 0; sample < profile->samples.len; sample++)
			has_samples[profile->samples.event[sample]] = true;
		for (uint32_t event = 0; event < profile->events.len; event++) {
			if (!has_samples[event])
				continue;
			struct filter filter = selection->filter;
			filter.event = event;
			if (event != selection->filter.event)
				selection_refilter(selection, &filter);
			write_table(output, write, with_totals, written++);
		}
	}
	if (!written)
		write_table(output, write, with_totals, 0);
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

static void write_costs(struct output *output, const struct table_row *row)
{
	if (output->options.order == COST_TOTAL)
		write_percent(output, row->total);
	write_percent(output, row->self);
	if (output->options.show_samples)
		buffer_printf(&output->text, " %11" PRIu64, row->self.samples);
	if (output->options.show_period)
		buffer_printf(&output->text, " %15" PRIu64, row->self.weight);
}

static void write_text(struct output *output, struct table *table, size_t count, size_t index)
{
	const struct view_options *options = &output->options;
	const struct profile *profile = output->selection->profile;
	struct buffer *out = &output->text;
	buffer_put_text(out, index ? "\n" : "");
	heading_write(output, output->selection, "");
	const bool has_graphs = options->graph != GRAPH_NONE && summary_has_call_graphs(profile);
	if (has_graphs) {
		buffer_put_text(out, "# ");
		graph_put_legend(out, options);
		buffer_put_u8(out, '\n');
	}
	CLEANUP(columns_deinit) struct columns columns;
	columns_init(&columns, &table->keys);
	for (size_t i = 0; i < count; i++)
		columns_measure(&columns, profile, table->rows.data[i].place);
	buffer_printf(out, "#\n#%s%s%s",
		      options->order == COST_TOTAL ? "   Total     Self" : "    Self",
		      options->show_samples ? "     Samples" : "",
		      options->show_period ? "          Period" : "");
	columns_write_headings(&columns, output);
	for (size_t i = 0; i < count && output_drain(output); i++) {
		write_costs(output, &table->rows.data[i]);
		columns_write(&columns, output, profile, table->rows.data[i].place);
		if (has_graphs && graph_write(output, table, &table->rows.data[i]))
			buffer_put_u8(out, '\n');
	}
}

void table_text_write(struct output *output)
{
	write_tables(output, write_text, output->options.order == COST_TOTAL);
}

static void write_json(struct output *output, struct table *table, size_t count, size_t index)
{
	(void)index;
	struct buffer *out = &output->text;
	json_open_line(out);
	heading_write_json(output, output->selection);
	json_open(out, "rows", '[');
	for (size_t i = 0; i < count; i++) {
		const struct table_row *row = &table->rows.data[i];
		json_open_line(out);
		columns_put_json(out, &table->keys, output->selection->profile, row->place);
		json_put_real(out, "self_percent", selection_percent(output->selection, row->self));
		json_put_uint(out, "self_samples", row->self.samples);
		json_put_uint(out, "self", row->self.weight);
		json_put_real(out, "total_percent",
			      selection_percent(output->selection, row->total));
		json_put_uint(out, "total_samples", row->total.samples);
		json_put_uint(out, "total", row->total.weight);
		json_close(out, '}');
		if (!output_drain(output))
			break;
	}
	buffer_put_text(out, "]}");
}

void table_json_write(struct output *output)
{
	buffer_put_text(&output->text, "{\"tables\":[");
	write_tables(output, write_json, true);
	buffer_put_text(&output->text, "]}\n");
}

static void put_csv_cost(struct output *output, struct cost cost)
{
	buffer_printf(&output->text, ",%.4f,%" PRIu64 ",%" PRIu64,
		      selection_percent(output->selection, cost), cost.samples, cost.weight);
}

static void write_csv(struct output *output, struct table *table, size_t count, size_t index)
{
	struct buffer *out = &output->text;
	if (!index) {
		buffer_put_text(out, "event");
		columns_put_csv_headings(out, &table->keys);
		buffer_put_text(
			out, ",self_percent,self_samples,self,total_percent,total_samples,total\n");
	}
	for (size_t i = 0; i < count && output_drain(output); i++) {
		const struct table_row *row = &table->rows.data[i];
		escape_csv(out, output_event_name(output->selection));
		columns_put_csv(out, &table->keys, output->selection->profile, row->place);
		put_csv_cost(output, row->self);
		put_csv_cost(output, row->total);
		buffer_put_u8(out, '\n');
	}
}

void table_csv_write(struct output *output)
{
	write_tables(output, write_csv, true);
}
