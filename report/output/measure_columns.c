#include "report/output/measure_columns.h"

#include "report/output/json.h"

#include <inttypes.h>

enum {
	BAR_WIDTH = 40
};

static const char *event_name(const struct measures *measures, size_t position)
{
	const struct profile *profile = measures->table->selection->profile;
	return profile_text(profile,
			    profile->events.data[measures->group.group.events[position]].name);
}

static void write_group_heading(struct output *output, const struct measures *measures)
{
	const struct group_costs *costs = &measures->group;
	struct selection of_member = *measures->table->selection;
	AUTO_BUFFER struct buffer line = { 0 };
	for (size_t i = 1; i < costs->group.len; i++) {
		of_member.filter.event = costs->group.events[i];
		line.len = 0;
		buffer_printf(&line, "# Beside it: %" PRIu64 " of event '%s', worth %s",
			      costs->wholes[i].samples, event_name(measures, i),
			      output_weight(&of_member, costs->wholes[i].weight).text);
		output_put_scaling(&line, of_member.profile, of_member.filter.event);
		text_put_safe(&output->text, buffer_text(&line));
		buffer_put_u8(&output->text, '\n');
	}
	if (costs->group.left_out)
		buffer_printf(&output->text, "# Note: there is no room for %zu more events\n",
			      costs->group.left_out);
}

void measure_columns_write_heading(struct output *output, const struct measures *measures)
{
	write_group_heading(output, measures);
	AUTO_BUFFER struct buffer line = { 0 };
	measures_put_overall(&line, measures);
	buffer_put_text(&output->text, line.len ? "# " : "");
	text_put_safe(&output->text, buffer_text(&line));
	buffer_put_text(&output->text, line.len ? "\n" : "");
	measure_columns_write_histogram(output, measures, NULL, "# ");
}

static void widen(struct measure_widths *widths, size_t column, const char *text)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, text);
	uint32_t *width = &widths->widths.data[column];
	*width = MAX(*width, (uint32_t)output_width(buffer_text(&safe)));
}

void measure_columns_measure(struct measure_widths *widths, const struct measures *measures,
			     const struct table_row *row)
{
	const bool is_first = !widths->widths.len;
	vec_resize(&widths->widths, measures->list.len);
	for (size_t i = 0; i < measures->list.len; i++) {
		if (is_first)
			widen(widths, i, measures->list.data[i].heading);
		widen(widths, i, measures_text(measures, &measures->list.data[i], row).text);
	}
}

static void write_cell(struct output *output, const char *text, size_t width)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, text);
	buffer_put_text(&output->text, "  ");
	output_pad(output, buffer_text(&safe), width);
	buffer_put(&output->text, safe.data, safe.len);
}

void measure_columns_write_titles(struct output *output, const struct measures *measures,
				  const struct measure_widths *widths)
{
	for (size_t i = 0; i < widths->widths.len; i++)
		write_cell(output, measures->list.data[i].heading, widths->widths.data[i]);
}

void measure_columns_write(struct output *output, const struct measures *measures,
			   const struct measure_widths *widths, const struct table_row *row)
{
	for (size_t i = 0; i < widths->widths.len; i++)
		write_cell(output, measures_text(measures, &measures->list.data[i], row).text,
			   widths->widths.data[i]);
}

static const uint32_t *buckets_of(const struct measures *measures, const struct table_row *row)
{
	return measures->field ? measures_summary(measures, row)->buckets : NULL;
}

bool measure_columns_write_histogram(struct output *output, const struct measures *measures,
				     const struct table_row *row, const char *prefix)
{
	const uint32_t *buckets = buckets_of(measures, row);
	if (!buckets)
		return false;
	uint32_t most = 1;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		most = MAX(most, buckets[i]);
	size_t last = 0;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		/* A short gap shows the shape, and a long one would only take room. */
		for (size_t bucket = last > 1 && i - last < 4 ? last + 1 : i; bucket <= i;
		     bucket++) {
			buffer_printf(&output->text, "%s%25s %11s ", prefix,
				      measures_bucket_text(measures, bucket).text,
				      text_count(buckets[bucket]).text);
			for (uint64_t n = 0; n * most < (uint64_t)buckets[bucket] * BAR_WIDTH; n++)
				buffer_put_text(&output->text,
						output->options.utf8 ? "\u2587" : "#");
			output->text.len -= !buckets[bucket];
			buffer_put_u8(&output->text, '\n');
		}
		last = i;
	}
	return true;
}

