/* How a numeric field is distributed, in each row of a table and in all of them together. */
#pragma once

#include "report/model/table.h"

enum {
	/* One for what is negative, one for 0, and one for each power of two. */
	HISTOGRAM_BUCKETS = 66
};

/* Percentiles are values that occurred: the least that at least that share does not exceed. */
struct field_summary {
	uint64_t count; /* of the samples that have the field; the rest is 0 without any */
	double sum;
	/* In two's complement, if the field is signed. */
	uint64_t median;
	uint64_t p99;
	uint64_t max;
	uint32_t *buckets; /* HISTOGRAM_BUCKETS counts, or NULL */
};

struct field_stats {
	enum field_type type;
	struct field_summary whole; /* of the selected samples; it always has buckets */
	VEC(struct field_summary) by_row_id;
};

/* A row's samples are those of that kind of cost. Rows get buckets only on request. */
void field_stats_init(struct field_stats *stats, const struct table *table, const char *field,
		      enum cost_kind kind, bool with_buckets);
void field_stats_deinit(struct field_stats *stats);

#define AUTO_FIELD_STATS CLEANUP(field_stats_deinit)

/* The least value of a bucket after the first. */
static inline uint64_t histogram_bucket_start(size_t bucket)
{
	return bucket > 1 ? UINT64_C(1) << (bucket - 2) : 0;
}
