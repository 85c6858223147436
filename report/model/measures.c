#include "report/model/measures.h"

#include "report/model/field.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void add_group(struct measures *measures, struct table *table)
{
	const struct profile *profile = table->selection->profile;
	group_costs_init(&measures->group, table);
	const struct event_group *group = &measures->group.group;
	for (uint32_t i = 1; i < group->len; i++) {
		const char *name =
			profile_text(profile, profile->events.data[group->events[i]].name);
		vec_push(&measures->list, (struct measure){ MEASURE_EVENT, i, name, name });
	}
	for (uint32_t i = 0; i < group->ratio_count; i++)
		vec_push(&measures->list, (struct measure){ MEASURE_RATIO, i, group->ratios[i].key,
							    group->ratios[i].heading });
}

void measures_init(struct measures *measures, struct table *table,
		   const struct measure_options *options, enum cost_kind kind)
{
	static const struct measure of_field[] = {
		{ MEASURE_COUNT, 0, "count", "Count" }, { MEASURE_SUM, 0, "sum", "Sum" },
		{ MEASURE_MEAN, 0, "mean", "Mean" },	{ MEASURE_MEDIAN, 0, "median", "Median" },
		{ MEASURE_P99, 0, "p99", "P99" },	{ MEASURE_MAX, 0, "max", "Max" },
	};
	const struct profile *profile = table->selection->profile;
	const struct filter *filter = &table->selection->filter;
	*measures = (struct measures){ .table = table, .kind = kind };
	if (options->group)
		add_group(measures, table);
	if (profile->lists_branches) {
		field_stats_init(&measures->mispredictions, table, FIELD_MISPREDICTED, COST_SELF,
				 false);
		vec_push(&measures->list, (struct measure){ MEASURE_MISPREDICTED, 0,
							    "mispredicted_percent", "Mispred." });
	}
	const char *field = options->stats_field
				    ?: filter->weight == WEIGHT_FIELD ? filter->weight_field
								      : NULL;
	if (!field || !field_of_event(profile, filter->event, field))
		return;
	measures->field = field;
	field_stats_init(&measures->stats, table, field, kind, options->histograms);
	for (size_t i = 0; i < ARRAY_SIZE(of_field); i++)
		vec_push(&measures->list, of_field[i]);
}

void measures_deinit(struct measures *measures)
{
	vec_deinit(&measures->list);
	group_costs_deinit(&measures->group);
	field_stats_deinit(&measures->stats);
	field_stats_deinit(&measures->mispredictions);
}

static const struct field_summary *summary_in(const struct field_stats *stats,
					      const struct table_row *row)
{
	return row ? &stats->by_row_id.data[row->id] : &stats->whole;
}

const struct field_summary *measures_summary(const struct measures *measures,
					     const struct table_row *row)
{
	return summary_in(&measures->stats, row);
}

/* For the measures that are values of the field. */
static uint64_t exact_value(const struct field_summary *summary, enum measure_kind kind)
{
	return kind == MEASURE_MEDIAN ? summary->median
	       : kind == MEASURE_P99  ? summary->p99
				      : summary->max;
}

double measures_value(const struct measures *measures, const struct measure *measure,
		      const struct table_row *row)
{
	const struct group_costs *group = &measures->group;
	if (measure->kind <= MEASURE_RATIO) {
		const struct cost *costs =
			row ? group_costs_of(group, row, measures->kind) : group->selected;
		return measure->kind == MEASURE_RATIO
			       ? event_ratio_value(&group->group.ratios[measure->index], costs)
			       : cost_percent(costs[measure->index].weight,
					      group->wholes[measure->index].weight);
	}
	const struct field_summary *summary =
		summary_in(measure->kind == MEASURE_MISPREDICTED ? &measures->mispredictions
								 : &measures->stats,
			   row);
	if (measure->kind == MEASURE_COUNT)
		return (double)summary->count;
	if (!summary->count)
		return NAN;
	if (measure->kind == MEASURE_SUM)
		return summary->sum;
	if (measure->kind <= MEASURE_MEAN)
		return summary->sum / (double)summary->count *
		       (measure->kind == MEASURE_MISPREDICTED ? 100 : 1);
	const uint64_t value = exact_value(summary, measure->kind);
	return field_traits[measures->stats.type].is_signed ? (double)(int64_t)value
							    : (double)value;
}

