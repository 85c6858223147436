/* A selection's cost by some sort keys. */
#pragma once

#include "report/model/selection.h"
#include "report/model/sort_key.h"

enum cost_kind {
	COST_SELF,  /* samples taken in the row's code */
	COST_TOTAL, /* samples with it anywhere on their stack, each counted once */
};

struct table_row {
	struct cost self;
	struct cost total;
	/* One of the row's places. Only the members that the table's keys read mean anything. */
	struct place place;
	uint32_t id; /* stays the same when the table is sorted again */
};

struct table {
	struct selection *selection; /* borrowed */
	struct sort_keys keys;
	bool has_totals;
	VEC(struct table_row) rows;
	struct table_index *index; /* for call trees */
};

/*
 * Rows come by falling self cost. With totals there are also rows without any, and without them
 * `total` is zero and the table is several times quicker to make.
 */
struct table *table_create(struct selection *selection, const struct sort_keys *keys,
			   bool with_totals);
/* Likewise, but the functions that `dissolved` marks have no rows, and their cost is their
 * callers'. */
struct table *table_create_without(struct selection *selection, const struct sort_keys *keys,
				   bool with_totals, const bool *dissolved);
/* Whether such a table is sure to have at most so many rows. Keys multiply them. */
bool table_would_fit(const struct selection *selection, const struct sort_keys *keys,
		     bool with_totals, uint64_t max_rows);
/* Accepts NULL. */
void table_destroy(struct table *table);
/* Appends a row without cost, for a place where only other events have any. */
void table_add_empty_row(struct table *table, struct place place);
void table_sort(struct table *table, enum cost_kind by);

static inline void table_destroy_at(struct table **table)
{
	table_destroy(*table);
}

#define AUTO_TABLE CLEANUP(table_destroy_at)

static inline struct cost table_row_cost(const struct table_row *row, enum cost_kind kind)
{
	return kind == COST_SELF ? row->self : row->total;
}

/* The function that the row stands for, or NO_ID if the table is not sorted by sym. */
uint32_t table_row_function(const struct table *table, const struct table_row *row);
