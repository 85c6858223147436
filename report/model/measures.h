/*
 * The columns that a table can have beside its own event's cost: the other events of its group with
 * their ratios, the summary of a field, and the mispredictions of branches. Every view of a table
 * goes through the same list.
 */
#pragma once

#include "libcommon/base/text.h"
#include "report/model/event_group.h"
#include "report/model/field_stats.h"

/* All zeros asks for none. */
struct measure_options {
	bool group;
	const char *stats_field; /* else the field that weighs the samples, if one does */
	bool histograms;	 /* for each row */
};

enum measure_kind {
	MEASURE_EVENT, /* its share of that event */
	MEASURE_RATIO,
	MEASURE_MISPREDICTED,
	MEASURE_COUNT,
	MEASURE_SUM,
	MEASURE_MEAN,
	MEASURE_MEDIAN,
	MEASURE_P99,
	MEASURE_MAX,
};

struct measure {
	enum measure_kind kind;
	uint32_t index;	     /* of the event in the group, or of the ratio */
	const char *key;     /* for JSON and CSV */
	const char *heading; /* any bytes but NUL */
};

struct measures {
	const struct table *table;
	enum cost_kind kind;
	VEC(struct measure) list;
	struct group_costs group; /* of no events unless one was asked for */
	const char *field;	  /* or NULL */
	struct field_stats stats;
	struct field_stats mispredictions;
};

/* It borrows the table, which may gain rows. Their numbers are of that kind of cost. */
void measures_init(struct measures *measures, struct table *table,
		   const struct measure_options *options, enum cost_kind kind);
void measures_deinit(struct measures *measures);

#define AUTO_MEASURES CLEANUP(measures_deinit)

/* For these, a NULL row stands for all selected samples. This is NAN where there is no value. */
double measures_value(const struct measures *measures, const struct measure *measure,
		      const struct table_row *row);
/* For people: "12.50%", "1.93", "4,096", "250 us" or "-". */
struct short_text measures_text(const struct measures *measures, const struct measure *measure,
				const struct table_row *row);
/* For programs: a number, exact where it is whole; or "". */
struct short_text measures_number(const struct measures *measures, const struct measure *measure,
				  const struct table_row *row);
/* The row's largest share of any of the group's other events, in percent. */
double measures_largest_share(const struct measures *measures, const struct table_row *row);
/* Appends "In all: " and the measures of all selected samples, or nothing if there are none. */
void measures_put_overall(struct buffer *out, const struct measures *measures);
const struct field_summary *measures_summary(const struct measures *measures,
					     const struct table_row *row);
/* The range of one of a summary's buckets, for people. */
struct short_text measures_bucket_text(const struct measures *measures, size_t bucket);