static struct short_text amount_text(const struct measures *measures, double amount)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct short_text result;
	if (measures->stats.type == FIELD_DURATION) {
		size_t unit = 0;
		for (; amount >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
			amount /= 1000;
		snprintf(result.text, sizeof(result.text), "%.*f %s",
			 !unit || amount >= 99.95 ? 0
			 : amount >= 9.995	  ? 1
						  : 2,
			 amount, units[unit]);
	} else if (fabs(amount) >= 1e13) {
		snprintf(result.text, sizeof(result.text), "%.4g", amount);
	} else if (fabs(amount) < 100 && amount != floor(amount)) {
		snprintf(result.text, sizeof(result.text), "%.2f", amount);
	} else {
		snprintf(result.text, sizeof(result.text), "%s%.30s", amount < 0 ? "-" : "",
			 text_count((uint64_t)(fabs(amount) + 0.5)).text);
	}
	return result;
}

struct short_text measures_text(const struct measures *measures, const struct measure *measure,
				const struct table_row *row)
{
	const double value = measures_value(measures, measure, row);
	struct short_text result = { "-" };
	if (isnan(value))
		return result;
	if (measure->kind >= MEASURE_COUNT)
		return measure->kind == MEASURE_COUNT ? text_count((uint64_t)value)
						      : amount_text(measures, value);
	const bool is_percent = measure->kind != MEASURE_RATIO ||
				measures->group.group.ratios[measure->index].is_percent;
	snprintf(result.text, sizeof(result.text), "%.2f%s", value, is_percent ? "%" : "");
	return result;
}

struct short_text measures_number(const struct measures *measures, const struct measure *measure,
				  const struct table_row *row)
{
	const double value = measures_value(measures, measure, row);
	struct short_text result = { "" };
	if (isnan(value))
		return result;
	if (measure->kind >= MEASURE_MEDIAN)
		snprintf(result.text, sizeof(result.text),
			 field_traits[measures->stats.type].is_signed ? "%" PRId64 : "%" PRIu64,
			 exact_value(measures_summary(measures, row), measure->kind));
	else
		snprintf(result.text, sizeof(result.text), "%.*f",
			 measure->kind == MEASURE_COUNT || measure->kind == MEASURE_SUM ? 0 : 4,
			 value);
	return result;
}

struct short_text measures_bucket_text(const struct measures *measures, size_t bucket)
{
	struct short_text result = { "below 0" };
	const uint64_t start = histogram_bucket_start(bucket);
	if (bucket > 36 && measures->stats.type != FIELD_DURATION)
		snprintf(result.text, sizeof(result.text), "2^%u - 2^%u", (uint8_t)(bucket - 2),
			 (uint8_t)(bucket - 1));
	else if (bucket > 2)
		snprintf(result.text, sizeof(result.text), "%.14s - %.14s",
			 amount_text(measures, (double)start).text,
			 amount_text(measures, 2 * (double)start - 1).text);
	return bucket == 1 || bucket == 2 ? amount_text(measures, (double)start) : result;
}

double measures_largest_share(const struct measures *measures, const struct table_row *row)
{
	double percent = 0;
	vec_for_each(measure, &measures->list)
		if (measure->kind == MEASURE_EVENT)
			percent = fmax(percent, measures_value(measures, measure, row));
	return percent;
}

void measures_put_overall(struct buffer *out, const struct measures *measures)
{
	const size_t start = out->len;
	vec_for_each(measure, &measures->list) {
		if (measure->kind == MEASURE_EVENT)
			continue;
		buffer_put_text(out, out->len > start ? ", " : "In all: ");
		if (measure->kind == MEASURE_COUNT)
			buffer_printf(out, "%s: ", measures->field);
		buffer_printf(out, "%s %s",
			      measure->kind >= MEASURE_COUNT ? measure->key : measure->heading,
			      measures_text(measures, measure, NULL).text);
	}
}