static void put_json_measures(struct buffer *out, const struct measures *measures,
			      const struct table_row *row, enum measure_kind from,
			      enum measure_kind to)
{
	vec_for_each(measure, &measures->list) {
		if (measure->kind < from || measure->kind > to)
			continue;
		const struct short_text number = measures_number(measures, measure, row);
		json_put_key(out, measure->key);
		buffer_put_text(out, *number.text ? number.text : "null");
	}
}

static void put_json_histogram(struct buffer *out, const uint32_t *buckets)
{
	json_open(out, "histogram", '[');
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		json_open(out, NULL, '{');
		if (i) {
			json_put_uint(out, "from", histogram_bucket_start(i));
			json_put_uint(out, "to", i > 1 ? 2 * histogram_bucket_start(i) - 1 : 0);
		} else {
			json_put_text(out, "from", NULL);
			json_put_int(out, "to", -1);
		}
		json_put_uint(out, "count", buckets[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void put_json_events(struct buffer *out, const struct measures *measures,
			    const struct table_row *row)
{
	static const char *const keys[][3] = { { "self_percent", "self_samples", "self" },
					       { "total_percent", "total_samples", "total" } };
	const struct group_costs *costs = &measures->group;
	json_open(out, "group", '[');
	for (size_t i = 0; i < costs->group.len; i++) {
		json_open(out, NULL, '{');
		json_put_text(out, "event", event_name(measures, i));
		for (enum cost_kind kind = COST_SELF; row && kind <= COST_TOTAL; kind++) {
			const struct cost cost = group_costs_of(costs, row, kind)[i];
			json_put_real(out, keys[kind][0],
				      cost_percent(cost.weight, costs->wholes[i].weight));
			json_put_uint(out, keys[kind][1], cost.samples);
			json_put_uint(out, keys[kind][2], cost.weight);
		}
		if (!row) {
			json_put_uint(out, "samples", costs->wholes[i].samples);
			json_put_uint(out, "weight", costs->wholes[i].weight);
			output_put_json_scaling(out, measures->table->selection->profile,
						costs->group.events[i]);
		}
		json_close(out, '}');
	}
	json_close(out, ']');
}

void measure_columns_put_json(struct buffer *out, const struct measures *measures,
			      const struct table_row *row)
{
	if (measures->group.group.len && measures->table->selection->profile->events.len)
		put_json_events(out, measures, row);
	put_json_measures(out, measures, row, MEASURE_RATIO, MEASURE_MISPREDICTED);
	if (!measures->field)
		return;
	json_open(out, "stats", '{');
	json_put_text(out, "field", measures->field);
	put_json_measures(out, measures, row, MEASURE_COUNT, MEASURE_MAX);
	if (buckets_of(measures, row))
		put_json_histogram(out, buckets_of(measures, row));
	json_close(out, '}');
}

/* An event has two: its share, and as the second its weight. The caller frees it. */
static char *csv_name(const struct measures *measures, const struct measure *measure,
		      bool is_second)
{
	if (measure->kind == MEASURE_EVENT)
		return xasprintf("%s_%s", measure->key, is_second ? "weight" : "percent");
	return measure->kind >= MEASURE_COUNT ? xasprintf("%s_%s", measures->field, measure->key)
					      : xstrdup(measure->key);
}

void measure_columns_list_csv(struct strpool *names, const struct measures *measures)
{
	vec_for_each(measure, &measures->list) {
		AUTO_FREE char *first = csv_name(measures, measure, false);
		AUTO_FREE char *second = csv_name(measures, measure, true);
		strpool_add(names, first);
		strpool_add(names, second);
	}
}

void measure_columns_put_csv(struct buffer *out, const struct strpool *names,
			     const struct measures *measures, const struct table_row *row)
{
	if (strpool_count(names) == 1)
		return;
	AUTO_FREE struct short_text *cells = xcalloc(strpool_count(names), sizeof(*cells));
	vec_for_each(measure, &measures->list) {
		AUTO_FREE char *first = csv_name(measures, measure, false);
		cells[strpool_find(names, first)] = measures_number(measures, measure, row);
		if (measure->kind != MEASURE_EVENT)
			continue;
		AUTO_FREE char *second = csv_name(measures, measure, true);
		snprintf(cells[strpool_find(names, second)].text, sizeof(cells->text), "%" PRIu64,
			 group_costs_of(&measures->group, row, measures->kind)[measure->index]
				 .weight);
	}
	for (size_t i = 1; i < strpool_count(names); i++)
		buffer_printf(out, ",%s", cells[i].text);
}
